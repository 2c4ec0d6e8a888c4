"""Geometry of boxes, given as rows of x1, y1, x2, y2."""

import cv2
import numpy as np

MIN_IOU = 0.5  # of two boxes on one leaf


def areas(boxes_xyxy: np.ndarray) -> np.ndarray:
    return (boxes_xyxy[..., 2] - boxes_xyxy[..., 0]) * (boxes_xyxy[..., 3] - boxes_xyxy[..., 1])


def longest_sides(boxes_xyxy: np.ndarray) -> np.ndarray:
    return (boxes_xyxy[..., 2:] - boxes_xyxy[..., :2]).max(-1)


def intersections(a_xyxy: np.ndarray, b_xyxy: np.ndarray) -> np.ndarray:
    """Shared area of each pair: (len(a), len(b))."""
    a, b = a_xyxy.T[:, :, None], b_xyxy.T.copy()[:, None]  # contiguous rows are 5 times as fast
    sides = np.minimum(a[2:], b[2:], order="C")
    sides -= np.maximum(a[:2], b[:2], order="C")
    np.maximum(sides, 0, out=sides)
    return sides[0] * sides[1]


def ious(a_xyxy: np.ndarray, b_xyxy: np.ndarray) -> np.ndarray:
    """Intersection over union of each pair: (len(a), len(b)); 0 for two empty boxes."""
    shared = intersections(a_xyxy, b_xyxy)
    return shared / np.maximum(areas(a_xyxy)[:, None] + areas(b_xyxy) - shared, 1e-12)


def close_pairs(a_xyxy: np.ndarray, b_xyxy: np.ndarray) -> tuple[np.ndarray, ...]:
    """The pairs in which a box of `a` holds the centre of one of `b`: indices, shared area, IoU.

    That is every pair in which over half of the second lies in the first, and in a canopy it is
    far quicker than to measure all.
    """
    x, y = ((b_xyxy[:, :2] + b_xyxy[:, 2:]) / 2).T
    by_y = y.argsort()
    starts, ends = y[by_y].searchsorted(a_xyxy[:, 1::2].T)
    counts = np.maximum(ends - starts, 0)
    rows = np.arange(len(a_xyxy)).repeat(counts)
    columns = by_y[np.arange(len(rows)) + (ends - counts.cumsum()).repeat(counts)]
    held = (a_xyxy[:, 0].repeat(counts) <= x[columns]) & (x[columns] <= a_xyxy[:, 2].repeat(counts))
    rows, columns = rows[held], columns[held]
    a, b = a_xyxy[rows], b_xyxy[columns]
    shared = areas(np.c_[np.maximum(a[:, :2], b[:, :2]), np.minimum(a[:, 2:], b[:, 2:])])
    return rows, columns, shared, shared / np.maximum(areas(a) + areas(b) - shared, 1e-12)


def corners(boxes_xywh: np.ndarray) -> np.ndarray:
    """Centre and size to x1, y1, x2, y2."""
    centres, halves = boxes_xywh[..., :2], boxes_xywh[..., 2:4] / 2
    return np.concatenate([centres - halves, centres + halves], -1)


def enclosing(points_xy: np.ndarray) -> np.ndarray:
    return np.concatenate([points_xy.min(0), points_xy.max(0)])


def suppress(boxes_xyxy: np.ndarray, scores: np.ndarray, max_iou: float) -> np.ndarray:
    """Non-maximum suppression: indices of the boxes kept, best first."""
    boxes_xywh = boxes_xyxy.astype(np.float64)
    boxes_xywh[:, 2:] -= boxes_xywh[:, :2]
    return np.array(cv2.dnn.NMSBoxes(boxes_xywh.tolist(), scores.tolist(), 0, max_iou), int).ravel()


def most_prominent(boxes_xyxy: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The index of the leaf that a picture is of, or none of no boxes: (1,) or (0,)."""
    return np.argsort(-scores * areas(boxes_xyxy), kind="stable")[:1]


def match(overlaps: np.ndarray, min_iou: float = MIN_IOU) -> np.ndarray:
    """Give each row in turn its best free column: that column's index, or -1."""
    rows, columns = np.nonzero(overlaps >= min_iou)
    return _paired(len(overlaps), rows, columns, np.lexsort((-overlaps[rows, columns], rows)))


def match_best_first(overlaps: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """As `match`, but the best of the allowed pairs choose first."""
    rows, columns = np.nonzero(allowed)
    order = np.argsort(-overlaps[rows, columns], kind="stable")
    return _paired(len(overlaps), rows, columns, order)


def _paired(count: int, rows: np.ndarray, columns: np.ndarray, order: np.ndarray) -> np.ndarray:
    matches, taken = [-1] * count, set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if matches[row] < 0 and column not in taken:
            matches[row] = column
            taken.add(column)
    return np.array(matches, int)
