"""Copying records from one log to another. A frame arrives whole, and only once."""

import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from teascout.survey.schema import CORRECT_TIMES, CROPS_FOLDER
from teascout.survey.store import insert

# A crop's path comes from another machine, so nothing else is ever opened or written.
CROP_PATH = re.compile(rf"{CROPS_FOLDER}(/[\w-]{{1,64}}){{1,4}}\.jpg", re.ASCII)
MAX_CROP_BYTES = 1 << 20

_PAGE_FRAMES = 500  # one transaction: short enough not to hold up a daemon


@dataclass
class Copied:
    frames: int = 0
    leaves: int = 0
    crops: int = 0

    def __str__(self) -> str:
        return f"{self.leaves:,} leaves, {self.frames:,} frames and {self.crops:,} crops"


def frame_pages(source: sqlite3.Connection) -> Iterator[list[dict[str, Any]]]:
    """The frames there now, in order. Those that a daemon adds meanwhile wait for next time."""
    (last,) = source.execute("SELECT coalesce(max(key), 0) FROM frames").fetchone()
    query = "SELECT * FROM frames WHERE key > ? AND key <= ? ORDER BY key LIMIT ?"
    after = 0
    while page := _rows(source, query, after, last, _PAGE_FRAMES):
        after = page[-1]["key"]
        yield page


def copy_frames(
    source: sqlite3.Connection,
    target: sqlite3.Connection,
    page: list[dict[str, Any]],
    copied: Copied,
) -> None:
    """Add those frames of a page that `target` lacks, with their leaves, in one transaction."""
    new = [frame for frame in page if not _holds(target, frame)]
    if not new:
        return
    cursor = source.execute(
        "SELECT * FROM leaves WHERE frame_key BETWEEN ? AND ?", [new[0]["key"], new[-1]["key"]]
    )
    columns, leaves = [name for name, *_ in cursor.description], cursor.fetchall()
    models = _rows(source, "SELECT * FROM models")
    with target:
        for model in models:
            # A salvaged log may hold a model's id without its classes.
            target.execute("DELETE FROM models WHERE id = ? AND classes = '[]'", [model["id"]])
            insert(target, "OR IGNORE INTO models", model)
        # Asked again under the lock, since another merge may have been quicker.
        keys = {
            frame["key"]: insert(target, "INTO frames", frame | {"key": None})
            for frame in new
            if not _holds(target, frame)
        }
        moved = [(keys[key], *rest) for key, *rest in leaves if key in keys]
        marks = ", ".join("?" * len(columns))
        target.executemany(f"INSERT INTO leaves ({_names(columns)}) VALUES ({marks})", moved)
    copied.frames += len(keys)
    copied.leaves += len(moved)


def copy_history(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    """Events, and the true time of boots, which dates records that were merged earlier too."""
    events, boots = _rows(source, "SELECT * FROM events"), _rows(source, "SELECT * FROM boots")
    with target:
        for event in events:
            insert(target, "OR IGNORE INTO events", event)
        for boot in boots:
            insert(target, "OR REPLACE INTO boots", boot)
        for statement in CORRECT_TIMES:
            target.execute(statement)


def _holds(db: sqlite3.Connection, frame: dict[str, Any]) -> bool:
    """This record, or the same picture as another device logged it."""
    query = (
        "SELECT 1 FROM frames WHERE run = :run AND sequence = :sequence UNION ALL SELECT 1"
        " FROM frames WHERE fingerprint = :fingerprint AND frame = :frame AND device != :device"
    )
    return db.execute(query, frame).fetchone() is not None


def _rows(db: sqlite3.Connection, query: str, *values: object) -> list[dict[str, Any]]:
    cursor = db.execute(query, values)
    columns = [name for name, *_ in cursor.description]
    _names(columns)
    return [dict(zip(columns, row, strict=True)) for row in cursor]


def _names(columns: list[str]) -> str:
    """Another file's column names go into statements, so they must be names and no more."""
    if not all(map(str.isidentifier, columns)):
        raise sqlite3.DatabaseError("not a teascout log")
    return ", ".join(columns)
