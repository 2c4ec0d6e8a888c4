"""Looks: tiny summaries by which photos are compared, kept so that each is decoded once."""

import os
import sqlite3
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import cv2
import numpy as np

from teascout.core.errors import DatasetError, ImageError
from teascout.core.files import cache_dir
from teascout.core.machine import cores
from teascout.core.preprocess import resize
from teascout.core.progress import track
from teascout.media.images import read_small_bgr

_SIDE_PX = 16
LOOK_BYTES = 3 * _SIDE_PX**2
_DECODED_PX = 64
_MAX_THREADS = 8  # each may hold a whole photo
_NAMED_FAULTS = 5
_TABLE = "CREATE TABLE IF NOT EXISTS thumbnails (path BLOB PRIMARY KEY, version TEXT, lab BLOB)"


def look_of(image_bgr: np.ndarray) -> bytes:
    """16 x 16 pixels of Lab, 768 bytes. Logs keep these, so the form is fixed."""
    return cv2.cvtColor(resize(image_bgr, _SIDE_PX, _SIDE_PX), cv2.COLOR_BGR2LAB).tobytes()


def layout(photo: Path) -> np.ndarray:
    """Where the light and colour lie, as a unit vector."""
    return layouts([_thumbnail(photo)])[0]


def layouts(looks: Sequence[bytes]) -> np.ndarray:
    """The same from looks, a row each."""
    pixels = np.frombuffer(b"".join(looks), np.uint8)
    labs = pixels.reshape(-1, _SIDE_PX, _SIDE_PX, 3).astype(np.float32)
    for lab in labs:
        lab -= cv2.GaussianBlur(lab, (0, 0), _SIDE_PX / 5)
    vectors = labs.reshape(-1, LOOK_BYTES)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6
    return vectors


def looks_of(photos: Sequence[Path]) -> list[bytes]:
    """Through a cache, if one can be kept. Unreadable photos are named together."""
    keys = [_key(photo) for photo in photos]
    known: dict[tuple[bytes, str], bytes] = {}
    with suppress(OSError, sqlite3.Error), closing(_cache()) as cache:
        for key in keys:
            if row := cache.execute(
                "SELECT lab FROM thumbnails WHERE path = ? AND version = ?", key
            ).fetchone():
                known[key] = row[0]
    if missing := {key: photo for key, photo in zip(keys, photos, strict=True) if key not in known}:
        made, faults = _made(missing)
        with suppress(OSError, sqlite3.Error), closing(_cache()) as cache, cache:
            rows = ((*key, lab) for key, lab in made.items())
            cache.executemany("REPLACE INTO thumbnails VALUES (?, ?, ?)", rows)
        if faults:
            more = f"; and {len(faults) - _NAMED_FAULTS} more" * (len(faults) > _NAMED_FAULTS)
            named = "; ".join(map(str, faults[:_NAMED_FAULTS]))
            raise DatasetError(f"replace or remove the photos that cannot be read: {named}{more}")
        known |= made
    return [known[key] for key in keys]


def _made(
    photos: dict[tuple[bytes, str], Path],
) -> tuple[dict[tuple[bytes, str], bytes], list[ImageError]]:
    made, faults = {}, []
    pool = ThreadPoolExecutor(min(_MAX_THREADS, cores()))
    try:
        results = track(pool.map(_attempt, photos.values()), "comparing photos", len(photos))
        for key, result in zip(photos, results, strict=True):
            if isinstance(result, ImageError):
                faults.append(result)
            else:
                made[key] = result
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for them all
    return made, faults


def _attempt(photo: Path) -> bytes | ImageError:
    try:
        return _thumbnail(photo)
    except ImageError as error:
        return ImageError(str(error))  # without its traceback, which holds the file's content


def _thumbnail(photo: Path) -> bytes:
    return look_of(read_small_bgr(photo, _DECODED_PX))


def _key(photo: Path) -> tuple[bytes, str]:
    version = ""
    with suppress(OSError):  # reading it will say why
        status = photo.stat()
        version = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return os.fsencode(photo.absolute()), version


def _cache() -> sqlite3.Connection:
    (folder := cache_dir("thumbnails")).mkdir(parents=True, exist_ok=True)
    cache = sqlite3.connect(folder / f"lab-{_SIDE_PX}.sqlite")
    try:
        cache.execute(_TABLE)
    except sqlite3.Error:
        cache.close()
        raise
    return cache
