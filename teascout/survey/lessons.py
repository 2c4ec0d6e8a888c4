"""From a reviewed frame to training photos, in which every label is a person's.

A leaf that nobody reviewed gets no box, since that would teach the model its own answer. Training
takes an unboxed leaf to be probably healthy, and evaluation counts a diagnosis of it as wrong, so
one that the model suspects is painted out: it is then taught neither as sick nor as healthy.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from teascout.core.boxes import areas, intersections, ious, longest_sides
from teascout.core.leaf_score import MIN_IOU
from teascout.core.preprocess import PAD_GREY, crop
from teascout.survey.schema import NOT_A_LEAF

# Training shrinks a photo to a few hundred pixels, which would leave nothing of a drone's leaves.
_WINDOW_LEAVES, _MIN_WINDOW_PX = 8, 960
_MIN_VISIBLE = 0.7  # of a leaf at a window's edge
_MARGIN = 0.1  # kept around a reviewed leaf, so that grey is no sign of disease


@dataclass(frozen=True, eq=False)
class Lesson:
    image_bgr: np.ndarray
    boxes_xyxy: np.ndarray  # pixels
    labels: list[str]  # a person's, one a box


def unsettled(suspects_xyxy: np.ndarray, reviewed_xyxy: np.ndarray) -> np.ndarray:
    """Those of the model's suspects that are not a reviewed leaf."""
    return suspects_xyxy[ious(suspects_xyxy, reviewed_xyxy).max(1, initial=0) < MIN_IOU]


def painted_out(frame: Lesson, boxes_xyxy: np.ndarray) -> Lesson:
    image = frame.image_bgr.copy()
    for box in boxes_xyxy:
        crop(image, box)[:] = PAD_GREY
    for box in frame.boxes_xyxy:
        around = box + _MARGIN * np.tile(box[2:] - box[:2], 2) * (-1, -1, 1, 1)
        crop(image, around)[:] = crop(frame.image_bgr, around)
    return Lesson(image, frame.boxes_xyxy, frame.labels)


def windows(frame: Lesson) -> Iterator[Lesson]:
    """The frame; or, where its leaves are small, parts of it that hold every reviewed box.

    What was marked NOT_A_LEAF stays in the picture with no box, as background.
    """
    size, boxes = np.array(frame.image_bgr.shape[1::-1]), frame.boxes_xyxy
    is_leaf = np.array(frame.labels) != NOT_A_LEAF
    waiting = np.ones(len(boxes), bool)
    while waiting.any():
        box = boxes[first := waiting.argmax()]
        sides = np.minimum(size, round(max(_MIN_WINDOW_PX, _WINDOW_LEAVES * longest_sides(box))))
        sides = size if (size < 1.5 * sides).all() else sides
        corner = np.clip((box[:2] + box[2:] - sides) / 2, 0, size - sides).round()
        window = np.r_[corner, corner + sides]
        visible = intersections(boxes, window[None])[:, 0] / areas(boxes)
        inside = np.clip(boxes - np.tile(corner, 2), 0, np.tile(sides, 2))
        boxed = is_leaf & (visible >= _MIN_VISIBLE)
        labels = [label for label, kept in zip(frame.labels, boxed, strict=True) if kept]
        part = Lesson(crop(frame.image_bgr, window), inside[boxed], labels)
        yield painted_out(part, inside[is_leaf & ~boxed & (visible > 0)])
        waiting &= visible < 0.99
        waiting[first] = False
