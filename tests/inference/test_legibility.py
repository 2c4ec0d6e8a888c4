import cv2
import numpy as np
import pytest

from teascout.core.preprocess import crop
from teascout.simulation.row import TeaRow

SPOILT = {
    "blurred": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 6),
    "dark": lambda pixels: pixels // 4,
    "glaring": lambda pixels: cv2.convertScaleAbs(pixels, alpha=3, beta=60),
}


@pytest.mark.parametrize("spoil", SPOILT.values(), ids=SPOILT)
def test_a_spoilt_leaf_is_unreadable_and_its_neighbours_are_still_read(scout, spoil):
    image = TeaRow(3, sick_share=1).view(0, 480).image_bgr
    found = scout.pipeline.locate(image)
    pixels = crop(image, found.leaves.boxes_xyxy[0])
    pixels[:] = spoil(pixels)
    evidence = scout.pipeline.classify(image, found)
    assert evidence.readable.tolist() == [False, True, True, True]
    assert np.allclose(evidence.votes.sum(1), evidence.readable, atol=0.3)
