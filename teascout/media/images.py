"""Finding photos and reading them as upright BGR arrays."""

import io
import re
import stat
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, JpegImagePlugin
from PIL.ExifTags import IFD, Base, Interop

from teascout.core.errors import ImageError
from teascout.media.colours import ADOBE_RGB, WIDE_PRIMARIES, inks_to_rgb, to_srgb
from teascout.media.damage import check_jpeg, check_other
from teascout.media.listing import files_under

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".webp", ".bmp"}
    | {".heic", ".heif", ".hif", ".avif"}
)
RAW_SUFFIXES = frozenset(
    {".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw", ".gpr"}
)
MAX_PIXELS = 120_000_000  # above a 108 MP phone
MAX_BYTES = 1_000_000_000  # that many pixels, uncompressed, in four 16-bit channels

# Content decides, since photos get renamed. Pillow's other decoders never see a file.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF")
# What Pillow and its plugins raise for damaged content.
_DAMAGE = (OSError, SyntaxError, ValueError, IndexError, EOFError, RuntimeError, struct.error)
_JPEG_SHRINKS = {8: cv2.IMREAD_REDUCED_COLOR_8, 1: cv2.IMREAD_COLOR}

# For each EXIF orientation: swap the stored axes, then mirror x, then mirror y.
TURNS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


def find_files(folder: Path) -> list[Path]:
    """The photos at any depth, sorted; hidden ones such as `._*` are left out."""
    return files_under(folder, PHOTO_SUFFIXES)


@contextmanager
def open_photo(file: Path) -> Iterator[Image.Image]:
    """A photo within the limits, not yet decoded. Damage met in the block is an ImageError too."""
    with naming_damage(file):
        status = file.stat()
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            raise Image.UnidentifiedImageError  # to open a pipe would wait for ever
        if file.suffix.lower() in RAW_SUFFIXES:  # as a TIFF, it would give only its thumbnail
            raise ImageError(f"{file}: camera raw is not read; export it as JPEG or TIFF")
        if status.st_size > MAX_BYTES:
            raise ImageError(f"{file}: larger than the limit of {MAX_BYTES // 10**6} MB")
        with file.open("rb") as stream, _identified(stream) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image


@contextmanager
def naming_damage(file: Path | str) -> Iterator[None]:
    """Whatever Pillow raises in the block becomes an ImageError that names the photo."""
    try:
        with naming_lack_of_memory(file):
            yield
    except Image.DecompressionBombError:
        limit = f"{MAX_PIXELS // 10**6} MP"
        raise ImageError(f"{file}: larger than the limit of {limit}; cut it into parts") from None
    except Image.UnidentifiedImageError:
        is_other = Path(file).suffix.lower() not in PHOTO_SUFFIXES
        hint = "; if it is a video, end its name in .mp4" * is_other
        raise ImageError(f"{file}: cut off, or not a photo in a known format{hint}") from None
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None)
        cause = cause or f"cut off or damaged ({' '.join(str(error).split())}); copy it again"
        raise ImageError(f"{file}: {cause}") from error


@contextmanager
def naming_lack_of_memory(file: Path | str) -> Iterator[None]:
    """One picture that is too large for this machine is no reason to leave the others."""
    try:
        yield
    except (MemoryError, cv2.error) as error:
        if isinstance(error, cv2.error) and not re.search("memory|bad_alloc", str(error)):
            raise
        raise ImageError(f"{file}: too large for the free memory; cut it into parts") from None


def _identified(stream: io.BufferedReader) -> Image.Image:
    try:
        return Image.open(stream, formats=_FORMATS)
    except Image.UnidentifiedImageError:
        from pillow_heif import HeifImagePlugin  # noqa: F401 (registers the format)

        return Image.open(stream, formats=["HEIF"])


def read_bgr(file: Path) -> np.ndarray:
    """Decode a photo to (height, width, 3) uint8, turned as its EXIF orientation says."""
    with open_photo(file) as image:
        return decoded(image, file)


def read_small_bgr(file: Path, min_side_px: int) -> np.ndarray:
    """As `read_bgr`, but quicker where the format holds a smaller picture that is large enough."""
    with open_photo(file) as image:
        if image.format == "HEIF":
            image.draft(None, (min_side_px, min_side_px))
        return decoded(image, file, shrink=8 if min(image.size) >= 8 * min_side_px else 1)


def stored_shape(file: Path) -> tuple[int, int, int]:
    """From the header: the width and height before any turn, and the EXIF orientation."""
    with open_photo(file) as image:
        orientation, (width, height) = _orientation(image), image.size
        if image.format == "TIFF" and TURNS[orientation][0]:  # Pillow gives its upright size
            width, height = height, width
        return width, height, orientation


def decoded(image: Image.Image, file: Path | None, shrink: int = 1) -> np.ndarray:
    """The upright pixels; `file` if `open_photo` gave it. A `shrink` of 8 is for JPEG alone."""
    pixels = None
    if file and isinstance(image, JpegImagePlugin.JpegImageFile):
        check_jpeg(content := file.read_bytes())
        if image.mode != "CMYK":  # OpenCV decodes twice as fast as Pillow
            flags = _JPEG_SHRINKS[shrink] | cv2.IMREAD_IGNORE_ORIENTATION
            pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    elif file:
        check_other(image, file)
    if pixels is None:
        pixels = _to_bgr(image, file or "the PIL image")
    to_srgb(pixels, _profile(image))
    # Asked only now, because Pillow turns a TIFF as it decodes, and then drops the tag.
    swap, mirror_x, mirror_y = TURNS[_orientation(image)]
    if swap:
        pixels = cv2.transpose(pixels)
    if mirror_x or mirror_y:
        cv2.flip(pixels, -1 if mirror_x and mirror_y else int(mirror_x), pixels)
    return pixels


def _profile(image: Image.Image) -> bytes | None:
    """The ICC profile that it holds, or one for the colour space that it names."""
    if isinstance(profile := image.info.get("icc_profile"), bytes) and profile:
        return profile
    if named := image.info.get("nclx_profile"):
        return WIDE_PRIMARIES.get(named["color_primaries"])
    with suppress(*_DAMAGE, KeyError):
        exif = image.getexif()
        uncalibrated = exif.get_ifd(IFD.Exif).get(Base.ColorSpace) == 0xFFFF
        if uncalibrated and exif.get_ifd(IFD.Interop).get(Interop.InteropIndex) == "R03":
            return ADOBE_RGB
    return None


def _orientation(image: Image.Image) -> int:
    """As browsers read it, and so as it was labelled: from EXIF alone, never from XMP."""
    with suppress(*_DAMAGE):
        exif = image.getexif() if image.format == "TIFF" else Image.Exif()
        if image.info.get("exif"):
            exif.load(image.info["exif"])
        if (orientation := exif.get(Base.Orientation)) in TURNS:
            return int(orientation)
    return 1


def _to_bgr(image: Image.Image, file: Path | str) -> np.ndarray:
    image.load()
    if image.mode in ("I", "F"):
        raise ImageError(f"{file}: holds 32-bit or signed values; save it with 8 or 16 bits")
    if image.mode.startswith("I;16"):  # which Pillow's conversion would clip to white
        return cv2.cvtColor((np.asarray(image) >> 8).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        image = inks_to_rgb(image)
    if image.has_transparency_data:  # what was erased from a cut-out is still in its pixels
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    rgb = image if image.mode == "RGB" else image.convert("RGB")
    return cv2.cvtColor(np.asarray(rgb), cv2.COLOR_RGB2BGR)


def encode_jpeg(image_bgr: np.ndarray, quality: int = 90) -> bytes:
    return cv2.imencode(".jpg", image_bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


# MAX_PIXELS is the limit here, where Pillow would warn from 89 MP; and damaged metadata, which
# it warns of without naming the file, harms no picture.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
