"""Pictures of logged leaves. They are the first thing to go when the disk fills."""

import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np

from teascout.core.images import encode_jpeg
from teascout.core.preprocess import resize
from teascout.survey.clock import utc
from teascout.survey.schema import CROPS_FOLDER

MAX_SIDE_PX = 256
_QUALITY = 85
_FLOOR_SHARE, _MAX_FLOOR_BYTES = 0.1, 1 << 30
_HEADROOM = 1.25  # eviction goes this far past the floor, so that it is rare


def floor_bytes(total_bytes: int) -> int:
    """The free space that is kept for records, on a disk of this size."""
    return min(int(total_bytes * _FLOOR_SHARE), _MAX_FLOOR_BYTES)


def crop_jpeg(leaf_bgr: np.ndarray) -> bytes:
    scale = min(1, MAX_SIDE_PX / max(leaf_bgr.shape[:2]))
    height, width = (max(1, round(side * scale)) for side in leaf_bgr.shape[:2])
    return encode_jpeg(resize(leaf_bgr, width, height), _QUALITY)


class CropStore:
    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir
        self.has_room = True

    def save(self, leaf_id: str, time_s: float, jpeg: bytes) -> str | None:
        """The picture's path inside the data directory, or None if it could not be kept."""
        if not self.has_room:
            return None
        name = f"{CROPS_FOLDER}/{utc(time_s):%Y-%m-%d/%H}/{leaf_id}.jpg"
        path = self._data_dir / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(jpeg)
        except OSError:
            with suppress(OSError):
                path.unlink()
            return None
        return name

    def make_room(self) -> str | None:
        """Delete the oldest pictures if space is short; if there is news, return it in words."""
        disk = shutil.disk_usage(self._data_dir)
        floor = floor_bytes(disk.total)
        deleted = self._evict(floor * _HEADROOM) if disk.free < floor else 0
        had_room, self.has_room = self.has_room, self._free_bytes() >= floor
        news = [f"deleted the {deleted} oldest leaf pictures"] if deleted else []
        if had_room and not self.has_room:
            news.append("keeping records but no pictures until space is freed")
        return "the disk is nearly full: " + "; ".join(news) if news else None

    def _evict(self, wanted_bytes: float) -> int:
        deleted = 0
        for hour in sorted((self._data_dir / CROPS_FOLDER).glob("*/*/")):
            for picture in sorted(hour.glob("*.jpg"), key=lambda path: path.stat().st_mtime):
                if self._free_bytes() >= wanted_bytes:
                    return deleted
                picture.unlink()
                deleted += 1
            with suppress(OSError):  # they stay while they hold anything
                hour.rmdir()
                hour.parent.rmdir()
        return deleted

    def _free_bytes(self) -> int:
        return shutil.disk_usage(self._data_dir).free
