"""`watch:`, a folder into which something else copies photos and videos."""

import time
from dataclasses import dataclass
from pathlib import Path

from teascout.core.errors import ImageError
from teascout.edge.sources.base import FileSource, SourceEvent
from teascout.media.images import read_bgr
from teascout.media.inputs import find_media, in_words
from teascout.media.video import decode_video, is_video

_BATCH = 8  # so that a full card does not keep the other cameras waiting
_LISTING_SHARE = 0.05  # of the time, at most, goes on listing a large folder


@dataclass(frozen=True)
class Quiet:
    """How long a file must stay unchanged."""

    photo_s: float = 2.0
    video_s: float = 60.0  # half a video can look whole, so only time tells
    damaged_s: float = 300.0  # before one that does not decode is reported


@dataclass
class _File:
    version: tuple[int, int]  # size and time of last write
    since_s: float
    broken: str = ""
    done: bool = False


class WatchedFolder(FileSource):
    """Gives each file once, and again if it is replaced. It polls, which also suits a share."""

    def __init__(self, folder: Path, quiet: Quiet | None = None) -> None:
        super().__init__(f"watch:{folder}")
        self._folder, self._quiet = folder, quiet or Quiet()
        self._files: dict[Path, _File] = {}
        self._due: list[Path] = []
        self._next_listing_s = 0.0
        self._missing = False
        self._left_out: dict[Path, bool] = {}  # whether it has been told

    def open(self) -> None:
        self._update(state="lost" if self._missing else "ok")

    def close(self) -> None:
        self._update(state="closed")

    def read(self) -> list[Path] | None:
        if not self._due and time.monotonic() >= self._next_listing_s:
            self._list()
        candidates, self._due = self._due[:_BATCH], self._due[_BATCH:]
        return [path for path in candidates if self._take(path)] or None

    def _list(self) -> None:
        now_s = time.monotonic()
        try:
            next(self._folder.iterdir(), None)  # a search would take no access for no files
            paths, left_out = find_media(self._folder)
        except OSError as error:
            self._note_missing(f"{self._folder}: {error.strerror}")
        else:
            self._note_missing("")
            self._note_left_out(left_out)
            known, self._files = self._files, {}
            for path in paths:
                if version := _version(path):
                    same = path in known and known[path].version == version
                    self._files[path] = known[path] if same else _File(version, time.monotonic())
            self._due = [path for path, file in self._files.items() if self._is_due(path, file)]
        pause_s = max(self._quiet.photo_s / 2, (time.monotonic() - now_s) / _LISTING_SHARE)
        self._next_listing_s = now_s + pause_s

    def _note_missing(self, cause: str) -> None:
        if bool(cause) != self._missing:
            detail = cause or f"{self._folder} is back"
            self._events.append(SourceEvent("lost" if cause else "recovered", detail))
            self._missing = bool(cause)
            self._update(state="lost" if cause else "ok", detail=cause)

    def _note_left_out(self, reasons: dict[Path, str]) -> None:
        """Told at the second sight, since a copy's temporary name is soon gone."""
        lasting = {path: why for path, why in reasons.items() if self._left_out.get(path) is False}
        self._events.extend(SourceEvent("left out", line) for line in in_words(lasting))
        self._left_out = {path: path in self._left_out for path in reasons}

    def _is_due(self, path: Path, file: _File) -> bool:
        quiet_s = self._quiet.video_s if is_video(path) else self._quiet.photo_s
        waited_s = time.monotonic() - file.since_s
        return not file.done and waited_s >= (self._quiet.damaged_s if file.broken else quiet_s)

    def _take(self, path: Path) -> bool:
        file = self._files[path]
        # Decoding all the old files at each start would keep the new ones waiting.
        is_old = time.time() - file.version[1] / 1e9 > self._quiet.damaged_s
        cause = _why_not_whole(path, decode=bool(file.broken) or not is_old)
        if _version(path) != file.version:
            return False
        if cause and file.broken:
            self._events.append(SourceEvent("unreadable", cause))
        file.done, file.broken = bool(file.broken or not cause), cause
        return not cause


def _version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_ctime_ns  # unlike mtime, a copy cannot set it back


def _why_not_whole(path: Path, decode: bool) -> str:
    """A writer that pauses leaves a file unchanged for as long as it likes, so look inside."""
    try:
        if is_video(path):
            next(decode_video(path), None)
        elif decode:
            read_bgr(path)
    except ImageError as error:
        return str(error)
    return ""
