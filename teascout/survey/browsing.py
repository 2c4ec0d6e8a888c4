"""Looking through the log's leaves, newest first, a page at a time."""

import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from types import MappingProxyType

import numpy as np

from teascout.log.database import open_log
from teascout.log.labels import Labels
from teascout.log.pictures import frame_name, stored
from teascout.log.schema import SECTION, Fields
from teascout.survey.filters import EVERYTHING, Selection, listed
from teascout.survey.filters import Filter as Filter
from teascout.survey.reading import leaf_place, leaf_record
from teascout.survey.sections import OUTSIDE, Outlines, assign, natural_order

MAX_COUNTED = 50_000  # so that a count is quick on a log of any length

_PAGE_FRAMES = 500
_NOTHING: Mapping = MappingProxyType({})


@dataclass(frozen=True)
class Choices:
    """The values that a Filter can name in one log."""

    labels: list[str]  # the models' classes, then those that people have named
    cameras: list[str]
    sections: list[str]


def leaf_page(
    data_dir: str | Path, chosen: Filter = EVERYTHING, after: str | None = None, limit: int = 60
) -> list[Fields]:
    """Records as `log` has them. `after` is the last id of the page before."""
    with open_log(data_dir) as db:
        places = newest(db, chosen, leaf_place(db, after) if after else None)
        return [leaf_record(db, place) for place in islice(places, limit)]


def leaf_count(data_dir: str | Path, chosen: Filter = EVERYTHING) -> int:
    """How many leaves are chosen. The count stops at one past MAX_COUNTED."""
    with open_log(data_dir) as db:
        return sum(1 for _ in islice(newest(db, chosen), MAX_COUNTED + 1))


def choices(
    data_dir: str | Path, outlines: Outlines = _NOTHING, cameras: Mapping[str, str] = _NOTHING
) -> Choices:
    """What this log can be filtered by. `outlines` and `cameras` are as in Filter."""
    with open_log(data_dir) as db:
        labels = Labels(db).known
        query = f"SELECT DISTINCT camera, {SECTION}, latitude NOT NULL FROM frames f"
        seen = db.execute(query).fetchall()
    named = [kind for kind in seen if kind[1] or not (kind[2] and outlines)]
    names, stated = [kind[0] for kind in named], [kind[1] for kind in named]
    nowhere = np.full((len(named), 2), np.nan)
    sections, _ = assign(nowhere, names, np.arange(len(named)), outlines, cameras, stated)
    return Choices(
        labels,
        sorted({kind[0] for kind in seen}, key=natural_order),
        sorted(sections, key=natural_order) + [OUTSIDE] * (len(named) < len(seen)),
    )


def leaf(data_dir: str | Path, leaf_id: str) -> Fields:
    """The record of one leaf. Raises NoSuchLeaf."""
    with open_log(data_dir) as db:
        return leaf_record(db, leaf_place(db, leaf_id))


def neighbours(data_dir: str | Path, leaf_id: str) -> list[Fields]:
    """The records of all the leaves in this leaf's picture, its own among them."""
    with open_log(data_dir) as db:
        query = "SELECT frame_key, number FROM leaves WHERE frame_key = ?"
        places = db.execute(query, leaf_place(db, leaf_id)[:1]).fetchall()
        return [leaf_record(db, place) for place in places]


def crop_path(data_dir: str | Path, leaf_id: str) -> Path | None:
    """The leaf's own picture; None if it was not kept."""
    return stored(data_dir, leaf(data_dir, leaf_id).get("crop"))


def frame_path(data_dir: str | Path, leaf_id: str) -> Path | None:
    """The picture that the leaf is in, perhaps scaled down."""
    run, sequence, _ = leaf(data_dir, leaf_id)["id"].rsplit("-", 2)
    return stored(data_dir, frame_name(run, sequence))


def newest(
    db: sqlite3.Connection,
    chosen: Filter,
    after: tuple[int, int] | None = None,
    condition: str = "1",
    columns: tuple[str, ...] = (),
) -> Iterator[tuple]:
    """Frame key, number and `columns` of each chosen leaf `l` that meets an SQL condition.

    Both may name its frame `f`.
    """
    selection = Selection(db, chosen)
    first_key, last_number = after or (None, None)
    for keys in _frame_pages(db, chosen, selection, first_key):
        leaves = db.execute(
            f"SELECT {', '.join(('l.frame_key', 'l.number', *columns))} FROM frames f"
            f" CROSS JOIN leaves l ON l.frame_key = f.key WHERE f.key IN ({listed(keys)})"
            f" AND {condition} AND {selection.leaves}"
            " AND NOT (l.frame_key IS :key AND l.number <= :number)",
            selection.values | {"key": first_key, "number": last_number},
        ).fetchall()
        rank = {key: index for index, key in enumerate(keys)}
        yield from sorted(leaves, key=lambda row: (rank[row[0]], row[1]))


def _frame_pages(
    db: sqlite3.Connection, chosen: Filter, selection: Selection, first_key: int | None
) -> Iterator[list[int]]:
    """Keys, newest first. Each page is fetched whole, so that no reader pins the journal."""
    # The sign keeps SQLite off the index of times: a few are looked up and sorted sooner.
    time = "+time_s" if selection.by_people else "time_s"
    query = (
        f"SELECT key, time_s FROM frames WHERE {time} BETWEEN :since AND :time_s"
        f" AND ({time} < :time_s OR key <= :key) AND {selection.frames}"
        f" ORDER BY {time} DESC, key DESC LIMIT {_PAGE_FRAMES}"
    )
    start = [(chosen.period.until_s, 0)]
    start += db.execute("SELECT time_s, key FROM frames WHERE key = ?", [first_key])
    time_s, key = min(start)
    values = selection.values | {"since": chosen.period.since_s}
    while frames := db.execute(query, values | {"time_s": time_s, "key": key}).fetchall():
        time_s, key = frames[-1][1], frames[-1][0] - 1
        yield selection.in_section([frame[0] for frame in frames])
