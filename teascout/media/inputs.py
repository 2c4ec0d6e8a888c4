"""Folders, videos, photos and pictures in memory, as frames to judge."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from teascout.core.data_dir import CROPS_FOLDER, LOG_FILE
from teascout.core.errors import ImageError
from teascout.core.progress import logger
from teascout.media.captures import capture_of, video_captures
from teascout.media.frames import Frame
from teascout.media.images import decoded, naming_damage, open_photo
from teascout.media.listing import files_under
from teascout.media.siblings import is_infrared, sort_out
from teascout.media.video import decode_video, is_video

_NAMED = 3

Picture = str | os.PathLike[str] | Image.Image | np.ndarray


def frame_of(picture: Picture | Frame) -> Frame:
    """One picture, upright, with what its metadata says."""
    if isinstance(picture, Frame):
        return picture
    if isinstance(picture, np.ndarray):
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
            given = f"{picture.dtype} {picture.shape}"
            raise ImageError(f"expected a uint8 BGR array of (height, width, 3), not {given}")
        return Frame(picture)
    if isinstance(picture, Image.Image):
        name = os.fsdecode(getattr(picture, "filename", ""))
        with naming_damage(name or "the PIL image"):
            return _photo_frame(picture, name, None)
    if not isinstance(picture, str | os.PathLike):
        kind = type(picture).__name__
        raise ImageError(f"expected a path, PIL image or array, not a {kind}; `scan` takes several")
    with open_photo(Path(picture)) as photo:
        return _photo_frame(photo, str(Path(picture)), Path(picture))


def _photo_frame(photo: Image.Image, source: str, file: Path | None) -> Frame:
    image_bgr, capture = decoded(photo, file), capture_of(photo)
    infrared = capture.infrared or is_infrared(Path(source))
    return Frame(image_bgr, 0, 0.0, source, capture.pose, capture.time_s, infrared)


def pictures_in(file: Path) -> Iterator[Path | Frame | ImageError]:
    """A video's frames, then its damage, if any. A photo is left for the lane that decodes it.

    Damage is a value, so that the frames in flight before it are still judged.
    """
    if not is_video(file):
        yield file
        return
    try:
        capture_at, source, infrared = video_captures(file), str(file), is_infrared(file)
        for number, (offset_s, pixels) in enumerate(decode_video(file)):
            capture = capture_at(offset_s)
            yield Frame(pixels, number, offset_s, source, capture.pose, capture.time_s, infrared)
    except ImageError as error:
        yield error


def media_files(
    paths: Iterable[Path],
    marked: Path | None = None,
    on_left_out: Callable[[dict[Path, str]], object] = lambda _: None,
) -> list[Path]:
    """Named files as they are, and the photos and videos in named folders; each once.

    A folder's list leaves out teascout's own output below it: logs' pictures, and `marked`.
    Whatever else it leaves out is counted and told through the logger.
    """
    found: dict[Path, Path] = {}
    for path in paths:
        inside = [path]
        if path.is_dir():
            inside, left_out = find_media(path, marked)
            on_left_out(left_out)
            for line in in_words(left_out):
                logger.warning(f"left out {line}")
        if not inside:
            raise ImageError(f"{path} holds no photos or videos")
        found |= {file.absolute(): file for file in inside}
    return list(found.values())


def find_media(folder: Path, marked: Path | None = None) -> tuple[list[Path], dict[Path, str]]:
    """The photos and videos at any depth, and why each other file is left out."""
    return sort_out(without_own(files_under(folder), folder, marked))


def in_words(left_out: dict[Path, str]) -> list[str]:
    """A line for each reason, which counts its files and names the first few."""
    lines = []
    for why in dict.fromkeys(left_out.values()):
        files = [str(file) for file, cause in left_out.items() if cause == why]
        count = f"{len(files)} file" + "s" * (len(files) > 1)
        more = f" and {len(files) - _NAMED} more" * (len(files) > _NAMED)
        lines.append(f"{count} ({why}): {', '.join(files[:_NAMED])}{more}")
    return lines


def without_own(
    files: Iterable[Path], asked: Path | None = None, marked: Path | None = None
) -> list[Path]:
    """Less the pictures that any log keeps and the copies in `marked`: their leaves are not new.

    Such a folder stays if it is, or holds, the one that was `asked` for by name.
    """
    named, copies = asked and asked.resolve(), marked and marked.resolve()

    @cache
    def holds_own(folder: Path) -> bool:
        place = folder.resolve()
        return any(
            above == copies or (above.name == CROPS_FOLDER and above.with_name(LOG_FILE).exists())
            for above in (place, *place.parents)
            if not (named and named.is_relative_to(above))
        )

    return [file for file in files if not holds_own(file.parent)]
