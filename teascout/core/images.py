"""Finding photos and reading them as upright BGR arrays."""

import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from teascout.core.errors import ImageError

PHOTO_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp"})
MAX_PIXELS = 120_000_000  # above a 108 MP phone
_JPEG_END = b"\xff\xd9"


def find_files(folder: Path, suffixes: frozenset[str] = PHOTO_SUFFIXES) -> list[Path]:
    """The files of these kinds at any depth, sorted; hidden ones such as `._*` are left out."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )


def read_bgr(file: Path) -> np.ndarray:
    """Decode a photo to (height, width, 3) uint8, turned as its EXIF orientation says."""
    try:
        with Image.open(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if image.format == "JPEG" and (pixels := _whole_jpeg(file)) is not None:
                return pixels
            ImageOps.exif_transpose(image, in_place=True)
            return _to_bgr(image)
    except Image.DecompressionBombError:
        raise ImageError(f"{file}: larger than the limit of {MAX_PIXELS // 10**6} MP") from None
    except Image.UnidentifiedImageError:
        raise ImageError(f"{file}: not a photo in a known format") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise ImageError(f"{file}: {getattr(error, 'strerror', None) or error}") from error


def _whole_jpeg(file: Path) -> np.ndarray | None:
    """OpenCV decodes twice as fast as Pillow, but some versions pass a cut-off file as whole."""
    content = file.read_bytes()
    if not content.endswith(_JPEG_END):
        return None
    return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)


def _to_bgr(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow's conversion would clip to white
        return cv2.cvtColor((np.asarray(image) >> 8).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    rgb = image if image.mode == "RGB" else image.convert("RGB")
    return np.frombuffer(rgb.tobytes("raw", "BGR"), np.uint8).reshape(rgb.height, rgb.width, 3)


def encode_jpeg(image_bgr: np.ndarray, quality: int = 90) -> bytes:
    return cv2.imencode(".jpg", image_bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


# MAX_PIXELS is the limit here; Pillow would warn from 89 MP.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
