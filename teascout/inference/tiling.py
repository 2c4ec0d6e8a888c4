"""Large pictures are searched whole and in overlapping tiles, so leaves of any size are found."""

import math
from functools import lru_cache

import numpy as np

from teascout.core.boxes import areas, intersections, suppress

TILE_PX = 640
OVERLAP = 0.25
MAX_LEVEL_RATIO = 3.0
_MIN_LEVEL_RATIO = 1.5  # tiles nearly as large as the picture would show nothing new
_EDGE_SHARE = 0.012
_SAME_LEAF_IOU = 0.5
_HELD_SHARE = 0.8


@lru_cache(maxsize=16)
def windows(width: int, height: int) -> np.ndarray:
    """Rows of x1, y1, x2, y2: the whole picture, then ever finer tiles down to TILE_PX."""
    found = [(0, 0, width, height)]
    ratio = max(width, height) / TILE_PX
    levels = math.ceil(math.log(ratio, MAX_LEVEL_RATIO) - 1e-9) if ratio > _MIN_LEVEL_RATIO else 0
    for level in range(1, levels + 1):
        side = round(TILE_PX * ratio ** (1 - level / levels))
        found += [
            (x, y, min(x + side, width), min(y + side, height))
            for y in _starts(height, side)
            for x in _starts(width, side)
        ]
    return np.array(found)


def _starts(length: int, side: int) -> list[int]:
    count = 1 + max(0, math.ceil((length - side) / (side * (1 - OVERLAP))))
    return np.linspace(0, max(0, length - side), count).round().astype(int).tolist()


def cut_by_seam(boxes_xyxy: np.ndarray, window: np.ndarray, width: int, height: int) -> np.ndarray:
    """Which boxes touch an edge of their tile that is not an edge of the picture."""
    margin = _EDGE_SHARE * (window[2:] - window[:2]).max()
    seams = window != (0, 0, width, height)
    return ((np.abs(boxes_xyxy - window) < margin) & seams).any(1)


def one_a_leaf(boxes_xyxy: np.ndarray, scores: np.ndarray, views: np.ndarray) -> np.ndarray:
    """Indices of the boxes to keep, best first, where `views` says which window gave each.

    A box yields to a better one that covers the same leaf, or to a better one from another
    window that holds it: a fine tile can take part of a large leaf for a leaf.
    """
    order = suppress(boxes_xyxy, scores, _SAME_LEAF_IOU)
    if not views.any():
        return order
    boxes, views, sizes = boxes_xyxy[order], views[order], areas(boxes_xyxy[order])
    alive = np.ones(len(order), bool)
    for index in range(len(order)):
        if alive[index]:
            rest = slice(index + 1, None)
            shared = intersections(boxes[index : index + 1], boxes[rest])[0]
            alive[rest] &= (shared <= _HELD_SHARE * sizes[rest]) | (views[rest] == views[index])
    return order[alive]
