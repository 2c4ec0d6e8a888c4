import cv2
import numpy as np
import pytest

from teascout.core.boxes import enclosing, ious
from teascout.datasets.dataset import LabelledPhoto
from teascout.media.images import encode_jpeg
from teascout.simulation.leaf_art import draw_leaf, paste
from teascout.simulation.row import TeaRow
from teascout.training.pictures.crops import cuttings_of
from teascout.training.pictures.examples import (
    DOUBTFUL,
    NO_LEAF,
    PARTLY_BOXED,
    SLIGHT,
    UNNAMED,
    example_of,
    labels_of,
)
from teascout.training.pictures.mosaic import Mosaics
from teascout.training.pictures.segmenter import Outline, PhotoOutlines, Segmenter
from teascout.training.presets import PRESETS
from teascout.training.subjects import around_its_leaf

ONE = np.array([0])  # the labels of a data set with one class


@pytest.mark.parametrize("preset", PRESETS)
def test_boxes_follow_their_leaves_through_the_mosaic(tmp_path, preset):
    picture = np.zeros((300, 400, 3), np.uint8)
    rows, columns = np.indices(picture.shape[:2])
    picture[np.hypot((columns - 160) / 80, (rows - 150) / 45) < 1] = (0, 120, 200)
    (tmp_path / "a.jpg").write_bytes(encode_jpeg(picture))
    photo = LabelledPhoto(tmp_path / "a.jpg", np.float32([[0.2, 0.35, 0.6, 0.65]]), np.array([0]))
    mosaics = Mosaics([example_of(photo, ONE, None)], [], PRESETS[preset].detector)
    for seed in range(12):
        canvas, leaves = mosaics.draw(np.random.default_rng(seed))
        brown = canvas[..., 2].astype(int) - canvas[..., 0] > 60
        boxed = np.zeros_like(brown)
        for x1, y1, x2, y2, _ in leaves[leaves[:, 4] != PARTLY_BOXED].astype(int):
            assert brown[y1:y2, x1:x2].mean() > 0.5
            boxed[y1:y2, x1:x2] = True
        assert boxed[brown].mean() > 0.9


def test_outlines_and_labels_that_are_no_class_are_kept_apart(tmp_path):
    picture = np.full((200, 500, 3), (50, 130, 80), np.uint8)
    picture[:, 400:] = 5
    (tmp_path / "a.jpg").write_bytes(encode_jpeg(picture))
    names = ("healthy", "damaged", "minor", "not_leaf", "unjudged")
    outlines = [np.float32([[x, 0.1], [x + 0.08, 0.5], [x, 0.9]]) for x in np.arange(6) / 6]
    boxes = np.array([enclosing(outline) for outline in outlines])
    photo = LabelledPhoto(
        tmp_path / "a.jpg", boxes, np.array([0, 1, 2, 3, 4, 4]), outlines_xy=tuple(outlines)
    )
    labels = labels_of(names, ("healthy", "rust", "damaged"))
    example = example_of(photo, labels, lambda *_: pytest.fail("every leaf has its outline"))
    assert example.labels.tolist() == [0, 2, SLIGHT, NO_LEAF, UNNAMED, DOUBTFUL]
    assert example.leaves[0].outline_xy == pytest.approx(outlines[0] * (500, 200))
    assert [leaf.label for leaf in cuttings_of([example], 42)] == [0, 2, NO_LEAF]


def test_a_dark_gap_or_a_pink_blur_is_not_taught_as_a_leaf(tmp_path):
    picture = np.full((320, 320, 3), (50, 130, 80), np.uint8)
    outlines = [cv2.ellipse2Poly((x, 160), (40, 90), 0, 0, 360, 10) for x in (55, 160, 265)]
    for outline, bgr in zip(outlines, [(60, 170, 100), (12, 30, 15), (170, 160, 220)], strict=True):
        cv2.fillPoly(picture, [outline], bgr)
    grain = np.random.default_rng(0).integers(0, 20, (320, 320, 1), np.uint8)
    (tmp_path / "a.jpg").write_bytes(encode_jpeg(picture + grain))
    found = [Outline(points=(outline / 320).tolist(), quality=0.95) for outline in outlines]
    photo = LabelledPhoto(tmp_path / "a.jpg", np.zeros((0, 4), np.float32), np.zeros(0, int))
    leaves = example_of(photo, ONE, lambda *_: PhotoOutlines(boxed=[], unboxed=found)).leaves
    assert [(round(x.outline_xy[:, 0].mean(), -2), x.label) for x in leaves] == [
        (100, UNNAMED),
        (300, DOUBTFUL),
    ]


def test_a_picture_of_one_leaf_is_boxed_as_a_scan_would(tmp_path, scout):
    sheet = np.full((480, 640, 3), 215, np.uint8)
    (tmp_path / "empty.jpg").write_bytes(encode_jpeg(sheet))
    leaf = draw_leaf(np.random.default_rng(0), "healthy", 260)
    outline = paste(sheet, leaf, np.float32([[1, 0, 250], [0, 1, 110]]))
    (tmp_path / "leaf.jpg").write_bytes(encode_jpeg(sheet))
    whole = np.float32([[0, 0, 1, 1]])
    photos = [
        LabelledPhoto(tmp_path / name, whole, np.array([0]), boxed=False)
        for name in ("leaf.jpg", "empty.jpg")
    ]

    def find(image_bgr, _):
        return scout.pipeline.locate(image_bgr).leaves

    found, empty = (around_its_leaf(photo, find) for photo in photos)
    assert ious(found.boxes_px(640, 480), enclosing(outline)[None])[0, 0] > 0.6
    assert np.array_equal(empty.boxes_xyxy, whole)


def test_the_segmenter_traces_boxed_leaves_and_finds_unboxed_ones(data, tmp_path):
    """Downloads the segmenter, so it runs only where the photos are set up too."""
    view = TeaRow().view(0, 480)
    (tmp_path / "a.jpg").write_bytes(encode_jpeg(view.image_bgr))
    photo = LabelledPhoto(tmp_path / "a.jpg", view.leaves[0].box_xyxy[None] / 480, np.array([0]))
    boxed, *others = example_of(photo, ONE, Segmenter(PRESETS["field"].segmenter, tmp_path)).leaves
    found = np.array([leaf.box_xyxy for leaf in others if leaf.label == UNNAMED])
    assert boxed.traced
    assert sum(np.abs(found - leaf.box_xyxy).max(1).min() < 15 for leaf in view.leaves[1:]) >= 2
