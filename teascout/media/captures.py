"""When and from where a picture was taken, as its file says."""

import re
import struct
from bisect import bisect_right
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from teascout.core.geo import UNKNOWN_POSE, Pose
from teascout.media.readings import MAX_FIX_ERROR_M, degrees, number, pose_of, seconds
from teascout.media.subtitles import cues_of, pose_in
from teascout.media.video import tags_of
from teascout.media.xmp import Xmp

_MAX_CUE_AGE_S = 2.0  # drones write a cue every second or every frame
_APPLE = "com.apple.quicktime."
# Each of the two has degrees, and may have two digits of minutes and two of seconds.
_ISO_6709 = re.compile(r"([-+])(\d\d?)((?:\d\d){,2})(\.\d+)?([-+])(\d{1,3})((?:\d\d){,2})(\.\d+)?")
_DRONE = re.compile(r"\b(DJI|Autel|Parrot|Skydio)", re.IGNORECASE)


@dataclass(frozen=True)
class Capture:
    pose: Pose = UNKNOWN_POSE
    time_s: float | None = None  # since 1970 UTC
    infrared: bool = False  # so its colours are a palette's


def capture_of(image: Image.Image) -> Capture:
    """What a photo says of itself, without decoding it. Damaged metadata says nothing."""
    gps, details = _exif(image, IFD.GPSInfo), _exif(image, IFD.Exif)
    place = pose_of(
        degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef), "NS"),
        degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef), "EW"),
    ).place
    is_void = gps.get(GPS.GPSStatus) == "V"  # a camera that has lost its fix repeats the last one
    if is_void or (number(gps.get(GPS.GPSHPositioningError)) or 0) > MAX_FIX_ERROR_M:
        place = (0, 0)
    time_s = seconds(details.get(Base.DateTimeOriginal), details.get(Base.OffsetTimeOriginal))
    xmp = Xmp(image.info.get("xmp"))
    has_temperatures = any(data[:5] == b"FLIR\0" for _, data in getattr(image, "applist", ()))
    infrared = has_temperatures or xmp.is_infrared()
    return Capture(xmp.pose(place, focal_35mm_of(image)), time_s, infrared)


def focal_35mm_of(image: Image.Image) -> float | None:
    return number(_exif(image, IFD.Exif).get(Base.FocalLengthIn35mmFilm))


def _exif(image: Image.Image, directory: IFD) -> Mapping[int, Any]:
    if image.format == "PNG" and "exif" not in image.info:
        return {}  # Pillow would decode all of it, to look behind the pixels
    with suppress(OSError, SyntaxError, ValueError, LookupError, struct.error):
        return image.getexif().get_ifd(directory)
    return {}


def video_captures(path: Path) -> Callable[[float], Capture]:
    """The capture at each second of a video: from a drone's subtitles, or else from its tags."""
    tags, cues = tags_of(path), cues_of(path)
    has_telemetry = any(pose_in(cue) != UNKNOWN_POSE for _, cue in cues)
    otherwise = UNKNOWN_POSE if has_telemetry else _tagged_pose(tags)
    # The subtitles' clock is preferred: it survives editing, and is the one that photos have.
    clocked = (time_s - start_s for start_s, cue in cues if (time_s := seconds(cue)))
    began_s = next(clocked, None) or _tagged_time_s(tags)
    starts_s, parsed = [start_s for start_s, _ in cues], lru_cache(maxsize=1)(pose_in)

    def at(offset_s: float) -> Capture:
        index = max(0, bisect_right(starts_s, offset_s + 0.001) - 1)  # cues round to milliseconds
        fresh = has_telemetry and abs(offset_s - starts_s[index]) <= _MAX_CUE_AGE_S
        return Capture(
            parsed(cues[index][1]) if fresh else otherwise, began_s and began_s + offset_s
        )

    return at


def _tagged_pose(tags: Mapping[str, str]) -> Pose:
    """Where the recording began. Someone on foot stays near there, but a drone does not."""
    maker = " ".join(tags.get(name, "") for name in ("make", "encoder", "handler_name"))
    error_m = number(tags.get(f"{_APPLE}location.accuracy.horizontal")) or 0
    place = _ISO_6709.match(tags.get(f"{_APPLE}location.iso6709") or tags.get("location", ""))
    if not place or error_m > MAX_FIX_ERROR_M or _DRONE.search(maker):
        return UNKNOWN_POSE
    parts = place.groups("")
    return pose_of(_iso_degrees(*parts[:4]), _iso_degrees(*parts[4:]))


def _iso_degrees(sign: str, whole: str, sixtieths: str, decimals: str) -> float | None:
    *larger, last = whole, *re.findall("..", sixtieths)
    return degrees([*larger, last + decimals], sign, "+-")


def _tagged_time_s(tags: Mapping[str, str]) -> float | None:
    """Apple's own date survives an export, which rewrites the other."""
    taken = tags.get(f"{_APPLE}creationdate", "")
    time_s = seconds(taken, taken[19:]) or seconds(tags.get("creation_time"), "Z")
    return time_s if time_s and time_s > 365 * 86_400 else None
