"""What is news. Each alert may cost an SMS, so nothing is told twice.

Times here are the device's age: seconds that only rise, whatever its clock does.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel

HOUR_S, DAY_S = 3600.0, 86_400.0
_MAX_BLIPS = 3  # a fault that comes this often is told, however briefly it stays
_LONGER_EACH_TIME = 10  # the wait before a recovery is believed
_LONGEST_WAIT_S = 6 * HOUR_S
_OUTBREAK_OVER_S = 7 * DAY_S


class News(NamedTuple):
    kind: str
    text: str
    fields: Mapping[str, Any] = {}


class Fault(NamedTuple):
    kind: str
    camera: str
    text: str
    # For what also comes and goes in health, as darkness does: only a spell this long counts.
    ordinary_s: float = 0.0

    @property
    def key(self) -> str:
        return f"{self.kind} {self.camera}"


class Outbreak(NamedTuple):
    section: str
    label: str
    text: str


class _KnownFault(BaseModel):
    fault: Fault
    present: bool = True
    since_s: float  # of `present` as it is
    told: bool = False  # and its recovery is not
    blips: int = 1  # its arrivals since it was last told
    spells: int = 0  # how often it was told, without a sound day between


class Told(BaseModel):
    """What the office has been told, or will be once the outbox is empty."""

    faults: dict[str, _KnownFault] = {}
    outbreaks: list[tuple[str, str, float]] = []  # section, label, and when it was last found
    heartbeat_s: float | None = None

    def of_faults(
        self, present: Collection[Fault], tried: Mapping[str, bool], now_s: float, settle_s: float
    ) -> Iterator[News]:
        """`tried` has each camera, and whether it has worked or failed since the daemon started."""
        by_key = {fault.key: fault for fault in present}
        for key, fault in by_key.items():
            self.faults.setdefault(key, _KnownFault(fault=fault, since_s=now_s))
        for key, known in list(self.faults.items()):
            if not tried.get(known.fault.camera, True):
                continue
            if known.present != (key in by_key):
                known.present, known.since_s = key in by_key, now_s
                known.blips += known.present and not known.told
            lasted_s, ordinary_s = now_s - known.since_s, known.fault.ordinary_s
            if known.present and not known.told:
                keeps_coming = known.blips >= _MAX_BLIPS and not ordinary_s
                if keeps_coming or lasted_s >= max(settle_s, ordinary_s):
                    yield from self.of_fault(by_key[key], known.since_s)
            elif known.told and not known.present:
                wait_s = max(settle_s, 1) * _LONGER_EACH_TIME ** min(known.spells - 1, 5)
                if lasted_s >= min(wait_s, _LONGEST_WAIT_S):
                    known.told = False
                    yield _news("recovery", _recovered(known.fault, tried), known.fault)
            elif not known.present and lasted_s >= (DAY_S if known.spells else HOUR_S):
                del self.faults[key]

    def of_fault(self, fault: Fault, since_s: float) -> Iterator[News]:
        """At once, unless it has been told already."""
        known = self.faults.setdefault(fault.key, _KnownFault(fault=fault, since_s=since_s))
        known.present, known.since_s = True, since_s
        if not known.told:
            known.fault, known.told, known.blips, known.spells = fault, True, 0, known.spells + 1
            yield _news("fault", fault.text, fault)

    def of_outbreaks(self, found: Collection[Outbreak], now_s: float) -> Iterator[News]:
        """One that wavers about the rule's limit is the same outbreak, until a week without it."""
        last_s = {(section, label): at_s for section, label, at_s in self.outbreaks}
        for section, label, text in found:
            if (section, label) not in last_s:
                yield News("outbreak", text, {"section": section, "label": label})
            last_s[section, label] = now_s
        self.outbreaks = [
            (*key, at_s) for key, at_s in last_s.items() if now_s - at_s < _OUTBREAK_OVER_S
        ]

    def takes_heartbeat(self, now_s: float) -> bool:
        """True once a day."""
        if self.heartbeat_s is not None and now_s - self.heartbeat_s < DAY_S:
            return False
        self.heartbeat_s = now_s
        return True


def _recovered(fault: Fault, cameras: Collection[str]) -> str:
    if not fault.camera:
        return f"this fault is over: {fault.text}"
    if fault.camera not in cameras:
        return f"{fault.camera} is no longer in the config"
    return f"{fault.camera} {'is back' if fault.kind == 'camera' else 'has usable pictures again'}"


def _news(kind: str, text: str, fault: Fault) -> News:
    return News(kind, text, {"fault": fault.kind, "camera": fault.camera or None})
