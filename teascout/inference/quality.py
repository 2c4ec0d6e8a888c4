"""Whether a picture can be judged at all. One that cannot must never read as clean."""

import cv2
import numpy as np

from teascout.core.preprocess import resize

# A quarter of the size averages away sensor noise, which would pass for detail. The cap is for
# large photos, whose single pixels are soft however well they are focused.
_SHRINK, _MAX_SAMPLE_PX, _MIN_SAMPLE_PX = 4, 480, 16
_DARK_LEVEL, _MID_LEVEL, _BLOWN_LEVEL = 40, 100, 244
_LEAST_SHARE = 0.03  # of the picture must be usable, such as one leaf on white paper
_MIN_COARSE_DETAIL = 6.0  # below it the lens is fogged or covered
# Fine detail over coarse. Field photos give 0.2 and more; blurred by 8 px, about 0.12.
_MIN_SHARPNESS = 0.16
# Ailments are told by colour, so in a camera's night mode sick leaves would read as healthy.
_GREY_SPREAD, _LEAST_COLOURED_SHARE = 6, 0.01


def flaw(image_bgr: np.ndarray) -> str | None:
    """`dark`, `overexposed`, `blurred` or `colourless`; None for a usable picture."""
    sample_bgr, grey = _sample(image_bgr)
    at_most = cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel().cumsum() / grey.size
    if 1 - at_most[_DARK_LEVEL] < _LEAST_SHARE:
        return "dark"
    if at_most[_BLOWN_LEVEL] < 0.5 and at_most[_MID_LEVEL] < _LEAST_SHARE:
        return "overexposed"
    if _sharpness(grey) < 1:
        return "blurred"
    return "colourless" if _coloured_share(sample_bgr) < _LEAST_COLOURED_SHARE else None


def sharpness(image_bgr: np.ndarray) -> float:
    """Higher is sharper; below 1 a picture is `blurred`."""
    return _sharpness(_sample(image_bgr)[1])


def _sample(image_bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A small copy, in colour and in grey."""
    scale = min(1 / _SHRINK, _MAX_SAMPLE_PX / max(image_bgr.shape[:2]))
    height, width = (max(_MIN_SAMPLE_PX, round(side * scale)) for side in image_bgr.shape[:2])
    sample_bgr = resize(image_bgr, width, height)
    return sample_bgr, cv2.cvtColor(sample_bgr, cv2.COLOR_BGR2GRAY)


def _coloured_share(sample_bgr: np.ndarray) -> float:
    blue, green, red = cv2.split(sample_bgr)
    spread = cv2.max(cv2.absdiff(green, blue), cv2.absdiff(green, red))
    return np.count_nonzero(spread > _GREY_SPREAD) / spread.size


def _sharpness(grey: np.ndarray) -> float:
    height, width = grey.shape
    fine, coarse = _detail(grey), _detail(resize(grey, width // _SHRINK, height // _SHRINK))
    if coarse.max() < _MIN_COARSE_DETAIL:
        return 0.0
    return float((fine[coarse > 0] / coarse[coarse > 0]).min() / _MIN_SHARPNESS)


def _detail(grey: np.ndarray) -> np.ndarray:
    """Across and down, apart: motion blurs one direction only."""
    curvatures = (cv2.Sobel(grey, cv2.CV_16S, *order) for order in ((2, 0), (0, 2)))
    return np.array([cv2.meanStdDev(curvature)[1].item() for curvature in curvatures])
