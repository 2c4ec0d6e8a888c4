"""Noticing that a log has lost what was committed to it, and going on with a sound one."""

import math
import os
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from operator import ge
from pathlib import Path

from teascout.core.files import replacing
from teascout.log.database import SUSPECT_FILE
from teascout.log.salvage import finish_salvage, is_damaged, place_aside, salvage
from teascout.log.schema import CROPS_FOLDER, LOG_FILE
from teascout.log.totals import Totals, shortfall

_WAL, _SHM = f"{LOG_FILE}-wal", f"{LOG_FILE}-shm"
_SETTLE_S, _MAX_SETTLES = 0.2, 300
_CHECKPOINT_S = 10.0  # at most, from a commit to the end of the checkpoint that it sets off

News = list[tuple[str, str]]  # the kind and message of events


def needs_mending(data_dir: Path) -> bool:
    return bool(shortfall(data_dir)) or _is_empty(data_dir) or is_damaged(data_dir)


def mend(data_dir: Path, noted: Totals | None = None) -> News:
    """For the holder of the lock, before it connects: a connection would discard a bad journal."""
    finish_salvage(data_dir)
    news, wal, is_empty = [], data_dir / _WAL, _is_empty(data_dir)
    had_leaves = is_empty and (data_dir / CROPS_FOLDER).exists()  # earlier formats noted no totals
    if lost := shortfall(data_dir, noted) or (had_leaves and "all its records"):
        message = f"the log was removed, replaced or damaged, and has lost {lost}"
        if is_empty or (wal.exists() and wal.stat().st_size):
            with suppress(OSError):
                message += f"; a copy of what was left is in {_copied_aside(data_dir)}"
        news.append(("loss", f"{message}. Scan the files again, or merge a later archive"))
    if is_damaged(data_dir):
        news.append(("salvage", salvage(data_dir)))
    (data_dir / SUSPECT_FILE).unlink(missing_ok=True)
    return news


class Watch:
    """Tells when the files under an open connection are no longer as it left them."""

    def __init__(self, data_dir: Path, db: sqlite3.Connection) -> None:
        self._data_dir, self._db = data_dir, db
        self._version = db.execute("PRAGMA data_version").fetchone()  # others' commits change it
        self._shared_s = -math.inf
        self._inodes, self._written_ns = self._now()

    def look(self) -> None:
        """After the connection's own work, which may have written to the main file."""
        self._written_ns = self._now()[1]
        with suppress(sqlite3.Error):
            self._is_shared()

    def is_disturbed(self) -> bool:
        return self._now() != (self._inodes, self._written_ns)

    def was_checkpoint(self, committed: Totals) -> bool:
        """Whether it was only another connection, such as a merge, writing out the journal."""
        address = f"{(self._data_dir / LOG_FILE).resolve().as_uri()}?immutable=1"
        if self._now()[0] != self._inodes:
            return False
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as main_file:
            now = Totals.of(self._db)
            if all(map(ge, now, committed)) and (self._is_shared() or Totals.of(main_file) == now):
                self.look()
                return True
        return False

    def let_go(self) -> str:
        """Close the connection with no harm to a log that took its place; say what happened."""
        self._settle()
        db, folder, inodes = self._db, self._data_dir, self._now()[0]
        with closing(db):
            if inodes == self._inodes:
                return self._after_overwriting()
            message = "the log's files were removed or replaced while it was being written"
            with suppress(OSError, sqlite3.Error):  # the connection still reads the old ones
                with closing(sqlite3.connect((aside := place_aside(folder)) / LOG_FILE)) as copy:
                    db.backup(copy)
                message += f"; `teascout merge {aside}` brings its records back"
            if inodes[0] != self._inodes[0]:  # our journal would spoil any other log
                for name, now, ours in zip((_WAL, _SHM), inodes[1:], self._inodes[1:], strict=True):
                    if now and now == ours:
                        (folder / name).unlink()
            return message

    def _after_overwriting(self) -> str:
        folder, message = self._data_dir, "another program wrote over the log while it was open"
        if is_damaged(
            folder, "integrity_check"
        ):  # as a backup is, under the journal of a later log
            message += f"; a copy is in {_copied_aside(folder)}"
            with replacing(folder / LOG_FILE) as new:  # SQLite writes to no file that has moved
                shutil.copyfile(folder / LOG_FILE, new)
                for name in (_WAL, _SHM):
                    (folder / name).unlink(missing_ok=True)
        return message

    def _is_shared(self) -> bool:
        """Whether another connection has committed of late."""
        if (version := self._db.execute("PRAGMA data_version").fetchone()) != self._version:
            self._version, self._shared_s = version, time.monotonic()
        return time.monotonic() < self._shared_s + _CHECKPOINT_S

    def _settle(self) -> None:
        """Wait for a copy that is under way."""
        for _ in range(_MAX_SETTLES):
            before = self._now()
            time.sleep(_SETTLE_S)
            if self._now() == before:
                return

    def _now(self) -> tuple[list[int | None], int | None]:
        found = [_status(self._data_dir / name) for name in (LOG_FILE, _WAL, _SHM)]
        return [status and status.st_ino for status in found], found[0] and found[0].st_mtime_ns


def _is_empty(data_dir: Path) -> bool:
    status = _status(data_dir / LOG_FILE)
    return status is not None and not status.st_size


def _status(path: Path) -> os.stat_result | None:
    with suppress(FileNotFoundError):
        return path.stat()
    return None


def _copied_aside(data_dir: Path) -> Path:
    aside = place_aside(data_dir)
    for name in (LOG_FILE, _WAL):
        with suppress(FileNotFoundError):
            shutil.copyfile(data_dir / name, aside / name)
    return aside
