"""A detector's raw output to boxes."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from teascout.core.boxes import suppress
from teascout.core.detections import Detections
from teascout.core.manifest import DetectorSpec, Manifest

MAX_IOU = 0.45
MAX_CANDIDATES = 1000


def anchor_grid(side_px: int, strides: Sequence[int], anchors_wh: np.ndarray) -> np.ndarray:
    """A row an anchor, in the head's order: column, row, stride, width, height."""
    levels = []
    for stride, shapes in zip(strides, anchors_wh, strict=True):
        cells = side_px // stride
        row, column, shape = np.indices((cells, cells, len(shapes))).reshape(3, -1)
        levels.append(np.c_[column, row, np.full_like(row, stride), shapes[shape]])
    return np.concatenate(levels).astype(np.float32)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)  # cannot overflow


class AnchorDecoder:
    """Decodes YOLOv5's anchor head, touching only the anchors that pass the threshold."""

    def __init__(self, side_px: int, strides: Sequence[int], anchors_wh: np.ndarray) -> None:
        self._grid = anchor_grid(side_px, strides, anchors_wh)

    def __call__(self, raw: np.ndarray, min_score: float) -> Detections:
        """`raw` is (anchors, 5 + classes) logits. One box a leaf, in input pixels, best first."""
        passed = np.flatnonzero(raw[:, 4] >= math.log(min_score / (1 - min_score)))
        if len(passed) > MAX_CANDIDATES:
            passed = passed[np.argsort(-raw[passed, 4])[:MAX_CANDIDATES]]
        values, grid = sigmoid(raw[passed]), self._grid[passed]
        centres = (2 * values[:, :2] - 0.5 + grid[:, :2]) * grid[:, 2:3]
        halves = 2 * values[:, 2:4] ** 2 * grid[:, 3:]
        boxes = np.concatenate([centres - halves, centres + halves], 1)
        return Detections(boxes, values[:, 4], values[:, 5:])[
            suppress(boxes, values[:, 4], MAX_IOU)
        ]


def decoder_for(
    spec: DetectorSpec, manifest: Manifest
) -> Callable[[np.ndarray, float], Detections]:
    return AnchorDecoder(manifest.detector_px, spec.head.strides, np.array(spec.head.anchors_wh))
