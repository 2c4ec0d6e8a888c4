"""Pictures to network inputs: the one path for training, calibration and the device.

Networks take uint8 BGR, height x width x channel, and hold their own normalisation.
"""

from collections.abc import Sequence

import cv2
import numpy as np

PAD_GREY = 114


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without aliasing, at a fraction of the cost of OpenCV's general area filter.

    Halving is an exact area average; what remains is under 2x, which bilinear covers.
    """
    while True:
        rows, columns = image.shape[:2]
        x_step, y_step = 1 + (columns >= 2 * width), 1 + (rows >= 2 * height)
        if x_step == y_step == 1:
            break
        even = image[: rows - rows % y_step, : columns - columns % x_step]
        image = cv2.resize(even, (columns // x_step, rows // y_step))
    return image if (columns, rows) == (width, height) else cv2.resize(image, (width, height))


def shrunk(image: np.ndarray, scale: float) -> np.ndarray:
    """In proportion, and never enlarged."""
    height, width = (max(1, round(side * min(1, scale))) for side in image.shape[:2])
    return resize(image, width, height)


def letterbox(
    image_bgr: np.ndarray, side_px: int, centred: bool = False
) -> tuple[np.ndarray, float, tuple[int, int]]:
    """Fit a picture into a grey square, top left or centred.

    Also returns the square's pixels for each of the picture's, and the picture's corner in it.
    """
    rows, columns = image_bgr.shape[:2]
    scale = side_px / max(rows, columns)
    width, height = max(1, round(columns * scale)), max(1, round(rows * scale))
    fitted = resize(image_bgr, width, height)
    if width == height == side_px:
        return np.ascontiguousarray(fitted), scale, (0, 0)
    left, top = (side_px - width) // 2 * centred, (side_px - height) // 2 * centred
    square = np.full((side_px, side_px, 3), PAD_GREY, np.uint8)
    square[top : top + height, left : left + width] = fitted
    return square, scale, (left, top)


def crop(image_bgr: np.ndarray, box_xyxy: np.ndarray) -> np.ndarray:
    """The pixels inside a box: a view, at least 1 x 1."""
    rows, columns = image_bgr.shape[:2]
    x1, y1, x2, y2 = (max(0, round(v)) for v in box_xyxy.tolist())
    x1, y1 = min(x1, columns - 1), min(y1, rows - 1)
    return image_bgr[y1 : max(y2, y1 + 1), x1 : max(x2, x1 + 1)]


def squares(pictures_bgr: Sequence[np.ndarray] | np.ndarray, side_px: int) -> np.ndarray:
    """Each stretched to a square: (pictures, side_px, side_px, 3) uint8."""
    stretched = np.empty((len(pictures_bgr), side_px, side_px, 3), np.uint8)
    for index, picture in enumerate(pictures_bgr):
        stretched[index] = resize(picture, side_px, side_px)
    return stretched


def leaf_crops(image_bgr: np.ndarray, boxes_xyxy: np.ndarray, side_px: int) -> np.ndarray:
    return squares([crop(image_bgr, box) for box in boxes_xyxy], side_px)
