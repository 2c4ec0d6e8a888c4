"""Judging photos, folders and videos: the one path for `scan` and for `run` on a folder."""

import hashlib
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from teascout.core.errors import ImageError
from teascout.core.images import decoded, open_photo
from teascout.core.results import Result
from teascout.core.video import find_media, is_video, read_video
from teascout.inference.scout import Scout
from teascout.survey.captures import Capture, capture_of, video_captures
from teascout.survey.ground import judge_from
from teascout.survey.rows import Entry
from teascout.survey.schema import CROPS_FOLDER, LOG_FILE

_FINGERPRINT_BYTES = 1 << 20

LoggedFrames = Callable[[str, float | None], Container[int]]


@dataclass(frozen=True, eq=False)
class Judged:
    path: Path
    image_bgr: np.ndarray
    result: Result
    fingerprint: str | None
    time_s: float | None = None  # of capture, where the file says

    def entry(self, scout: Scout, camera: str = "") -> Entry:
        return Entry(
            self.result,
            scout.bundle,
            str(scout.choice),
            camera=camera,
            time_s=self.time_s,
            fingerprint=self.fingerprint,
            image_bgr=self.image_bgr,
        )


@dataclass(frozen=True, eq=False)
class _Job:
    path: Path
    fingerprint: str | None
    frame: int = 0
    # A video's frame comes decoded; a photo is left to the lane that takes it.
    frame_read: tuple[np.ndarray, Capture] | None = None


def media_files(paths: Iterable[Path], marked: Path | None = None) -> list[Path]:
    """Named files as they are, and the photos and videos in named folders; each once.

    A folder's list leaves out teascout's own output below it: logs' pictures, and `marked`.
    """
    found: dict[Path, Path] = {}
    for path in paths:
        inside = [path]
        if path.is_dir():
            inside = without_own(find_media(path), path, marked)
        if not inside:
            raise ImageError(f"{path} holds no photos or videos")
        found |= {file.absolute(): file for file in inside}
    return list(found.values())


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


def judge_files(
    scout: Scout,
    files: Iterable[Path],
    logged_frames: LoggedFrames | None = None,
    distance_m: float | None = None,
) -> Iterator[Judged | ImageError]:
    """Each photo or video frame in order, or why its file was skipped.

    `logged_frames` gives, for a file's fingerprint and `distance_m`, the frames that are done.
    `distance_m` is from a drone down to the canopy, where no rangefinder says.
    """

    def jobs() -> Iterator[_Job | ImageError]:
        for path in files:
            try:
                yield from _jobs_of(path, logged_frames, distance_m)
            except ImageError as error:
                yield error

    def judge(job: _Job | ImageError) -> Judged | ImageError:
        if isinstance(job, ImageError):
            return job
        try:
            image, capture = job.frame_read or _read_photo(job.path)
        except ImageError as error:
            return ImageError(str(error))  # without its traceback, which holds the file's bytes
        capture = capture.with_distance(distance_m)
        result = judge_from(scout, image, str(job.path), job.frame, capture.pose)
        return Judged(job.path, image, result, job.fingerprint, capture.time_s)

    return scout.map(judge, jobs())


def _read_photo(path: Path) -> tuple[np.ndarray, Capture]:
    with open_photo(path) as photo:
        return decoded(photo, path), capture_of(photo)


def _jobs_of(
    path: Path, logged_frames: LoggedFrames | None, distance_m: float | None
) -> Iterator[_Job]:
    mark = fingerprint(path) if logged_frames else None
    done = logged_frames(mark, distance_m) if logged_frames and mark else ()
    if is_video(path):
        capture_at = video_captures(path)
        for frame, (offset_s, image) in enumerate(read_video(path)):
            if frame not in done:
                yield _Job(path, mark, frame, (image, capture_at(offset_s)))
    elif 0 not in done:
        yield _Job(path, mark)


def fingerprint(path: Path) -> str:
    """Of name and content: a card that is moved is known again, a reused name is not."""
    try:
        with path.open("rb") as file:
            size, start = path.stat().st_size, file.read(_FINGERPRINT_BYTES)
    except OSError as error:
        raise ImageError(f"{path}: {error.strerror}") from error
    return hashlib.sha256(repr((path.name, size)).encode() + start).hexdigest()[:24]
