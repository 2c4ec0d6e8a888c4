"""From the colours that a file states to sRGB, in which the model learnt its leaves."""

import io
import struct
from functools import lru_cache
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import Image

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

_STRIP_PIXELS = 1 << 20  # a large photo is converted in place, a strip at a time
_SRGB_CURVE = struct.pack(
    ">4s4xH2x5i",
    b"para",
    3,
    *(round(65536 * term) for term in (2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)),
)


def _profile(primaries_xyz: list[tuple[float, float, float]], curve: bytes = _SRGB_CURVE) -> bytes:
    """An ICC profile for a colour space that a file only names. Its white is D50, as ICC's is."""
    tags = {
        name + b"XYZ": struct.pack(">4s4x3i", b"XYZ ", *(round(65536 * part) for part in xyz))
        for name, xyz in zip((b"r", b"g", b"b"), primaries_xyz, strict=True)
    } | dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), curve)
    table, data, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, value in tags.items():
        table += struct.pack(">4sII", name, start + len(data), len(value))
        data += value
    header = struct.pack(">I4xI12s12x4s88x", start + len(data), 4 << 24, b"mntrRGB XYZ ", b"acsp")
    return header + table + data


ADOBE_RGB = _profile(
    [(0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446)],
    struct.pack(">4s4xIH2x", b"curv", 1, 563),
)
# BT.2020 and Display P3, by the numbers that videos, HEIC and AVIF take from ITU-T H.273.
WIDE_PRIMARIES = {
    9: _profile([(0.6735, 0.2790, -0.0019), (0.1657, 0.6753, 0.0300), (0.1250, 0.0456, 0.7968)]),
    12: _profile([(0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)]),
}


def to_srgb(image_bgr: np.ndarray, profile: bytes | None) -> np.ndarray:
    """In place. A profile that is damaged, or is not for RGB, is ignored, as browsers do."""
    if profile and (transform := _transform(profile)):
        rows = max(1, _STRIP_PIXELS // image_bgr.shape[1])
        for top in range(0, len(image_bgr), rows):
            strip = image_bgr[top : top + rows]
            rgb = transform.apply(Image.fromarray(cv2.cvtColor(strip, cv2.COLOR_BGR2RGB)))
            strip[:] = cv2.cvtColor(np.asarray(rgb), cv2.COLOR_RGB2BGR)
    return image_bgr


@lru_cache(maxsize=8)
def _transform(profile: bytes) -> "ImageCmsTransform | None":
    """None also for the many profiles that are sRGB under another name."""
    from PIL import ImageCms

    screen, for_threads = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE
    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile), screen, "RGB", "RGB", flags=for_threads
        )
    except ImageCms.PyCMSError:
        return None
    probe = (30 + 50 * np.indices((5, 5, 5))).T.reshape(1, -1, 3).astype(np.uint8)
    moved = cv2.absdiff(np.asarray(transform.apply(Image.fromarray(probe))), probe)
    return transform if moved.max() > 2 else None


def inks_to_rgb(image: Image.Image) -> Image.Image:
    """Amounts of ink say little of colour without the profile of the press."""
    from PIL import ImageCms

    press, screen = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
    try:
        return ImageCms.profileToProfile(image, press, screen, outputMode="RGB") or image
    except ImageCms.PyCMSError:
        return image
