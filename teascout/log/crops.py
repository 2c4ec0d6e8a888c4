"""Keeping pictures of logged leaves and their frames. They go first when the disk fills."""

import heapq
import math
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from teascout.core.boxes import longest_sides
from teascout.core.errors import LogError
from teascout.core.preprocess import shrunk
from teascout.log.clock import utc
from teascout.log.database import open_log
from teascout.log.pictures import FRAMES_FOLDER, frame_name
from teascout.log.schema import CROPS_FOLDER
from teascout.media.images import encode_jpeg

MAX_SIDE_PX = 256
FRAMES_SHARE = 0.1  # of the disk, for whole frames that nobody has reviewed

_QUALITY = 85
_FRAME_SIDE_PX, _FRAME_LEAF_PX = 1280, 160  # training uses no more of either
_FLOOR_SHARE, _MAX_FLOOR_BYTES = 0.1, 1 << 30
_HEADROOM = 1.25  # eviction goes this far past a limit, so that it is rare
_RETRY_S = 60.0  # when eviction could not free enough
_BURST_FRAMES, _FRAME_EVERY_S = 60, 10.0


def floor_bytes(total_bytes: int) -> int:
    """The free space that is kept for records, on a disk of this size."""
    return min(int(total_bytes * _FLOOR_SHARE), _MAX_FLOOR_BYTES)


def free_bytes(folder: Path) -> int:
    """Or less: crops are so small that ext4 runs out of inodes before it runs out of space."""
    disk = shutil.disk_usage(folder)
    if os.name == "posix" and (files := os.statvfs(folder)).f_files:
        return min(disk.free, disk.total * files.f_favail // files.f_files)
    return disk.free


def crop_jpeg(leaf_bgr: np.ndarray) -> bytes:
    return encode_jpeg(shrunk(leaf_bgr, MAX_SIDE_PX / max(leaf_bgr.shape[:2])), _QUALITY)


def frame_jpeg(image_bgr: np.ndarray, boxes_xyxy: np.ndarray) -> bytes:
    """As small as it can be and still teach: a drone's, with its small leaves, stays large."""
    leaf_px = max(1, float(np.median(longest_sides(boxes_xyxy))))
    scale = max(_FRAME_SIDE_PX / max(image_bgr.shape[:2]), _FRAME_LEAF_PX / leaf_px)
    return encode_jpeg(shrunk(image_bgr, scale), _QUALITY)


class FrameRation:
    """Which tracked frames are kept whole. All of a moving camera's would wear out its card."""

    def __init__(self) -> None:
        self._paid_until_s = -math.inf

    def allows(self, now_s: float) -> bool:
        due_s = max(self._paid_until_s, now_s - _BURST_FRAMES * _FRAME_EVERY_S) + _FRAME_EVERY_S
        if due_s <= now_s:
            self._paid_until_s = due_s
        return due_s <= now_s


class CropStore:
    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir
        self.has_room = True
        self.unkept = 0  # pictures that could not be saved, until the writer has told of them
        self._frames_bytes: float | None = None  # None until a frame is saved; then at least theirs
        self._retry_s = 0.0

    def save(self, leaf_id: str, time_s: float, jpeg: bytes) -> str | None:
        """The crop's path inside the data directory, or None if it could not be kept."""
        name = f"{CROPS_FOLDER}/{utc(time_s):%Y-%m-%d/%H}/{leaf_id}.jpg"
        return name if self._write(name, jpeg) else None

    def save_frame(self, run: str, sequence: int, jpeg: bytes) -> None:
        if self._write(frame_name(run, sequence), jpeg):
            before = math.inf if self._frames_bytes is None else self._frames_bytes
            self._frames_bytes = before + len(jpeg)

    def make_room(self) -> str | None:
        """Delete the oldest pictures if space is short; if there is news, return it in words."""
        total, news = shutil.disk_usage(self._data_dir).total, []
        floor, short = floor_bytes(total), "the disk is nearly full: "
        with suppress(LogError):  # which pictures were reviewed is not known, so none may go
            if (self._frames_bytes or 0) > total * FRAMES_SHARE and (
                trimmed := self._trim_frames(total * FRAMES_SHARE / _HEADROOM)
            ):
                news.append(
                    f"deleted the {trimmed} oldest whole frames, past their share of the disk"
                )
            if self._free_bytes() < floor and (self.has_room or time.monotonic() > self._retry_s):
                self._retry_s = time.monotonic() + _RETRY_S
                oldest = self._unreviewed(
                    heapq.merge(self._crops(), self._frames(), key=_written_s)
                )
                if deleted := _delete(oldest, lambda: self._free_bytes() >= floor * _HEADROOM):
                    news.append(f"{short}deleted the {deleted} oldest leaf pictures")
        had_room, self.has_room = self.has_room, self._free_bytes() >= floor
        if had_room and not self.has_room:
            news.append(f"{short}keeping records but no pictures until space is freed")
        return "; ".join(news) or None

    def _write(self, name: str, jpeg: bytes) -> bool:
        if not self.has_room:
            self.unkept += 1
            return False
        path = self._data_dir / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(jpeg)
        except OSError:
            with suppress(OSError):
                path.unlink()
            self.unkept += 1
            return False
        return True

    def _trim_frames(self, most_bytes: float) -> int:
        frames = list(self._unreviewed(self._frames()))
        newer_bytes = np.cumsum([0, *(path.stat().st_size for path in reversed(frames))])
        kept = int(np.searchsorted(newer_bytes, most_bytes, "right")) - 1
        self._frames_bytes = float(newer_bytes[kept])
        return _delete(frames[: len(frames) - kept], lambda: False)

    def _frames(self) -> list[Path]:
        return sorted((self._data_dir / FRAMES_FOLDER).glob("*/*.jpg"), key=_written_s)

    def _crops(self) -> Iterator[Path]:
        """The oldest first, without listing millions."""
        for hour in sorted((self._data_dir / CROPS_FOLDER).glob("[0-9]*/*/")):
            yield from sorted(hour.glob("*.jpg"), key=_written_s)

    def _unreviewed(self, pictures: Iterable[Path]) -> Iterator[Path]:
        reviewed = self._reviewed()
        return (path for path in pictures if path not in reviewed)

    def _reviewed(self) -> set[Path]:
        with open_log(self._data_dir, whole=True) as db:
            rows = db.execute(
                "SELECT crop, run, sequence FROM corrections c CROSS JOIN leaves"
                " USING (frame_key, number) CROSS JOIN frames f ON f.key = c.frame_key"
                " WHERE NOT undone"
            ).fetchall()
        names = (name for crop, *frame in rows for name in (crop, frame_name(*frame)))
        return {self._data_dir / name for name in names if name}

    def _free_bytes(self) -> int:
        return free_bytes(self._data_dir)


def _written_s(path: Path) -> float:
    return path.stat().st_mtime


def _delete(pictures: Iterable[Path], enough: Callable[[], bool]) -> int:
    deleted = 0
    for picture in pictures:
        if enough():
            break
        picture.unlink()
        deleted += 1
        with suppress(OSError):  # they stay while they hold anything
            picture.parent.rmdir()
            picture.parent.parent.rmdir()
    return deleted
