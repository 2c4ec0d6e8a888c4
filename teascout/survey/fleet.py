"""How each unit of a log was doing when it was last heard from."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel

from teascout.log.clock import now_s
from teascout.log.database import open_log
from teascout.log.identity import device_id
from teascout.log.lock import is_being_written
from teascout.log.schema import LOSSES, Fields
from teascout.survey.reading import local_time
from teascout.survey.section_names import natural_order
from teascout.survey.units import CAMERA_FAULTS, STATUS_EVERY_S, Unit, UnitRun, units_in

_HOUR_S, _DAY_S = 3600, 86_400
_SILENT_S = 36 * _HOUR_S
_NO_PICTURE_S = 26 * _HOUR_S  # the longest schedule is a burst a day
_RECENT_S = 7 * _DAY_S

UnitState = Literal["dead", "stopped", "silent", "fault", "working", "files"]  # the worst first


class CameraHealth(BaseModel):
    """Counts are of the whole log."""

    name: str
    fault: str | None
    last_picture: datetime | None
    frames: int
    leaves: int

    @property
    def summary(self) -> str:
        if not self.last_picture:
            return "no picture in this log"
        counts = f"{self.frames:,} frames, {self.leaves:,} leaves"
        return f"last picture {self.last_picture:%Y-%m-%d %H:%M}; {counts}"


class UnitHealth(BaseModel):
    name: str
    device: str
    state: UnitState
    last_heard: datetime
    hours_since: float
    last_archive: datetime | None
    faults: list[str]
    notes: list[str]
    model: str | None
    backend: str | None
    version: str | None
    clock_trusted: bool
    free_bytes: int | None
    cameras: list[CameraHealth]

    @property
    def needs_care(self) -> bool:
        return self.state not in ("working", "files")

    @property
    def ago(self) -> str:
        return _span(self.hours_since * _HOUR_S) + " ago" if self.hours_since > -1 else "ahead"

    @property
    def details(self) -> list[str]:
        disk = "unknown" if self.free_bytes is None else f"{self.free_bytes / 1e9:.1f} GB free"
        return [
            f"Model: {self.model} on {self.backend}" if self.model else "Model: unknown",
            f"Clock: {'trusted' if self.clock_trusted else 'not trusted, so dates may be wrong'}",
            f"Disk: {disk}",
        ]


class Fleet(BaseModel):
    time: datetime
    units: list[UnitHealth]  # the worst first

    @property
    def warning(self) -> str | None:
        ailing = [f"{unit.name} ({unit.state})" for unit in self.units if unit.needs_care]
        return f"Units that need attention: {', '.join(ailing)}." if ailing else None


def read_fleet(data_dir: Path) -> Fleet:
    time_s = now_s(data_dir)
    with open_log(data_dir, whole=True) as db:
        units = units_in(db)
    is_running = is_being_written(data_dir)
    here = device_id()  # a copy of another unit's data directory has no daemon
    healths = [_health(u, time_s, is_running if u.device == here else None) for u in units]
    healths.sort(key=lambda unit: (get_args(UnitState).index(unit.state), natural_order(unit.name)))
    return Fleet(time=_time(time_s), units=healths)


def _health(unit: Unit, time_s: float, is_running_here: bool | None) -> UnitHealth:
    runs = list(unit.runs.values())
    live = [run for run in runs if run.is_live]
    run = (live or runs)[-1]
    # A clock that was reset dates the last word before earlier ones.
    heard_s = max([run.heard_s, *(r.heard_s for r in live if r.last["clock_trusted"])])
    status = next(filter(None, (r.facts("status") for r in reversed(live or runs))), {})
    frame = next((r.cameras[-1] for r in reversed(runs) if r.cameras), {})
    cameras = list(_cameras(live or runs, status, run.heard_s))
    recent = [r for r in runs if r is run or heard_s - r.heard_s < _RECENT_S]
    faults = [f"{camera.name} {camera.fault}" for camera in cameras if camera.fault]
    faults += [text for kind, text in status.get("faults", {}).items() if kind != "loss"]
    faults += _told(recent, heard_s, *LOSSES, "rollback")
    if live and heard_s > time_s + _DAY_S:
        faults.append("its clock is ahead of this computer's, so its silence would not show")
    state: UnitState = "fault" if faults else "working" if live else "files"
    if live and (end := _end(unit, run, time_s - heard_s, is_running_here)):
        state, faults = end[0], [end[1], *faults]
    packed_s = max((event["time_s"] for event in unit.packings), default=None)
    return UnitHealth(
        name=unit.name,
        device=unit.device,
        state=state,
        last_heard=_time(heard_s),
        hours_since=round((time_s - heard_s) / _HOUR_S, 2),
        last_archive=packed_s and _time(packed_s),
        faults=faults,
        notes=list(_notes(recent, run, heard_s)),
        model=(status or frame).get("model"),
        backend=(status or frame).get("backend"),
        version=run.facts("start").get("version"),
        clock_trusted=run.last["clock_trusted"],
        free_bytes=status.get("free_bytes"),
        cameras=cameras,
    )


def _end(
    unit: Unit, run: UnitRun, age_s: float, is_running_here: bool | None
) -> tuple[UnitState, str] | None:
    """Why the last run cannot be taken to be going on."""
    if stop := run.event("stop"):
        if stop["message"] != "stopped":
            return "dead", stop["message"]
        return "stopped", "it was stopped or shut down, and is not known to have started again"
    if run.is_own and is_running_here is False:
        return "dead", "the daemon is not running; it was killed, or lost power"
    # A clock that starts again at each boot would date an earlier boot's archive after this run.
    past = {r.last["boot"] for r in unit.runs.values() if r.is_live} - {run.last["boot"]}
    packings = [event for event in unit.packings if event["boot"] not in past]
    after = [(_gap_s(run, event), event["facts"].get("running")) for event in packings]
    gap_s, was_running = max(after, key=lambda each: each[0], default=(-_DAY_S, None))
    patience_s = 3 * STATUS_EVERY_S if run.event("status") else _NO_PICTURE_S
    if gap_s > patience_s or (gap_s >= 0 and was_running is False):
        what = "the daemon hung" if was_running else "the daemon was not running"
        return "dead", f"{what} when its last archive was made, {_span(gap_s)} after its last word"
    if age_s > _SILENT_S:
        then = "; it was working when its last archive was made" if was_running else ""
        return "silent", f"not heard from for {_span(age_s)}{then * (gap_s > -STATUS_EVERY_S)}"
    return None


def _gap_s(run: UnitRun, packing: Fields) -> float:
    """Within one boot, no clock is needed."""
    if packing["boot"] == run.last["boot"]:
        return packing["uptime_s"] - run.last["uptime_s"]
    return packing["time_s"] - run.heard_s


def _cameras(runs: list[UnitRun], status: Fields, heard_s: float) -> Iterator[CameraHealth]:
    """Those of the last run. One that was taken out of the config is no fault."""
    rows: dict[str, list[Fields]] = defaultdict(list)
    troubles: dict[str, Fields] = {}
    names: list[str] = []
    for run in runs:
        changes = [e for e in run.events if e["kind"] in (*CAMERA_FAULTS, "recovered")]
        for row in run.cameras:
            rows[row["camera"]].append(row)
            troubles.pop(row["camera"], None)
        troubles |= {event["camera"]: event for event in changes}
        named = [each["camera"] for each in run.cameras + changes]
        names = (named or names) if run.is_live else names + named
    if runs[-1].is_live and status.get("cameras"):
        names = [camera["name"] for camera in status["cameras"]]
    for name in sorted(set(filter(None, names)), key=natural_order):
        its = rows[name]
        yield CameraHealth(
            name=name,
            fault=_fault(its, troubles.get(name), heard_s),
            last_picture=_time(its[-1]["last_s"]) if its else None,
            frames=sum(row["frames"] for row in its),
            leaves=sum(row["leaves"] for row in its),
        )


def _fault(rows: list[Fields], trouble: Fields | None, heard_s: float) -> str | None:
    if trouble and trouble["kind"] != "recovered":
        cause = trouble["message"].removeprefix(f"{trouble['kind']}: ")
        return f"is {trouble['kind']} since {_date(trouble['time_s'])}: {cause}"
    if not (rows and (last := rows[-1])["live"]):
        return None
    if heard_s - last["last_s"] > _NO_PICTURE_S:
        return f"has given no picture since {_date(last['last_s'])}"
    usable_s = next(filter(None, (row["assessed_s"] for row in reversed(rows))), rows[0]["first_s"])
    if last["reason"] and last["last_s"] - usable_s > _NO_PICTURE_S:
        return f"has given no usable picture since {_date(usable_s)}: {last['reason']}"
    return None


def _told(runs: list[UnitRun], heard_s: float, *kinds: str) -> list[str]:
    """The last event of each kind, if it is recent."""
    last = {e["kind"]: e for run in runs for e in run.events if e["kind"] in kinds}
    recent = [event for event in last.values() if heard_s - event["time_s"] < _RECENT_S]
    return [f"{_date(event['time_s'])}: {event['message']}" for event in recent]


def _notes(recent: list[UnitRun], run: UnitRun, heard_s: float) -> Iterator[str]:
    """What is no fault now, but may be worth a look."""
    ended = [r.event("stop") for r in recent if r.is_live and r is not run]
    if crashes := sum(not stop or stop["message"] != "stopped" for stop in ended):
        yield f"restarts after a crash or power cut, in its last week: {crashes}"
    for event in run.events:
        if event["kind"] == "recovered":
            yield f"dropouts of {event['camera']} since the daemon started: {event['times']}"
    yield from _told(recent, heard_s, "disk", "heat", "suspend", "skipped", "unreadable")


def _time(time_s: float) -> datetime:
    return local_time(round(time_s))


def _date(time_s: float) -> str:
    return f"{local_time(time_s):%Y-%m-%d %H:%M}"


def _span(seconds: float) -> str:
    for size_s, word in ((_DAY_S, "days"), (_HOUR_S, "hours"), (60, "minutes")):
        if seconds >= 2 * size_s:
            return f"{seconds / size_s:.0f} {word}"
    return "a minute or so"
