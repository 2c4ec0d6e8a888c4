"""Some weeks of a log, as arrays: millions of leaves are too many for objects."""

import json
import sqlite3
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import chain, count
from typing import NamedTuple, get_args

import numpy as np

from teascout.core.errors import LogError
from teascout.core.progress import track
from teascout.core.results import HEALTHY, Doubt
from teascout.survey.reading import ALL_TIME, Period, local_time
from teascout.survey.schema import CORRECTED, LON_LAT, NOT_A_LEAF

DEFAULT_WEEKS, MAX_WEEKS = 12, 105
SIMULATED = "sim:"  # how the source of a simulated frame starts

_DAY_S = 86_400
_IS_SIMULATED = f"(substr(source, 1, {len(SIMULATED)}) = '{SIMULATED}')"
_FRAME = np.dtype(
    [("key", int), ("time_s", float), ("count", int), ("lon_lat", float, 2), ("kind", int)]
)
_LEAF = np.dtype([("frame", int), ("verdict", np.int16), ("track", np.int64), ("reviewed", bool)])


class Kind(NamedTuple):
    """What many frames have in common."""

    device: str
    camera: str
    model: str
    flaw: str | None  # why they were not assessed
    clock_trusted: bool
    height_source: str | None


@dataclass(frozen=True)
class Model:
    id: str
    classes: tuple[str, ...]
    healthy: str | None
    false_alarm_rate: float | None

    @property
    def diseases(self) -> list[str]:
        return [name for name in self.classes if name != self.healthy]


@dataclass(frozen=True, eq=False)
class Sightings:
    days: list[date]  # whole weeks, the last of which ends with the newest record
    frames: np.ndarray  # of _FRAME, in order of key; lon_lat is NaN without GPS
    day: np.ndarray  # each frame's index into `days`
    leaves: np.ndarray  # of _LEAF; frame is an index into `frames`, and track 0 for a photo's
    kinds: list[Kind]
    verdicts: list[str]  # the classes, the kinds of doubt, and diseases that only people named
    models: dict[str, Model]
    simulated: bool
    left_out: int  # frame records of other weeks, or simulated ones in a real log
    strays: dict[str, date]  # the devices whose last record is of another week, and its day

    @property
    def diseases(self) -> list[str]:
        others = {*get_args(Doubt), *(model.healthy for model in self.models.values())}
        known = (name for model in self.models.values() for name in model.diseases)
        return list(dict.fromkeys([*known, *(v for v in self.verdicts if v not in others)]))


def load(db: sqlite3.Connection, period: Period) -> Sightings:
    simulated, last_s = _newest(db, period)
    last = local_time(last_s).date()
    weeks = DEFAULT_WEEKS if period.since_s == -np.inf else MAX_WEEKS
    days = [last - timedelta(days=back) for back in range(7 * weeks)][::-1]
    midnights_s = [datetime(day.year, day.month, day.day).timestamp() for day in days]
    frames, kinds = _frames(db, max(period.since_s, midnights_s[0]), last_s, simulated)
    day = np.searchsorted(midnights_s, frames["time_s"], "right") - 1
    empty = day.min() // 7 * 7
    used = {kind.model for kind in kinds}
    models = {
        id_: Model(id_, tuple(json.loads(classes)), healthy, rate)
        for id_, classes, healthy, rate in db.execute(
            "SELECT id, classes, healthy, false_alarm_rate FROM models"
        )
        if id_ in used
    }
    leaves, verdicts = _leaves(db, frames["key"], [n for m in models.values() for n in m.classes])
    # A salvaged log may have lost a model's classes; its diagnoses must still count.
    labels = tuple(name for name in verdicts if name not in get_args(Doubt))
    models |= {id_: Model(id_, labels, HEALTHY, None) for id_, m in models.items() if not m.classes}
    (total,) = db.execute("SELECT count(*) FROM frames").fetchone()
    left_out = total - len(frames)
    strays = _strays(db, midnights_s[0], last_s) if left_out and period == ALL_TIME else {}
    return Sightings(
        days[empty:],
        frames,
        day - empty,
        leaves,
        kinds,
        verdicts,
        models,
        simulated,
        left_out,
        strays,
    )


def _strays(db: sqlite3.Connection, first_s: float, last_s: float) -> dict[str, date]:
    """A wrong clock would otherwise hide a whole survey without a word."""
    # Beside max(), SQLite takes the other columns from the row that holds the maximum.
    rows = db.execute(
        f"SELECT device, time_s, max(key) FROM frames WHERE NOT {_IS_SIMULATED} GROUP BY device"
    )
    return {name: local_time(at).date() for name, at, _ in rows if not first_s <= at <= last_s}


def _newest(db: sqlite3.Connection, period: Period) -> tuple[bool, float]:
    """Whether the report is of simulated frames, as it is only if no others exist; and its end."""
    # One device whose clock has run ahead must not turn the whole estate to "not surveyed".
    until_s = period.until_s if period.until_s < np.inf else time.time() + _DAY_S
    query = (
        f"SELECT time_s FROM frames WHERE time_s >= ? AND time_s < ? AND {_IS_SIMULATED} = ?"
        " ORDER BY time_s DESC LIMIT 1"
    )
    simulated = not db.execute(f"SELECT 1 FROM frames WHERE NOT {_IS_SIMULATED}").fetchone()
    newest = db.execute(query, [period.since_s, until_s, simulated]).fetchone()
    if not newest:
        raise LogError("the log has no records in this period; `teascout log` shows their dates")
    return simulated, newest[0]


def _frames(
    db: sqlite3.Connection, first_s: float, last_s: float, simulated: bool
) -> tuple[np.ndarray, list[Kind]]:
    rows = db.execute(
        f"SELECT key, time_s, count, {LON_LAT}, device, camera, model,"
        " substr(reason, 1, instr(reason || ':', ':') - 1), clock_trusted, height_source"
        f" FROM frames WHERE +time_s BETWEEN ? AND ? AND {_IS_SIMULATED} = ? ORDER BY key",
        [first_s, last_s, simulated],
    )
    kinds: dict[tuple, int] = defaultdict(count().__next__)
    frames = np.fromiter(((r[0], r[1], r[2], r[3:5], kinds[r[5:]]) for r in rows), _FRAME)
    return frames, [Kind(*kind) for kind in kinds]


def _leaves(
    db: sqlite3.Connection, keys: np.ndarray, classes: list[str]
) -> tuple[np.ndarray, list[str]]:
    verdicts: dict[str, int] = defaultdict(count().__next__)
    for name in (*classes, *get_args(Doubt)):
        verdicts[name]
    rows = db.execute(
        f"SELECT frame_key, coalesce(reason, label), track, {CORRECTED} FROM leaves l"
        " WHERE frame_key BETWEEN ? AND ?",
        [int(keys[0]), int(keys[-1])],
    )
    pages = track(iter(lambda: rows.fetchmany(10_000), []), "reading the log")
    leaves = np.fromiter(
        (
            (key, verdicts[corrected or name], hash(tracked) if tracked else 0, bool(corrected))
            for key, name, tracked, corrected in chain.from_iterable(pages)
            if corrected != NOT_A_LEAF
        ),
        _LEAF,
    )
    index = np.searchsorted(keys, leaves["frame"])
    wanted = keys[index] == leaves["frame"]
    leaves["frame"] = index
    return leaves[wanted], list(verdicts)
