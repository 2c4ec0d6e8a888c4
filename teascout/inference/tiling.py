"""A large picture is searched whole and in a few large tiles, so leaves of any size are found."""

import math
from functools import lru_cache

import numpy as np

from teascout.bundle.manifest import Manifest
from teascout.core.boxes import areas, close_pairs, longest_sides, suppress
from teascout.inference.detections import Detections

OVERLAP = 0.25
MAX_LEVEL_RATIO = 4.0
_MIN_LEVEL_RATIO = 1.5  # tiles that magnify less would show nothing new
_EDGE_SHARE = 0.012
_SAME_LEAF_IOU = 0.5
_HELD_SHARE = 0.8
_COARSE_SHARE = 0.15  # of its window: a smaller leaf is seen better in the finer tiles


def windows_for(width: int, height: int, manifest: Manifest) -> np.ndarray:
    sides = manifest.detector_sides
    return windows(width, height, manifest.tile_span_px, sides[-1] / sides[0])


@lru_cache(maxsize=16)
def windows(width: int, height: int, span_px: int, tile_gain: float = 1) -> np.ndarray:
    """Rows of x1, y1, x2, y2: the whole picture, then ever finer tiles down to `span_px`.

    The detectors see a tile `tile_gain` times as large as they see the whole.
    """
    found = [(0, 0, width, height)]
    ratio = tile_gain * max(width, height) / span_px
    levels = math.ceil(math.log(ratio, MAX_LEVEL_RATIO) - 1e-9) if ratio > _MIN_LEVEL_RATIO else 0
    for level in range(1, levels + 1):
        side = round(span_px * ratio ** (1 - level / levels))
        found += [
            (x, y, min(x + side, width), min(y + side, height))
            for y in _starts(height, side)
            for x in _starts(width, side)
        ]
    return np.array(found)


def _starts(length: int, side: int) -> list[int]:
    count = 1 + max(0, math.ceil((length - side) / (side * (1 - OVERLAP))))
    return np.linspace(0, max(0, length - side), count).round().astype(int).tolist()


def _cut_by_seam(boxes_xyxy: np.ndarray, tiles: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """Which boxes touch an edge of their own tile that is not an edge of the picture."""
    margins = _EDGE_SHARE * longest_sides(tiles)[:, None]
    seams = tiles != picture
    return ((np.abs(boxes_xyxy - tiles) < margins) & seams).any(1)


def distinct(boxes_xyxy: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Indices, best first, of the boxes whose leaf no better box covers."""
    return suppress(boxes_xyxy, scores, _SAME_LEAF_IOU)


def one_a_leaf(found: Detections, windows: np.ndarray, views: np.ndarray) -> np.ndarray:
    """As `distinct`, where `views` says which window gave each box.

    A box also yields to a better one from a coarser window that holds it: a fine tile can take
    part of a large leaf for a leaf.
    """
    spans = longest_sides(windows).astype(float)
    coarseness = np.r_[np.inf, spans[1:]][views]
    large = longest_sides(found.boxes_xyxy) >= _COARSE_SHARE * spans[views]
    wanted = large | (coarseness <= spans[-1])
    wanted &= ~_cut_by_seam(found.boxes_xyxy, windows[views], windows[0])
    order = np.argsort(-found.scores, kind="stable")
    order = order[wanted[order]]
    boxes, coarseness = found.boxes_xyxy[order], coarseness[order]
    better, worse, shared, overlaps = close_pairs(boxes, boxes)
    same = overlaps > _SAME_LEAF_IOU
    held = (shared > _HELD_SHARE * areas(boxes[worse])) & (coarseness[better] > coarseness[worse])
    alive = np.ones(len(order), bool)
    for yields in (same, held):
        for winner, loser in sorted(np.c_[better, worse][yields & (better < worse)].tolist()):
            if alive[winner]:
                alive[loser] = False
    return order[alive]
