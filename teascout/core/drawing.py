"""Pictures with their leaves marked."""

import cv2
import numpy as np

from teascout.core.results import HEALTHY, UNCERTAIN, Result

_COLOURS_BGR = {HEALTHY: (120, 230, 120), UNCERTAIN: (215, 215, 215)}
_DIAGNOSIS_BGR = (60, 150, 255)


def annotated(image_bgr: np.ndarray, result: Result) -> np.ndarray:
    """A copy, with a box and caption on each leaf; diagnoses are orange, and drawn last."""
    canvas = image_bgr.copy()
    size = max(0.45, max(canvas.shape[:2]) / 3600)
    for leaf in sorted(result.leaves, key=lambda leaf: leaf.label.casefold() not in _COLOURS_BGR):
        colour = _COLOURS_BGR.get(leaf.label.casefold(), _DIAGNOSIS_BGR)
        x1, y1, x2, y2 = map(round, leaf.box)
        cv2.rectangle(canvas, (x1, y1), (x2, y2), colour, round(4 * size))
        name = leaf.label
        if not name.isascii():  # OpenCV's font is Latin; votes are in class order
            name = f"class {list(leaf.votes).index(name)}"
        caption = f"? {leaf.reason}" if leaf.reason else f"{name} {leaf.confidence:.2f}"
        _caption(canvas, caption, x1, y1, colour, size)
    if result.reason:
        _caption(canvas, f"not assessed: {result.reason}", 0, 0, _COLOURS_BGR[UNCERTAIN], 2 * size)
    return canvas


def _caption(
    canvas: np.ndarray, text: str, x: int, y: int, colour: tuple[int, int, int], size: float
) -> None:
    font, weight = cv2.FONT_HERSHEY_SIMPLEX, max(1, round(1.5 * size))
    (width, height), below = cv2.getTextSize(text, font, size, weight)
    x, y = max(0, min(x, canvas.shape[1] - width - 4)), max(y, height + below + 2)
    cv2.rectangle(canvas, (x, y - height - below - 2), (x + width + 4, y), colour, -1)
    cv2.putText(canvas, text, (x + 2, y - below), font, size, (0, 0, 0), weight, cv2.LINE_AA)
