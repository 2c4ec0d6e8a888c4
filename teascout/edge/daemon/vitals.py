"""The events by which an office knows a unit: its start, its status now and then, and its stop."""

from importlib.metadata import version

from teascout.edge.status import Status
from teascout.log.writer import LogWriter
from teascout.survey.units import STATUS_EVERY_S

_MIN_GAP_S = 60.0  # between two, however often things change
_STATE = "last ran as"


class Vitals:
    def __init__(self, log: LogWriter, live: bool) -> None:
        self._log, self._live = log, live
        self._status: Status | None = None
        self._gist: object = None
        self._logged_s = float("-inf")

    def __enter__(self) -> "Vitals":
        log = self._log
        names = {"unit": log.name, "was": log.recall(_STATE)}
        facts = names | {"live": self._live, "version": version("teascout")}
        log.event("start", "started", quiet=True, facts=facts)
        log.record(state={_STATE: log.name})
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._status:
            self._tell(self._status)
        ending = f"stopped by a fault: {error}" if isinstance(error, Exception) else "stopped"
        self._log.event("stop", ending, quiet=True)

    def note(self, status: Status) -> None:
        """A camera's faults are events of their own, and so hasten none."""
        self._status, now_s = status, self._log.clock.uptime_s()
        gist = status.model, [kind for kind, camera, _ in status.known_faults() if not camera]
        if now_s - self._logged_s >= (STATUS_EVERY_S if gist == self._gist else _MIN_GAP_S):
            self._gist, self._logged_s = gist, now_s
            self._tell(status)

    def _tell(self, status: Status) -> None:
        self._log.event("status", status.headline(), quiet=True, facts=status.facts())
