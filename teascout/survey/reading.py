"""Reading the log: read-only, in pages, and never in the way of a running daemon."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path

from pydantic_core import from_json

from teascout.core.errors import LogError
from teascout.log.clock import utc
from teascout.log.database import open_log
from teascout.log.schema import ANSWER, BOX, CORRECTED, EVIDENCE, GROUND, SECTION, Fields
from teascout.survey.filters import ALL_TIME as ALL_TIME
from teascout.survey.filters import EVERYTHING, Filter, Selection, listed
from teascout.survey.filters import Period as Period
from teascout.survey.formats import Columns, time_text

_PAGE_FRAMES = 500

_FIELDS: dict[str, tuple[type, str]] = {
    "id": (str, "f.run || '-' || f.sequence || '-' || l.number"),
    "time": (datetime, "f.time_s"),
    "clock_trusted": (bool, "f.clock_trusted"),
    "device": (str, "f.device"),
    "camera": (str, "f.camera"),
    "source": (str, "f.source"),
    "frame": (int, "f.frame"),
    **{name: (kind, f"l.{name}") for name, kind in (dict.fromkeys(BOX, float) | ANSWER).items()},
    "latitude": (float, "f.latitude"),
    "longitude": (float, "f.longitude"),
    "height_m": (float, "f.height_m"),
    "height_source": (str, "f.height_source"),
    **{name: (float, f"l.{name}") for name in GROUND},
    "track": (str, "l.track"),
    "crop": (str, "l.crop"),
    "model": (str, "f.model"),
    "backend": (str, "f.backend"),
    **{name: (str, f"l.{name}") for name in EVIDENCE},
    "corrected": (str, CORRECTED),
    "section": (str, SECTION),
}
LEAF_COLUMNS: Columns = {name: kind for name, (kind, _) in _FIELDS.items()}


class NoSuchLeaf(LogError):
    """No leaf of this log has that id."""


def leaf_rows(
    db: sqlite3.Connection, chosen: Filter = EVERYTHING, columns: Sequence[str] = tuple(_FIELDS)
) -> Iterator[Fields]:
    """Flat rows of `LEAF_COLUMNS`, in the order of logging, which no clock can upset."""
    selection = Selection(db, chosen)
    db.execute("DROP TABLE IF EXISTS temp.chosen")
    db.execute(
        "CREATE TEMP TABLE chosen AS SELECT key FROM frames"
        f" WHERE time_s >= :since_s AND time_s < :until_s AND {selection.frames} ORDER BY key",
        selection.values | vars(chosen.period),
    )
    (count,) = db.execute("SELECT coalesce(max(rowid), 0) FROM chosen").fetchone()
    pages = (_page(db, start, selection, columns) for start in range(0, count, _PAGE_FRAMES))
    return chain.from_iterable(pages)


def _page(
    db: sqlite3.Connection, start: int, selection: Selection, columns: Sequence[str]
) -> Iterator[Fields]:
    """Fetched whole, since a reader stalled in a pager must not pin the writer's journal."""
    page = db.execute("SELECT key FROM chosen WHERE rowid > ? LIMIT ?", [start, _PAGE_FRAMES])
    keys = listed(selection.in_section([key for (key,) in page]))
    of_leaf = [name for name in columns if "l." in _FIELDS[name][1]]
    leaves = db.execute(
        f"SELECT {', '.join(_FIELDS[name][1] for name in of_leaf)}, f.key FROM frames f"
        f" CROSS JOIN leaves l ON l.frame_key = f.key WHERE f.key IN ({keys})"
        f" AND {selection.leaves}",
        selection.values,
    ).fetchall()
    # A frame's fields are read once, not once a leaf; NULL holds the place of the leaf's.
    fields = ", ".join("NULL" if name in of_leaf else _FIELDS[name][1] for name in columns)
    query = f"SELECT {fields}, f.key FROM frames f WHERE f.key IN ({keys})"
    frames = {row[-1]: row for row in db.execute(query)}
    for key, its_leaves in groupby(leaves, itemgetter(-1)):
        frame = _row(columns, frames[key])
        for leaf in its_leaves:
            row = frame.copy()
            row.update(zip(of_leaf, leaf, strict=False))
            yield row


def _row(columns: Iterable[str], values: tuple) -> Fields:
    row = dict(zip(columns, values, strict=False))
    row["time"], row["clock_trusted"] = local_time(row["time"]), bool(row["clock_trusted"])
    return row


def leaf_place(db: sqlite3.Connection, leaf_id: str) -> tuple[int, int]:
    """The frame key and number of the leaf with this id."""
    query = (
        "SELECT key, number FROM frames JOIN leaves ON frame_key = key"
        " WHERE run = ? AND sequence = ? AND number = ?"
    )
    parts = re.fullmatch(r"([\w-]+)-(\d+)-(\d+)", leaf_id)
    if not (place := parts and db.execute(query, parts.groups()).fetchone()):
        raise NoSuchLeaf(f"this log has no leaf {leaf_id!r}")
    return place


def leaf_record(db: sqlite3.Connection, place: Sequence[int]) -> Fields:
    """One leaf as `log --format jsonl` has it, and the size of its frame."""
    fields = {name: sql for name, (_, sql) in _FIELDS.items()}
    fields |= {"width": "f.width", "height": "f.height"}
    query = (
        f"SELECT {', '.join(fields.values())} FROM frames f"
        " JOIN leaves l ON l.frame_key = f.key WHERE f.key = ? AND l.number = ?"
    )
    return as_record(_row(fields, db.execute(query, place).fetchone()))


def leaf_records(
    data_dir: str | Path, period: Period = ALL_TIME, labels: Sequence[str] = ()
) -> Iterator[Fields]:
    """Each leaf as `log --format jsonl` has it."""
    with open_log(data_dir) as db:
        yield from map(as_record, leaf_rows(db, Filter(period, labels)))


def as_record(row: Fields) -> Fields:
    """A flat row in the shape of `scan`'s record: a `box`, and no field that is unknown."""
    record = {name: value for name, value in row.items() if value is not None}
    record["box"] = [record.pop(side) for side in BOX]
    record["time"] = time_text(row["time"])
    return record | {name: from_json(row[name]) for name in EVIDENCE}


def local_time(time_s: float) -> datetime:
    return utc(time_s).astimezone()
