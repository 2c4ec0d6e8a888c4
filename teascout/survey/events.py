"""What `teascout events` writes."""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from teascout.core.errors import LogError
from teascout.core.text import folded
from teascout.log.database import named_rows, open_log
from teascout.log.schema import Fields
from teascout.survey.filters import ALL_TIME, Period
from teascout.survey.formats import time_text, wall_clock, write_jsonl, write_table
from teascout.survey.reading import local_time
from teascout.survey.units import facts_of, units_in

_WIDTHS = {"time": 20, "unit": 16, "camera": 12, "kind": 10, "message": 0}
_PAGE = 2_000


def event_records(
    data_dir: Path, period: Period = ALL_TIME, units: Sequence[str] = (), kinds: Sequence[str] = ()
) -> Iterator[Fields]:
    """Unit by unit, in the order of logging. The hourly `status` comes only if it is asked for."""
    with open_log(data_dir, whole=True) as db:
        known = sorted(units_in(db), key=lambda unit: unit.name)
        _require(units, [name for unit in known for name in (unit.name, unit.device)])
        names, wanted = set(map(folded, units)), set(map(folded, kinds))
        for unit in known:
            if names and not names & {folded(unit.name), unit.device}:
                continue
            packings = sorted(unit.packings, key=lambda event: event["time_s"])
            for run in [*unit.runs, *(event["run"] for event in packings)]:
                for event in _of_run(db, run, period):
                    if event["kind"] in wanted if wanted else event["kind"] != "status":
                        yield _record(event, unit.name)


def write_events(records: Iterator[Fields], as_json: bool, out: TextIO) -> None:
    if as_json:
        write_jsonl((record | {"time": time_text(record["time"])} for record in records), out)
    else:
        write_table(map(_cells, records), _WIDTHS, out)


def _of_run(db: sqlite3.Connection, run: str, period: Period) -> Iterator[Fields]:
    """In pages, since a reader stalled in a pager must not pin the writer's journal."""
    query = (
        "SELECT * FROM events WHERE run = ? AND sequence > ? AND time_s >= ? AND time_s < ?"
        f" ORDER BY sequence LIMIT {_PAGE}"
    )
    after = -1
    while page := named_rows(db, query, run, after, period.since_s, period.until_s):
        after = page[-1]["sequence"]
        yield from page


def _require(asked: Sequence[str], known: Collection[str]) -> None:
    """A misspelt name would read as a unit to which nothing has happened."""
    for name in asked:
        if folded(name) not in map(folded, known):
            choices = ", ".join(dict.fromkeys(known)) or "none"
            raise LogError(f"this log has no unit {name!r}; it has {choices}")


def _record(event: Fields, unit: str) -> Fields:
    return {
        "time": local_time(event["time_s"]),
        "clock_trusted": bool(event["clock_trusted"]),
        "unit": unit,
        **{name: event[name] for name in ("device", "camera", "kind", "message")},
        "facts": facts_of(event),
    }


def _cells(record: Fields) -> list[str]:
    time = wall_clock(record["time"]) + ("" if record["clock_trusted"] else "?")
    return [time, *(record[name] for name in list(_WIDTHS)[1:])]
