"""Whether a picture can be judged at all. One that cannot must never read as clean."""

import cv2
import numpy as np

_SAMPLE_PX = 160
_DARK_LEVEL = 30
_BLOWN_LEVEL = 250
_MIN_EDGE_SHARE = 0.04  # the strongest edges, as a share of the picture's brightness


def flaw(image_bgr: np.ndarray) -> str | None:
    """`dark`, `overexposed` or `blurred`; None for a usable picture."""
    sample = cv2.resize(image_bgr, (_SAMPLE_PX, _SAMPLE_PX))
    grey = cv2.cvtColor(sample, cv2.COLOR_BGR2GRAY)
    darker = cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel().cumsum() / grey.size
    if darker[_DARK_LEVEL] > 0.97:
        return "dark"
    if darker[_BLOWN_LEVEL] < 0.25:
        return "overexposed"
    edges = cv2.convertScaleAbs(cv2.Laplacian(grey, cv2.CV_16S))
    if np.count_nonzero(edges > _MIN_EDGE_SHARE * darker.searchsorted(0.9) + 4) < 0.005 * grey.size:
        return "blurred"
    return None
