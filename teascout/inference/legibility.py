"""Whether a leaf shows well enough to be read. One that does not must never pass as healthy."""

from collections.abc import Sequence
from itertools import compress

import cv2
import numpy as np

from teascout.bundle.manifest import Thresholds
from teascout.core.boxes import longest_sides
from teascout.core.preprocess import crop, squares

_SIDE_PX = 64
_INNER = slice(6, -6)  # away from the box's edge, where sharper neighbours show
_MIDDLE = slice(18, -18)  # nearly all leaf, however it lies
_SOFT_PX = 160
_BLOWN_LEVEL = 245


def measures(image_bgr: np.ndarray, boxes_xyxy: np.ndarray) -> np.ndarray:
    """Three rows: sharpness for each leaf's own size, light from 0 to 255, and blown-out share."""
    return _measured([crop(image_bgr, box) for box in boxes_xyxy], boxes_xyxy)


def legibility(
    cuttings_bgr: Sequence[np.ndarray], boxes_xyxy: np.ndarray, limits: Thresholds
) -> tuple[np.ndarray, np.ndarray]:
    """Each leaf's worst measure over its limit, of size, sharpness, light and glare: 1 will do.

    Also its sharpness, which is 0 for a leaf that is too small.
    """
    ratios = longest_sides(boxes_xyxy) / max(limits.min_leaf_px, 1)
    large, sharpness = ratios >= 1, np.zeros(len(ratios))
    sharpness[large], light, glare = _measured([*compress(cuttings_bgr, large)], boxes_xyxy[large])
    has = np.array([sharpness[large], light, 1 - glare])
    needs = np.array([[limits.min_sharpness], [limits.min_light], [1 - limits.max_glare]])
    ratios[large] = np.minimum(ratios[large], ((has + 1e-6) / (needs + 1e-9)).min(0))
    return ratios, sharpness


def _measured(cuttings_bgr: Sequence[np.ndarray], boxes_xyxy: np.ndarray) -> np.ndarray:
    rows = np.array([_measures(each) for each in squares(cuttings_bgr, _SIDE_PX)]).reshape(-1, 3).T
    # In focus, a leaf of more pixels shows finer detail even at this size, so it must show more.
    rows[0] /= (longest_sides(boxes_xyxy) / _SOFT_PX).clip(1, 3) ** 0.25
    return rows


def _measures(crop_bgr: np.ndarray) -> tuple[float, float, float]:
    grey = cv2.cvtColor(crop_bgr, cv2.COLOR_BGR2GRAY)
    middle, level = grey[_MIDDLE, _MIDDLE], grey.astype(np.float32)
    soft = cv2.GaussianBlur(level, (0, 0), 1)
    fine, coarse = (
        cv2.norm(a[_INNER, _INNER], b[_INNER, _INNER])
        for a, b in ((level, soft), (soft, cv2.GaussianBlur(soft, (0, 0), 2)))
    )
    glare = np.count_nonzero(middle > _BLOWN_LEVEL) / middle.size
    return fine / (coarse + _SIDE_PX), cv2.mean(middle)[0], glare
