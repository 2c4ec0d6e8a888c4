"""A note of how much was committed, which shows when a log has silently gone back in time.

There is one beside the log, and one in the cache, which outlasts a restored data directory.
"""

import hashlib
import json
import os
import sqlite3
import uuid
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from teascout.core.errors import LogError
from teascout.core.files import cache_dir
from teascout.log.database import open_log
from teascout.log.schema import LOG_FILE

TOTALS_FILE = "totals.json"

_NOTE_BYTES = 160  # always, so that it is rewritten in place, also on a full disk
_SEQUENCE = "SELECT coalesce(max(value + 0), 0) FROM state WHERE name = 'sequence'"


class Totals(NamedTuple):
    """They only rise."""

    frames: int = 0
    corrections: int = 0
    sequence: int = 0

    @classmethod
    def of(cls, db: sqlite3.Connection) -> "Totals":
        keys = (f"SELECT coalesce(max(key), 0) FROM {table}" for table in ("frames", "corrections"))
        return cls(*(db.execute(query).fetchone()[0] for query in (*keys, _SEQUENCE)))

    @classmethod
    def noted(cls, data_dir: Path) -> "Totals":
        log_id, beside = _read(data_dir / TOTALS_FILE)
        return cls(*map(max, beside, _read(_cached(data_dir, log_id))[1]))

    def note(self, data_dir: Path) -> None:
        """After the commit, and unsynced: a power cut can leave it behind the log, never ahead."""
        log_id = _read(data_dir / TOTALS_FILE)[0] or uuid.uuid4().hex[:12]
        content = json.dumps({"log": log_id} | self._asdict()).ljust(_NOTE_BYTES).encode()
        for path in (data_dir / TOTALS_FILE, _cached(data_dir, log_id)):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
                    file.write(content)


def shortfall(data_dir: Path, noted: Totals | None = None) -> str | None:
    """What was committed and is gone, in words. It only reads."""
    noted, path, now = noted or Totals.noted(data_dir), data_dir / LOG_FILE, Totals()
    if path.exists() and path.stat().st_size:
        try:
            with open_log(data_dir, whole=True) as db:
                now = Totals.of(db)
        except LogError:  # salvage will count what it can read
            return None
    frames, corrections, others = (max(0, a - b) for a, b in zip(noted, now, strict=True))
    lost = [f"{frames:,} frames with their leaves"] * bool(frames)
    lost += [f"{corrections:,} corrections"] * bool(corrections)
    return " and ".join(lost) or ("its latest events" if others else None)


def _read(path: Path) -> tuple[str | None, Totals]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        note = json.loads(path.read_bytes())
        return note["log"], Totals(*(int(note[name]) for name in Totals._fields))
    return None, Totals()


def _cached(data_dir: Path, log_id: str | None) -> Path:
    """A copy elsewhere, or a new directory in the same place, has a note of its own."""
    name = hashlib.sha256(repr((data_dir.resolve(), log_id)).encode()).hexdigest()[:24]
    return cache_dir("totals") / f"{name}.json"
