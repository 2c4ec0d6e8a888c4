"""Which unit wrote which records of a log. A run is one start of teascout, to its end."""

import json
import sqlite3
from collections import defaultdict
from dataclasses import dataclass, field
from operator import itemgetter

from teascout.log.database import named_rows
from teascout.log.schema import ANY_REAL_FRAME, IS_REAL, Fields

CAMERA_FAULTS = ("lost", "stalled", "frozen", "stuck")  # its states, and the kinds of their events
STATUS_EVERY_S = 3600.0  # a running daemon logs its status at least so often

# State is never merged, so these are the runs that wrote to this very data directory.
_OWN_RUNS = "SELECT substr(name, 5) FROM state WHERE name GLOB 'run *'"
_BY_SEQUENCE = itemgetter("sequence")


@dataclass
class UnitRun:
    events: list[Fields] = field(default_factory=list)  # the last of each kind and camera, in order
    cameras: list[Fields] = field(default_factory=list)  # the last frame of each, with its totals
    is_own: bool = False

    @property
    def last(self) -> Fields:
        """Its last record, which has its device and its clock."""
        return max(self.events + self.cameras, key=_BY_SEQUENCE)

    @property
    def heard_s(self) -> float:
        """A file is dated by its camera, which says little of when the unit was at work."""
        heard = [row["heard_s"] for row in self.events + self.cameras if row["heard_s"] is not None]
        return max(heard or [row["last_s"] for row in self.cameras])

    @property
    def is_live(self) -> bool:
        """Whether it watched cameras or folders. Releases up to 0.4 did not say."""
        if "live" in (facts := self.facts("start")):
            return bool(facts["live"])
        return any(c["live"] for c in self.cameras) or bool(self.event(*CAMERA_FAULTS))

    def event(self, *kinds: str) -> Fields | None:
        return next((event for event in reversed(self.events) if event["kind"] in kinds), None)

    def facts(self, *kinds: str) -> Fields:
        return event["facts"] if (event := self.event(*kinds)) else {}


@dataclass
class Unit:
    name: str  # the device's id, if it never had one
    device: str
    runs: dict[str, UnitRun]  # by id, the latest last
    packings: list[Fields]  # an event for each archive that it made


def units_in(db: sqlite3.Connection) -> list[Unit]:
    """A device is one unit, unless it keeps several data directories under different names."""
    by_device: dict[str, dict[str, UnitRun]] = defaultdict(dict)
    for id_, run in _runs(db).items():
        by_device[run.last["device"]][id_] = run
    return [unit for device, runs in by_device.items() for unit in _units_of(device, runs)]


def hide_merged(db: sqlite3.Connection) -> None:
    """From now on, `frames` shows only what was logged in this data directory."""
    real = f"AND {IS_REAL}" if db.execute(ANY_REAL_FRAME).fetchone() else ""
    db.execute("DROP VIEW IF EXISTS temp.frames")
    db.execute(
        f"CREATE TEMP VIEW frames AS SELECT * FROM main.frames WHERE run IN ({_OWN_RUNS}) {real}"
    )


def facts_of(event: Fields) -> Fields:
    """None, of an event from an earlier release or one that damage has garbled."""
    try:
        facts = json.loads(event.get("facts") or "{}")
    except ValueError:
        return {}
    return facts if isinstance(facts, dict) else {}


def _runs(db: sqlite3.Connection) -> dict[str, UnitRun]:
    runs: dict[str, UnitRun] = defaultdict(UnitRun)
    # Beside max(), SQLite takes the other columns from the row that holds the maximum.
    query = (
        "SELECT *, max(sequence) AS last, count(*) AS times, time_s AS heard_s FROM events"
        " GROUP BY run, kind, camera ORDER BY sequence"
    )
    for event in named_rows(db, query):
        runs[event["run"]].events.append(event | {"facts": facts_of(event)})
    query = (
        "SELECT run, sequence, device, boot, f.uptime_s, clock_trusted, camera, model, backend,"
        " reason, t.*, f.uptime_s + b.epoch_s AS heard_s FROM ("
        "  SELECT max(key) AS key, min(time_s) AS first_s, max(time_s) AS last_s,"
        "  max(CASE WHEN reason IS NULL THEN time_s END) AS assessed_s, sum(count) AS frames,"
        "  total(leaf_count) AS leaves, max(fingerprint IS NULL) AS live"
        "  FROM frames GROUP BY run, camera"
        " ) t JOIN frames f USING (key) LEFT JOIN boots b USING (device, boot) ORDER BY sequence"
    )
    for camera in named_rows(db, query):
        if camera["live"]:
            camera["heard_s"] = camera["last_s"]
        else:  # the unit's clock, and not the file's
            camera["clock_trusted"] = camera["heard_s"] is not None
        runs[camera["run"]].cameras.append(camera)
    for (own,) in db.execute(_OWN_RUNS):
        if own in runs:
            runs[own].is_own = True
    return runs


def _units_of(device: str, runs: dict[str, UnitRun]) -> list[Unit]:
    packings = [event for run in runs.values() if (event := run.event("packed"))]
    runs = _in_order({id_: run for id_, run in runs.items() if not run.event("packed")})
    namings = {id_: run.facts("start", "name") for id_, run in runs.items()}
    families: list[set[str]] = []  # each, the names that one unit has had
    for facts in namings.values():
        if names := {facts[key] for key in ("unit", "was") if facts.get(key)}:
            names.update(*(family for family in families if family & names))
            families = [family for family in families if not family & names] + [names]
    unnamed = [f for f in families if any(name.endswith(f"-{device[:4]}") for name in f)]
    families = families or [{device}]
    units = []
    for family in families:
        takes_rest = family is (unnamed or families)[0]  # scans, and runs of earlier releases
        names_by_run = {id_: facts.get("unit") for id_, facts in namings.items()}
        own = {
            id_: runs[id_]
            for id_, name in names_by_run.items()
            if name in family or (takes_rest and not name)
        }
        name = next(filter(None, map(names_by_run.get, reversed(own))), device)
        as_packed = family | ({None} if family in unnamed or name == device else set())
        packed = [event for event in packings if event["facts"].get("unit") in as_packed]
        units += [Unit(name, device, own, packed)] if own else []
    return units


def _in_order(runs: dict[str, UnitRun]) -> dict[str, UnitRun]:
    """By the clock where it was trusted. A run without one goes after the run that it followed.

    The counter alone would not do, since it falls back with a log that is restored or removed.
    """
    time_s, keys = float("-inf"), {}
    for id_, run in sorted(runs.items(), key=lambda item: item[1].last["sequence"]):
        time_s = run.heard_s if run.last["clock_trusted"] else time_s
        keys[id_] = time_s, run.last["sequence"]
    return {id_: runs[id_] for id_ in sorted(runs, key=keys.__getitem__)}
