import numpy as np

from teascout.core.preprocess import PAD_GREY, leaf_crops, letterbox, resize


def test_shrinking_does_not_alias():
    stripes = np.tile(np.uint8([0, 255])[:, None], (999, 500, 3))
    assert np.ptp(resize(stripes, 111, 111)) <= 1


def test_letterbox_keeps_the_shape_and_crops_survive_any_box():
    square, scale, corner = letterbox(np.zeros((100, 200, 3), np.uint8), 64, centred=True)
    assert (scale, corner) == (0.32, (0, 16))
    assert square[:, 0, 0].tolist() == [PAD_GREY] * 16 + [0] * 32 + [PAD_GREY] * 16
    boxes = np.array([[-9, -9, 0, 0], [63.9, 63.9, 99, 99], [5, 5, 5, 60]])
    assert leaf_crops(square, boxes, 8).shape == (3, 8, 8, 3)
