"""How a result finds its picture again. A long scan's pictures would not fit in memory."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from teascout.core.errors import ImageError
from teascout.core.preprocess import shrunk
from teascout.core.results import PREVIEW_PX, Result
from teascout.inference.judging import Judged
from teascout.media.drawing import annotated
from teascout.media.images import encode_jpeg, read_bgr
from teascout.media.video import decode_video, is_video

_QUALITY = 75


def showable(judged: Judged, file: Path | None) -> Result:
    """The result, able to read its `file` again; without one, it keeps a small JPEG."""
    pixels: Callable[[], np.ndarray]
    if file:
        pixels = partial(_read_again, file.absolute(), _version(file), judged.frame.number)
    else:
        image_bgr = judged.frame.image_bgr
        small_bgr = shrunk(image_bgr, PREVIEW_PX / max(image_bgr.shape[:2]))
        pixels = partial(_decoded, encode_jpeg(small_bgr, _QUALITY))
    object.__setattr__(judged.result, "_draw", partial(_drawn, pixels))
    return judged.result


def _drawn(pixels: Callable[[], np.ndarray], result: Result, max_px: int | None) -> Image.Image:
    image_bgr = pixels()
    if max_px:  # before drawing, so that captions stay legible
        image_bgr = shrunk(image_bgr, max_px / max(image_bgr.shape[:2]))
    scale = image_bgr.shape[1] / result.width
    leaves = tuple(replace(x, box=tuple(np.multiply(x.box, scale))) for x in result.leaves)
    return Image.fromarray(annotated(image_bgr, replace(result, leaves=leaves))[..., ::-1])


def _decoded(jpeg: bytes) -> np.ndarray:
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def _read_again(file: Path, version: tuple[int, int] | None, number: int) -> np.ndarray:
    if _version(file) != version:
        raise ImageError(f"{file} has changed or gone since it was judged; judge it again")
    if not is_video(file):
        return read_bgr(file)
    return next(islice(decode_video(file), number, None))[1].bgr


def _version(file: Path) -> tuple[int, int] | None:
    status = file.stat() if file.exists() else None
    return (status.st_size, status.st_mtime_ns) if status else None
