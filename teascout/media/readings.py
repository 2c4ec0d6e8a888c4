"""Numbers, clocks and poses as cameras write them, with whatever cannot be true left out."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from teascout.core.geo import Pose

NUMBER = r"[-+]?\d+(?:\.\d+)?"
MAX_FIX_ERROR_M = 100  # a phone without satellites goes by its masts, and is off by sections

_CLOCK = re.compile(r"([12]\d{3})[-.:](\d\d?)[-.:](\d\d?)[ T](\d\d?):(\d\d):(\d\d)")
_OFFSET = re.compile(r"Z|[-+]\d\d:?\d\d")  # it may be padded, or follow parts of a second


def pose_of(
    latitude: float | None,
    longitude: float | None,
    above_take_off_m: float | None = None,
    yaw_pitch_roll_deg: Sequence[float | None] = (None, None, None),
    focal_35mm: float | None = None,
) -> Pose:
    if latitude is None or longitude is None or abs(latitude) >= 90 or abs(longitude) > 180:
        latitude = longitude = 0  # as a receiver without a fix writes
    fixed = latitude or longitude
    north, east = (round(latitude, 7), round(longitude, 7)) if fixed else (None, None)
    # A DJI Mini 2 writes three zeros wherever its camera points.
    yaw, pitch, roll = yaw_pitch_roll_deg if any(yaw_pitch_roll_deg) else (None, None, None)
    focal_35mm = focal_35mm if focal_35mm and focal_35mm > 0 else None
    pose = Pose(north, east, None, None, yaw, pitch, roll, focal_35mm)
    if above_take_off_m is None or above_take_off_m <= 0:  # down the hill, it is no height at all
        return pose
    return replace(pose, height_m=above_take_off_m, height_source="take-off")


def number(value: Any) -> float | None:
    """XMP also writes them as fractions."""
    with suppress(TypeError, ValueError, ZeroDivisionError):
        top, _, bottom = value.partition("/") if isinstance(value, str) else (value, "", "")
        if math.isfinite(result := float(top) / float(bottom or 1)):
            return result
    return None


def degrees(parts: Any, hemisphere: Any, letters: str) -> float | None:
    """From degrees and perhaps minutes and seconds, and one of `letters`; the second is minus."""
    sign = {letters[0]: 1, letters[1]: -1}.get(str(hemisphere).strip("\0 ").upper())
    with suppress(TypeError, ValueError, ZeroDivisionError):
        if sign and 1 <= len(parts) <= 3:
            return number(sign * sum(float(part) / 60**n for n, part in enumerate(parts)))
    return None


def seconds(text: Any, utc_offset: Any = None) -> float | None:
    """A camera's clock is taken to be in this machine's time zone, unless it names its own."""
    zone = None
    with suppress(ValueError):
        if offset := _OFFSET.search(str(utc_offset)):
            zone = datetime.strptime(offset[0], "%z").tzinfo
    with suppress(ValueError, OverflowError):
        if clock := _CLOCK.search(str(text)):
            year, month, day, hour, minute, second = map(int, clock.groups())
            return datetime(year, month, day, hour, minute, second, tzinfo=zone).timestamp()
    return None
