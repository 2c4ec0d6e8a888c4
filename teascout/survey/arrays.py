"""A period of a log, as arrays: millions of leaves are too many for objects."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache, cached_property, lru_cache
from itertools import chain, count
from typing import NamedTuple, get_args

import numpy as np

from teascout.core.errors import LogError
from teascout.core.progress import track
from teascout.core.results import DAMAGED, HEALTHY, Doubt
from teascout.log.labels import Labels
from teascout.log.models import LoggedModel
from teascout.log.schema import ANY_REAL_FRAME, CORRECTED, LON_LAT, NOT_A_LEAF, SECTION, logged_flaw
from teascout.survey.filters import Period
from teascout.survey.reading import local_time

DEFAULT_DAYS, MAX_DAYS = 84, 735
DAY_S = 86_400

_FRAME = np.dtype(
    [
        *(("key", int), ("time_s", float), ("count", int), ("size_wh", "f4", 2)),
        *(("lon_lat", float, 2), ("kind", int)),
    ]
)
_LEAF = np.dtype(
    [
        *(("frame", int), ("number", "i4"), ("answer", "i2"), ("track", np.int64)),
        *(("area", "f4"), ("x", "f4"), ("y", "f4")),
    ]
)


class NoRecords(LogError):
    """The period is empty."""


class Kind(NamedTuple):
    """What many frames have in common."""

    device: str
    camera: str
    section: str | None  # as a person stated it
    model: str
    clock_trusted: bool
    height_source: str | None
    aloft: bool
    has_look: bool
    flaw: str | None  # why they were not assessed


class Origin(NamedTuple):
    """Where frames have come from, in the whole log."""

    device: str
    camera: str
    section: str | None
    placed: bool
    last_s: float  # the time of the one logged last
    misdated: int  # those outside the period whose clock was untrusted, or ran ahead


@dataclass(frozen=True, eq=False)
class Logged:
    frames: np.ndarray  # of _FRAME, in order of key; lon_lat is NaN without GPS
    day: np.ndarray  # the ordinal of each frame's local date
    leaves: np.ndarray  # of _LEAF, in order of `frame`, an index; track is 0 for a photo's
    verdict: np.ndarray  # of each leaf: its correction, else the model's `answer`
    reviewed: np.ndarray
    kinds: list[Kind]
    verdicts: list[str]  # the classes, the kinds of doubt, and what only people have said
    labels: Labels
    models: dict[str, LoggedModel]  # those of this period
    simulated: bool
    origins: list[Origin]  # in the order in which they last logged

    @cached_property
    def dates(self) -> tuple[date, date]:
        """Of the first record and the last."""
        return date.fromordinal(self.day.min()), date.fromordinal(self.day.max())

    @cached_property
    def diseases(self) -> list[str]:
        healthy = (model.healthy for model in self.models.values())
        others = {DAMAGED, NOT_A_LEAF, self.labels.spelt(HEALTHY), *get_args(Doubt), *healthy}
        return [name for name in self.verdicts if name not in others]

    @property
    def flags(self) -> list[str]:
        """Every verdict that says something is wrong with a leaf."""
        return self.diseases + [DAMAGED] * (DAMAGED in self.verdicts)

    def among(self, names: list[str]) -> np.ndarray:
        """Whether each leaf's verdict is one of these."""
        return np.isin(self.verdicts, names)[self.verdict]


def load(db: sqlite3.Connection, period: Period, now_s: float) -> Logged:
    # One device whose clock has run ahead must not push every other survey out of the period.
    ahead_s = now_s + DAY_S
    last_s = _newest(db, period.since_s, period.until_s if period.until_s < np.inf else ahead_s)
    length = DEFAULT_DAYS if period.since_s == -np.inf else MAX_DAYS
    days = [local_time(last_s).date() - timedelta(days=back) for back in range(length)][::-1]
    midnights_s = [datetime(day.year, day.month, day.day).timestamp() for day in days]
    first_s, labels = max(period.since_s, midnights_s[0]), Labels(db)
    frames, kinds = _frames(db, first_s, last_s)
    used = {kind.model for kind in kinds}
    models = {id_: model for id_, model in labels.models.items() if id_ in used}
    numbers: dict[str, int] = defaultdict(count().__next__)
    for name in chain(*(model.classes for model in models.values()), get_args(Doubt)):
        numbers[name]
    number = cache(lambda name: numbers[labels.spelt(name)])
    leaves = _leaves(db, frames["key"], number)
    # A salvaged log may have lost a model's classes; its diagnoses must still count.
    named, healthy = (
        [name for name in numbers if name not in get_args(Doubt)],
        labels.spelt(HEALTHY),
    )
    models |= {id_: LoggedModel(id_, named, healthy) for id_, m in models.items() if not m.classes}
    verdict, reviewed = leaves["answer"].copy(), np.zeros(len(leaves), bool)
    for index, name in _corrections(db, frames["key"], leaves):
        verdict[index], reviewed[index] = number(name), True
    return Logged(
        frames,
        days[0].toordinal() + np.searchsorted(midnights_s, frames["time_s"], "right") - 1,
        leaves,
        verdict,
        reviewed,
        kinds,
        list(numbers),
        labels,
        models,
        not db.execute(ANY_REAL_FRAME).fetchone(),
        _origins(db, first_s, last_s, ahead_s),
    )


def look_of_frame(db: sqlite3.Connection, key: int) -> bytes | None:
    return db.execute("SELECT look FROM frames WHERE key = ?", [key]).fetchone()[0]


def crop_of_leaf(db: sqlite3.Connection, key: int, number: int) -> str | None:
    query = "SELECT crop FROM leaves WHERE frame_key = ? AND number = ?"
    return db.execute(query, [key, number]).fetchone()[0]


def votes_of_leaf(db: sqlite3.Connection, key: int, number: int) -> dict[str, float]:
    query = "SELECT votes FROM leaves WHERE frame_key = ? AND number = ?"
    return json.loads(db.execute(query, [key, number]).fetchone()[0])


def _newest(db: sqlite3.Connection, since_s: float, until_s: float) -> float:
    query = "SELECT time_s FROM frames WHERE time_s >= ? AND time_s < ? ORDER BY 1 DESC LIMIT 1"
    if not (newest := db.execute(query, [since_s, until_s]).fetchone()):
        raise NoRecords("the log has no records in this period; `teascout log` shows their dates")
    return newest[0]


def _origins(db: sqlite3.Connection, first_s: float, last_s: float, ahead_s: float) -> list[Origin]:
    # Beside max(), SQLite takes the other columns from the row that holds the maximum.
    rows = db.execute(
        f"SELECT device, camera, {SECTION}, latitude NOT NULL, time_s,"
        " sum(time_s NOT BETWEEN ? AND ? AND (NOT clock_trusted OR time_s > ?)), max(key)"
        " FROM frames f GROUP BY 1, 2, 3, 4 ORDER BY 7",
        [first_s, last_s, ahead_s],
    )
    return [Origin(*row[:-1]) for row in rows]


def _frames(db: sqlite3.Connection, first_s: float, last_s: float) -> tuple[np.ndarray, list[Kind]]:
    rows = db.execute(
        f"SELECT key, time_s, count, width, height, {LON_LAT}, device, camera, {SECTION}, model,"
        " clock_trusted, height_source, height_m NOT NULL, look NOT NULL, reason"
        " FROM frames f WHERE +time_s BETWEEN ? AND ? ORDER BY key",
        [first_s, last_s],
    )
    kinds: dict[tuple, int] = defaultdict(count().__next__)
    kind_of = lru_cache(lambda fields: kinds[(*fields[:-1], logged_flaw(fields[-1]))])
    frames = np.fromiter(((r[0], r[1], r[2], r[3:5], r[5:7], kind_of(r[7:])) for r in rows), _FRAME)
    return frames, [Kind(*kind) for kind in kinds]


def _leaves(db: sqlite3.Connection, keys: np.ndarray, number: Callable[[str], int]) -> np.ndarray:
    rows = db.execute(
        "SELECT frame_key, number, coalesce(reason, label), track,"
        " (x2 - x1) * (y2 - y1), (x1 + x2) / 2, (y1 + y2) / 2"
        " FROM leaves WHERE frame_key BETWEEN ? AND ? ORDER BY frame_key, number",
        [int(keys[0]), int(keys[-1])],
    )
    pages = track(iter(lambda: rows.fetchmany(10_000), []), "reading the log")
    leaves = np.fromiter(
        (
            (key, nth, number(name), hash(tracked) if tracked else 0, area, x, y)
            for key, nth, name, tracked, area, x, y in chain.from_iterable(pages)
        ),
        _LEAF,
    )
    index = np.searchsorted(keys, leaves["frame"])
    wanted = keys[index] == leaves["frame"]
    leaves["frame"] = index
    return leaves[wanted]


def _corrections(
    db: sqlite3.Connection, keys: np.ndarray, leaves: np.ndarray
) -> Iterator[tuple[int, str]]:
    """The index of each leaf that has a correction, and the label that holds."""
    places = keys[leaves["frame"]] << 20 | leaves["number"]
    query = f"SELECT frame_key << 20 | number, label FROM corrections l WHERE label = {CORRECTED}"
    for place, label in db.execute(query):
        index = int(places.searchsorted(place))
        if index < len(places) and places[index] == place:
            yield index, label
