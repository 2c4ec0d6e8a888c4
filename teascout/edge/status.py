"""`status.json`: what the daemon says of itself, and how `teascout status` words it."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from teascout.core.errors import TeascoutError
from teascout.core.text import printable
from teascout.log.clock import boot_id, uptime_s, utc
from teascout.log.schema import LOG_FILE, Fields
from teascout.survey.units import CAMERA_FAULTS

if TYPE_CHECKING:
    from teascout.log.writer import LogWriter

STATUS_FILE = "status.json"
_RUNNING_EVERY_S, _SLEEPING_EVERY_S = 30.0, 600.0  # and at once when a state changes
_LOSS_SHOWN_S = 86_400.0

DaemonState = Literal["starting", "running", "sleeping", "stopped", "silent"]


class CameraStatus(BaseModel):
    """Counts are since the daemon started."""

    name: str
    state: str
    detail: str
    frames: int
    not_assessed: dict[str, int]
    last_reason: str | None
    leaves: int
    dropped: int
    reconnects: int
    position: str

    @property
    def is_faulty(self) -> bool:
        return self.state in CAMERA_FAULTS


class Status(BaseModel):
    state: DaemonState
    device: str
    pid: int
    boot: str
    uptime_s: float
    time_s: float
    clock_trusted: bool
    log_problem: str | None
    frames_lost: int
    keeping_pictures: bool
    unit: str | None = None  # its name
    log_loss: str | None = None  # of the last day
    alerts_waiting: int = 0
    alerts_problem: str | None = None
    outbreaks_problem: str | None = None
    free_bytes: int = 0
    wakes_s: float | None = None
    model: str | None = None
    backend: str | None = None
    notes: tuple[str, ...] = ()
    celsius: float | None = None
    hot: bool = False
    cameras: list[CameraStatus] = []
    problems: list[str] = []  # filled in by `read_status`

    @classmethod
    def of(cls, log: "LogWriter", state: DaemonState, **fields: Any) -> "Status":
        lost_s, loss = log.last_loss or (0, None)
        with suppress(OSError):  # the log tells of a folder that has gone
            fields["free_bytes"] = shutil.disk_usage(log.data_dir).free
        return cls(
            unit=log.name,
            log_loss=loss if log.clock.uptime_s() - lost_s < _LOSS_SHOWN_S else None,
            state=state,
            device=log.device,
            pid=os.getpid(),
            boot=boot_id(),
            uptime_s=uptime_s(),
            time_s=log.clock.now_s(),
            clock_trusted=log.clock.trusted,
            log_problem=log.problem,
            frames_lost=log.lost,
            keeping_pictures=log.crops.has_room,
            **fields,
        )

    def now_s(self) -> float:
        """By the daemon's clock, which may be right where the system's is wrong."""
        return self.time_s + (0 if self.state == "stopped" else uptime_s() - self.uptime_s)

    def faults(self) -> list[str]:
        """What keeps the unit from doing its job, in words."""
        return [text for _, _, text in self.known_faults()]

    def known_faults(self) -> list[tuple[str, str, str]]:
        """The kind of each, its camera if it has one, and its words."""
        silent = f"no word since {_when(self.time_s)}: the daemon hangs, or its disk is unwritable"
        lost = f"{self.frames_lost} frames were lost while the disk failed"
        full = "the disk is nearly full, so no pictures are kept"
        waiting = f"alerts cannot be sent, and {self.alerts_waiting} wait: {self.alerts_problem}"
        blind = f"outbreaks cannot be looked for: {self.outbreaks_problem}"
        found = [
            ("daemon", "the daemon is not running", self.state == "stopped"),
            ("daemon", silent, self.state == "silent"),
            ("log", str(self.log_problem), self.log_problem),
            ("loss", str(self.log_loss), self.log_loss),
            ("frames", lost, self.frames_lost),
            ("disk", full, not self.keeping_pictures),
            ("alerts", waiting, self.alerts_problem),
            ("outbreaks", blind, self.outbreaks_problem),
        ]
        faulty = [camera for camera in self.cameras if camera.is_faulty]
        return [(kind, "", text) for kind, text, present in found if present] + [
            ("camera", c.name, f"{c.name} is {c.state}: {c.detail}") for c in faulty
        ]

    def facts(self) -> Fields:
        """What the office needs of it."""
        counts = {"name", "state", "frames", "not_assessed", "leaves", "reconnects"}
        return self.model_dump(include={"model", "backend", "free_bytes", "celsius"}) | {
            "faults": {kind: text for kind, camera, text in self.known_faults() if not camera},
            "cameras": [camera.model_dump(include=counts) for camera in self.cameras],
        }

    def headline(self) -> str:
        state = f"sleeping until {_when(self.wakes_s)}" if self.wakes_s else self.state
        return "; ".join([state, *self.faults()])

    def in_words(self) -> str:
        until = f" until {_when(self.wakes_s)}" if self.wakes_s else ""
        name = f"Unit {self.unit} (device {self.device})" if self.unit else f"Device {self.device}"
        lines = [f"{name}: {self.state}{until}"]
        lines += [f"PROBLEM: {problem}" for problem in self.problems]
        if self.model:
            lines += [f"Model: {self.model} on {self.backend}", *(f"  {n}" for n in self.notes)]
        for c in self.cameras:
            lines += [
                f"Camera {c.name}: {c.state}; position: {c.position}",
                f"  {c.frames} frames, {c.leaves} leaves logged, {c.dropped} frames dropped, "
                f"{c.reconnects} reconnects",
                *(f"  {count} frames not assessed: {why}" for why, count in c.not_assessed.items()),
            ]
        trust = "trusted" if self.clock_trusted else "not trusted; records are flagged"
        lines += [f"Clock: {trust}", f"Disk: {self.free_bytes / 1e9:.1f} GB free"]
        if self.celsius is not None:
            lines.append(f"Temperature: {self.celsius:.0f} °C" + ", slowed down" * self.hot)
        return "\n".join(map(printable, lines))


class StatusFile:
    """Written seldom and never synced, to spare the card."""

    def __init__(self, data_dir: Path) -> None:
        self._path = data_dir / STATUS_FILE
        self._gist: object = None
        self._due_s = self._epoch_s = 0.0

    def write(self, status: Status) -> bool:
        """Whether it was time to."""
        cameras = [(camera.state, camera.frames > 0) for camera in status.cameras]
        gist = (
            status.state,
            status.faults(),
            status.model,
            status.clock_trusted,
            status.hot,
            cameras,
        )
        clock_moved = abs(status.time_s - status.uptime_s - self._epoch_s) > 1
        is_current = gist == self._gist and not clock_moved and self._path.exists()
        if is_current and time.monotonic() < self._due_s:
            return False
        self._epoch_s = status.time_s - status.uptime_s
        self._gist, self._due_s = gist, time.monotonic() + _period_s(status)
        content, partial = status.model_dump_json().encode(), self._path.with_suffix(".part")
        try:
            partial.write_bytes(content)
            partial.replace(self._path)
        except OSError:
            # A full disk has no room for a second file, but the first still owns its block.
            with suppress(OSError), self._path.open("r+b") as file:
                file.write(content)
                file.truncate()
        return True


def read_status(data_dir: Path) -> Status:
    try:
        status = Status.model_validate_json((data_dir / STATUS_FILE).read_bytes())
    except (FileNotFoundError, ValueError):
        raise TeascoutError(
            f"no daemon has reported in {data_dir}; start `teascout run`, or give its --data-dir"
        ) from None
    overdue = uptime_s() - status.uptime_s > 3 * _period_s(status)
    if not _is_alive(status):
        status.state = "stopped"
    elif status.state in ("running", "sleeping") and overdue:
        status.state = "silent"
    if status.state == "stopped":
        status.cameras, status.wakes_s = [], None
    if not (data_dir / LOG_FILE).is_file():
        status.log_problem = status.log_problem or f"{LOG_FILE} is missing from {data_dir}"
    status.free_bytes, status.problems = shutil.disk_usage(data_dir).free, status.faults()
    return status


def _period_s(status: Status) -> float:
    return _SLEEPING_EVERY_S if status.state == "sleeping" else _RUNNING_EVERY_S


def _is_alive(status: Status) -> bool:
    if not Path("/proc/self").exists():  # not Linux: only silence tells
        return True
    return status.boot == boot_id() and Path(f"/proc/{status.pid}").exists()


def _when(time_s: float) -> str:
    return f"{utc(time_s):%Y-%m-%d %H:%M} UTC"
