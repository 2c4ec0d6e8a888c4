"""From the daemon's status to alerts in the outbox. Nothing here waits for anything."""

import uuid
from collections.abc import Collection, Iterable, Iterator

from pydantic import BaseModel

from teascout.edge.alerts.outbox import Outbox
from teascout.edge.alerts.outbreaks import Lookout
from teascout.edge.alerts.rules import DAY_S, HOUR_S, Fault, News, Told
from teascout.edge.config import Alerts, ReportFiles
from teascout.edge.status import CameraStatus, Status
from teascout.log.clock import utc
from teascout.log.schema import Fields
from teascout.log.writer import LogWriter

_STATE = "alerts told"


class _Saved(BaseModel):
    """With the moment of saving by every clock, so that the next daemon can tell the gap."""

    told: Told
    age_s: float
    boot: str
    uptime_s: float
    time_s: float


class Alerter:
    def __init__(
        self, settings: Alerts, files: ReportFiles, log: LogWriter, cameras: Collection[str]
    ) -> None:
        """`cameras` names the live ones; a folder's last photo may stay dark for ever."""
        self._settings, self._log, self._cameras = settings, log, cameras
        self._lookout = Lookout(files, log)
        self._told, self._age_at_boot_s = self._resumed()
        self._saved, self._saved_s = self._told.model_copy(deep=True), self._age_s()
        self._outbox = Outbox(settings, log)

    def __enter__(self) -> "Alerter":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._lookout.close()
        if isinstance(error, Exception):
            fault = Fault("daemon", "", f"teascout stopped: {error}")
            self._post(self._told.of_fault(fault, self._age_s()))
        self._outbox.post([], self._state())
        self._outbox.close()

    @property
    def busy(self) -> bool:
        return self._lookout.busy or self._outbox.busy

    def hurry(self, look: bool) -> None:
        """Before the device stops or suspends: one more try, and perhaps one more look."""
        self._outbox.hurry()
        if look:
            self._lookout.hurry()

    def status_fields(self) -> Fields:
        return {
            "alerts_waiting": len(self._outbox.waiting),
            "alerts_problem": self._outbox.failure,
            "outbreaks_problem": self._lookout.failure,
        }

    def poll(self, status: Status) -> None:
        self._post(self._news(status, self._age_s()))

    def _news(self, status: Status, age_s: float) -> Iterator[News]:
        told = self._told
        found = self._lookout.poll(sum(camera.leaves for camera in status.cameras))
        tried = {camera.name: self._is_tried(camera) for camera in status.cameras}
        # A camera that is about to be opened is not yet known to be working.
        is_ready = status.state == "sleeping" or all(tried.values())
        if is_ready and told.takes_heartbeat(age_s):
            yield self._heartbeat(status)
        yield from told.of_faults(
            list(self._faults(status)), tried, age_s, self._settings.settle_seconds
        )
        if found is not None:
            yield from told.of_outbreaks(found, age_s)

    def _is_tried(self, camera: CameraStatus) -> bool:
        return camera.name not in self._cameras or camera.frames > 0 or camera.is_faulty

    def _faults(self, status: Status) -> Iterator[Fault]:
        for kind, camera, text in status.known_faults():
            if kind != "alerts":  # which no alert could tell
                yield Fault(kind, camera, text)
        for c in status.cameras:
            if c.name in self._cameras and c.last_reason:
                text = f"{c.name} has had no usable picture for a day: {c.last_reason}"
                yield Fault("pictures", c.name, text, DAY_S)

    def _heartbeat(self, status: Status) -> News:
        visits = sorted({section for section, _, _ in self._told.outbreaks})
        parts = [
            "; ".join(status.faults()) or "working",
            *[f"outbreak this week in {', '.join(visits)}"] * bool(visits),
            f"{status.free_bytes / 1e9:.1f} GB free",
        ]
        return News("heartbeat", "; ".join(parts), {"status": status.facts()})

    def _post(self, news: Iterable[News]) -> None:
        alerts = [self._alert(each) for each in news]
        for alert in alerts:
            self._log.event("alert", alert["text"], quiet=True, facts=alert)
        if alerts or self._told != self._saved or self._age_s() - self._saved_s >= HOUR_S:
            self._outbox.post(alerts, self._state())

    def _alert(self, news: News) -> Fields:
        log = self._log
        return {
            "id": uuid.uuid4().hex[:12],
            "kind": news.kind,
            "unit": log.name,
            "device": log.device,
            "time": utc(log.clock.now_s()).isoformat(timespec="seconds"),
            "clock_trusted": log.clock.trusted,
            "text": f"{log.name}: {news.text}",
            **news.fields,
        }

    def _age_s(self) -> float:
        return self._age_at_boot_s + self._log.clock.uptime_s()

    def _state(self) -> dict[str, str]:
        clock = self._log.clock
        self._saved, self._saved_s = self._told.model_copy(deep=True), self._age_s()
        saved = _Saved(
            told=self._told,
            age_s=self._saved_s,
            boot=clock.boot,
            uptime_s=clock.uptime_s(),
            time_s=clock.now_s(),
        )
        return {_STATE: saved.model_dump_json()}

    def _resumed(self) -> tuple[Told, float]:
        if (text := self._log.recall(_STATE)) is None:
            return Told(), 0.0
        saved, clock = _Saved.model_validate_json(text), self._log.clock
        if saved.boot == clock.boot:
            return saved.told, saved.age_s - saved.uptime_s
        off_s = clock.now_s() - clock.uptime_s() - saved.time_s  # under 0 if the clock went back
        return saved.told, saved.age_s + max(off_s, 0)
