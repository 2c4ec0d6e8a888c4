"""Made-up damage, to teach the classifier that some marks belong to no class that it knows."""

import cv2
import numpy as np

from teascout.core.leaf_art import smooth_noise, tint

_DEAD_TISSUE_BGR = np.array(
    [
        (25, 28, 35),  # black
        (35, 55, 90),  # dark brown
        (60, 100, 150),  # brown
        (120, 160, 190),  # tan
        (150, 155, 160),  # grey
        (205, 215, 220),  # white
        (60, 190, 205),  # yellow
    ],
    np.float32,
)


def blemished(
    image_bgr: np.ndarray, outline_xy: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A copy with a few ragged, rimmed patches of dead tissue inside the outline."""
    height, width = image_bgr.shape[:2]
    leaf = cv2.fillPoly(np.zeros((height, width), np.float32), [outline_xy.astype(np.int32)], 1.0)
    rows, columns = np.nonzero(leaf)
    if not len(rows):
        return image_bgr
    pixels = image_bgr.astype(np.float32)
    y, x = np.indices((height, width), np.float32)
    patches = rng.integers(1, 4)
    core, rim = (
        _DEAD_TISSUE_BGR[rng.integers(len(_DEAD_TISSUE_BGR))],
        _DEAD_TISSUE_BGR[rng.integers(3)],
    )
    core = core * np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.05, 3))
    # The leaf's own shading and veins show through, as they do in real dead tissue.
    grey = pixels.mean(2)
    grain = (grey / max(grey[rows, columns].mean(), 1)).clip(0.4, 1.6) ** 0.7
    grain += 0.1 * smooth_noise(rng, width, height, 3) + 0.12 * smooth_noise(rng, width, height, 12)
    for _ in range(patches):
        at = rng.integers(len(rows))
        radius = np.sqrt(len(rows) / patches) * rng.uniform(0.14, 0.5)
        reach = np.hypot((x - columns[at]) * rng.uniform(0.6, 1.4), y - rows[at]) / radius
        reach += 0.18 * smooth_noise(rng, width, height, max(radius * 0.8, 2))
        reach += 0.05 * smooth_noise(rng, width, height, 4)
        edge = rng.uniform(4, 20)
        tint(
            pixels,
            _DEAD_TISSUE_BGR[-1],
            leaf * (1.5 - reach) * rng.uniform(-0.5, 0.9) * (reach < 1.5),
        )
        tint(pixels, rim * grain[..., None], leaf * (1.1 - reach) * edge)
        tint(pixels, core * grain[..., None], leaf * (rng.uniform(0.7, 1.1) - reach) * edge)
    return pixels.clip(0, 255).astype(np.uint8)
