"""A drone's telemetry, which DJI and Autel write as subtitles: beside the video, or inside it."""

import codecs
import re
from pathlib import Path

from teascout.core.errors import ImageError
from teascout.core.geo import Pose
from teascout.media.readings import NUMBER, number, pose_of
from teascout.media.video import inner_subtitles

MAX_SUBTITLE_BYTES = 200_000_000  # an hour at 60 frames a second is about 70 MB

_SUFFIXES = (".SRT", ".srt", ".ASS", ".ass")
_CUE_START = re.compile(r"(?m)^(?:Dialogue:[^,\n]*,| *)(\d\d?):(\d\d):(\d\d[,.]\d+)(?: *-->|,)")
_FIELD = re.compile(rf"\b([a-z_]+) ?: *({NUMBER})")
_GPS = re.compile(rf"\b(?:GPS|RTK) ?\( *({NUMBER}), *({NUMBER})[^)M]*(M?)\)")
_LETTERED_GPS = re.compile(r"\bGPS ?\(([^)]*)\)")
_LETTERED = re.compile(r"([NSEW]) ?: *(-?\d+\.-?\d+)")  # some Autels repeat the sign: -117.-9605
_HEIGHT = re.compile(rf"\b(?:H[ =:]|ReH:) *({NUMBER}) ?(ft)?")
_GIMBAL = re.compile(rf"G\.PRY ?\( *({NUMBER})[^,]*, *({NUMBER})[^,]*, *({NUMBER})")
_FOOT_M = 0.3048


def cues_of(video: Path) -> list[tuple[float, str]]:
    """Each text, with the second at which it starts, in order."""
    beside = next(filter(Path.is_file, map(video.with_suffix, _SUFFIXES)), None)
    return sorted(_read(beside) if beside else inner_subtitles(video), key=lambda cue: cue[0])


def _read(path: Path) -> list[tuple[float, str]]:
    try:
        if path.stat().st_size > MAX_SUBTITLE_BYTES:
            raise ImageError(f"{path}: larger than the limit of {MAX_SUBTITLE_BYTES // 10**6} MB")
        content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise ImageError(f"{path}: {error.strerror}") from error
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_wide else "latin-1", "replace")  # only ASCII is read
    _, *parts = _CUE_START.split(text.replace("\\N", "\n").replace("\r", "\n"))
    if not parts and text.strip():
        raise ImageError(f"{path}: holds no subtitles; restore the drone's own file, or remove it")
    return [
        (3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", ".")), cue)
        for hours, minutes, seconds, cue in (parts[i : i + 4] for i in range(0, len(parts), 4))
    ]


def pose_in(cue: str) -> Pose:
    """`abs_alt`, `altitude` and `BAROMETER` are left: on some drones they start at sea level."""
    fields = dict(_FIELD.findall(cue))
    height_m = number(fields.get("rel_alt"))
    if height := _HEIGHT.search(cue):
        height_m = round(float(height[1]) * (_FOOT_M if height[2] else 1), 3)
    angles = [fields.get(f"gb_{angle}") for angle in ("yaw", "pitch", "roll")]
    if gimbal := _GIMBAL.search(cue):
        angles = list(gimbal.group(3, 1, 2))
    focal = fields.get("focal_len", "0")
    focal_35mm = float(focal) / (1 if "." in focal else 10)  # a whole number is in tenths
    return pose_of(*_place(cue, fields), height_m, [*map(number, angles)], focal_35mm)


def _place(cue: str, fields: dict[str, str]) -> tuple[float | None, float | None]:
    if pair := _GPS.search(cue):
        first, second = float(pair[1]), float(pair[2])
        # The Matrice series, which ends the triple with a unit, alone puts latitude first.
        latitude_first = abs(second) > 90 or (pair[3] and abs(first) <= 90)
        return (first, second) if latitude_first else (second, first)
    if lettered := _LETTERED_GPS.search(cue):
        place = {
            letter in "NS": float(value.replace("-", "")) * (1, -1)[letter in "SW" or "-" in value]
            for letter, value in _LETTERED.findall(lettered[1])
        }
        return place.get(True), place.get(False)
    return number(fields.get("latitude")), number(fields.get("longitude", fields.get("longtitude")))
