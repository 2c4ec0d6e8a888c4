"""Lesions lifted from sick leaves and grafted onto clean ones.

A data set holds few different sick leaves, and each disease on its own kind of leaf. Grafts put
every disease on every kind, so that a network must look at the marks.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from teascout.core.leaf_art import Sprite, smooth_noise, tint
from teascout.training.augment import GREENNESS, evened_chances, regreening

MIN_SHARE, MAX_SHARE = 0.006, 0.7  # of a leaf that its lesions cover; else the search has failed
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True, eq=False)
class Lesions:
    pixels_bgra: np.ndarray  # alpha says how far each pixel is lesion
    outline_xy: np.ndarray  # of the leaf that bore them
    leaf_bgr: np.ndarray  # that leaf's colour between them
    share: float


class Grafter:
    """Holds the lesions of (leaf, class, scene) donors."""

    def __init__(self, donors: Iterable[tuple[Sprite, int, str]]) -> None:
        found = [(own, label, scene) for leaf, label, scene in donors if (own := lesions_of(leaf))]
        self._lesions = [(own, label) for own, label, _ in found]
        self._chances = evened_chances([row[1:] for row in found], [row[1] for row in found])

    def __call__(self, host: Sprite, rng: np.random.Generator) -> tuple[np.ndarray, int] | None:
        """The host's pixels with some donor's lesions, and that donor's class."""
        if not self._lesions:
            return None
        lesions, label = self._lesions[rng.choice(len(self._lesions), p=self._chances)]
        pixels = grafted(host, lesions, rng)
        return None if pixels is None else (pixels, label)


def mask_of(leaf: Sprite) -> np.ndarray:
    mask = np.zeros(leaf.pixels_bgr.shape[:2], np.uint8)
    return cv2.fillPoly(mask, [leaf.outline_xy.round().astype(np.int32)], 1)


def lesions_of(leaf: Sprite) -> Lesions | None:
    """What is much less green than the rest of the leaf. Gloss is not: it is green or blue."""
    inside = cv2.erode(mask_of(leaf), np.ones((5, 5), np.uint8)) > 0
    if inside.sum() < 400:
        return None
    pixels = np.log(leaf.pixels_bgr.astype(np.float32) + 12)
    change = pixels - np.log(cv2.medianBlur(leaf.pixels_bgr, 21).astype(np.float32) + 12)
    redness, darker = pixels[..., 2] - pixels[..., 1], -change[..., 1]
    patches = redness - max(np.quantile(redness[inside], 0.3) + 0.12, -0.05)
    # A small spot stays greenish in a JPEG, which blurs colour more than light.
    redder = change[..., 2] - change[..., 1]
    spots = np.minimum(redder - 0.025, redder + 0.3 * np.abs(darker) - 0.15)
    gloss = (pixels[..., 0] > pixels[..., 2] + 0.05) & (darker < 0) & (redness < -0.03)
    alpha = (np.maximum(patches, spots) / 0.04).clip(0, 1) * (inside & ~gloss)
    share = float(alpha[inside].mean())
    if not MIN_SHARE < share < MAX_SHARE:
        return None
    alpha = cv2.GaussianBlur(cv2.dilate(alpha.astype(np.float32), _CROSS), (3, 3), 0.7)
    between = leaf.pixels_bgr[inside & (alpha <= np.quantile(alpha[inside], 0.3))].mean(0)
    pixels = np.dstack([leaf.pixels_bgr, (255 * alpha).astype(np.uint8)])
    return Lesions(pixels, leaf.outline_xy, between, share)


def grafted(host: Sprite, lesions: Lesions, rng: np.random.Generator) -> np.ndarray | None:
    """The host's pixels, marked as the other leaf was; None where the marks would not show."""
    inside = mask_of(host)
    host_bgr = np.array(cv2.mean(host.pixels_bgr, inside)[:3])
    if not 50 < host_bgr.mean() < 190 or host_bgr @ GREENNESS < 10:
        return None
    height, width = inside.shape
    flips = np.diag([*(rng.choice([-1, 1], 2) * np.exp(rng.uniform(-0.25, 0.15))), 1])
    matrix = _frame(host.outline_xy) @ flips @ np.linalg.inv(_frame(lesions.outline_xy))
    over = cv2.warpAffine(lesions.pixels_bgra, matrix[:2], (width, height)).astype(np.float32)
    alpha = over[..., 3] * inside / 255
    if lesions.share > 0.03 and rng.random() < 0.4:  # a lighter attack
        alpha *= (1 + 3 * smooth_noise(rng, width, height, max(width, height) / 4)).clip(0, 1)
    if alpha.sum() < MIN_SHARE * inside.sum():
        return None
    light = ((host_bgr.mean() + 1) / (lesions.leaf_bgr.mean() + 1)) ** rng.uniform(0.5, 1)
    # The green that came along around each lesion becomes the host's.
    own = light * lesions.leaf_bgr
    colours = light * regreening((host_bgr - own) / max(own @ GREENNESS, 25))
    pixels = host.pixels_bgr.astype(np.float32)
    tint(pixels, cv2.transform(over[..., :3], colours), alpha)
    return pixels.clip(0, 255).astype(np.uint8)


def _frame(outline_xy: np.ndarray) -> np.ndarray:
    """The 3 x 3 map from a unit leaf, long axis first, to this one."""
    m = cv2.moments(outline_xy.astype(np.float32))
    area = max(m["m00"], 1)
    spreads, axes = np.linalg.eigh([[m["mu20"], m["mu11"]], [m["mu11"], m["mu02"]]])
    linear = (axes * np.sqrt(spreads.clip(1) / area))[:, ::-1]
    return np.r_[np.c_[linear, [m["m10"] / area, m["m01"] / area]], [[0, 0, 1]]]
