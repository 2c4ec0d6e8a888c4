"""Which of the files on a card are no further picture of the bush."""

import re
from collections.abc import Iterable
from pathlib import Path

from teascout.media.images import PHOTO_SUFFIXES, RAW_SUFFIXES
from teascout.media.video import is_video, tags_of

# DJI's thermal picture, split screen, index of bands and single bands; Autel's; Parrot Sequoia's.
_INFRARED_NAME = re.compile(
    r"DJI_\d+(_\d+)?_(T|S|F|THRM|MS_[A-Z]+)(_.*)?|IRX_\d+|IMG_\d+_\d+_\d+_(GRE|RED|REG|NIR)",
    re.IGNORECASE,
)
_EDITED_NAME = re.compile(r"IMG_E(\d{4})")  # an iPhone exports an edit beside its original
_PREVIEW_SUFFIXES = frozenset({".lrf", ".lrv", ".thm"})
_NOT_PICTURES = frozenset(
    {"", ".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".toml"}
    | {".html", ".log", ".ini", ".db", ".cache", ".names", ".gpx", ".kml", ".kmz", ".geojson"}
    | {".srt", ".ass", ".xmp", ".aae", ".mrk", ".nav", ".obs", ".bin", ".part"}
    | {".sqlite", ".sqlite-wal", ".sqlite-shm", ".lock", ".sock"}
)


def is_infrared(file: Path) -> bool:
    """By its name, which is all that a video has to say so."""
    return bool(_INFRARED_NAME.fullmatch(file.stem))


def sort_out(files: Iterable[Path]) -> tuple[list[Path], dict[Path, str]]:
    """The photos and videos to judge, and why each other file is left out, but for sidecars."""
    files = [file for file in files if file.suffix.lower() not in _NOT_PICTURES or file.is_dir()]
    kinds = {(file.with_suffix(""), is_video(file)) for file in files if _is_media(file)}
    left_out = {file: why for file in files if (why := _why_left_out(file, kinds))}
    return [file for file in files if file not in left_out], left_out


def _is_media(file: Path) -> bool:
    return file.suffix.lower() in PHOTO_SUFFIXES or is_video(file)


def _why_left_out(file: Path, kinds: set[tuple[Path, bool]]) -> str | None:
    suffix = file.suffix.lower()
    if suffix in RAW_SUFFIXES:
        return "camera raw"
    if suffix in _PREVIEW_SUFFIXES:
        return "the preview of a video"
    if not (_is_media(file) or file.is_dir()):  # a folder that cannot be listed is named later
        return "not named as a photo or video"
    if is_infrared(file):
        return "thermal or multispectral"
    edited = _EDITED_NAME.fullmatch(file.stem)
    if edited and (file.with_name(f"IMG_{edited[1]}"), is_video(file)) in kinds:
        return "the edited copy of another"
    has_still = suffix == ".mov" and (file.with_suffix(""), False) in kinds
    if has_still and "com.apple.quicktime.content.identifier" in tags_of(file):
        return "the clip of a Live Photo"
    return None
