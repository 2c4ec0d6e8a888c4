"""The time of day, on a device that may not know it.

Uptime never jumps, so every time is uptime plus an epoch; only the epoch can be wrong.
"""

import ctypes
import math
import sqlite3
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

from teascout.core.errors import LogError
from teascout.log.database import open_log
from teascout.log.schema import BY_PHONE, Fields

_JUMP_S = 2.0
_DAY_S = 86_400
_YEARS = range(2010, 2070)  # in which a file's date is believed
_UNSYNCHRONISED_US = 16_000_000  # the kernel's error bound when nothing steers its clock


def uptime_s() -> float:
    """Seconds since boot, time spent suspended included."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.monotonic()


def boot_id() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().replace("-", "")[:12]
    except OSError:
        return uuid.uuid4().hex[:12]


def system_synchronised() -> bool:
    """Whether a time service steers the system clock, by the test that `timedatectl` uses."""
    if sys.platform != "linux":
        return True  # a desktop, with a battery and someone who sees its clock
    timex = (ctypes.c_long * 64)()  # struct timex: modes, offset, freq, maxerror, ...
    return ctypes.CDLL(None).adjtimex(timex) >= 0 and timex[3] < _UNSYNCHRONISED_US


class Clock:
    """Follows the system clock until a trusted time arrives, and then only trusted times."""

    def __init__(
        self,
        synchronised: Callable[[], bool] = system_synchronised,
        wall_s: Callable[[], float] = time.time,
        uptime_s: Callable[[], float] = uptime_s,
        boot: str | None = None,
    ) -> None:
        self.boot = boot or boot_id()
        self.uptime_s = uptime_s
        self._synchronised, self._wall_s = synchronised, wall_s
        self._offered: tuple[float, str] | None = None
        self.epoch_s, self.trusted = wall_s() - uptime_s(), False
        self.source: str | None = None  # of the trusted time

    def now_s(self) -> float:
        return self.epoch_s + self.uptime_s()

    def offer(self, time_s: float, source: str) -> None:
        """Say, from any thread, what the time truly is now. `poll` takes it up, or drops it."""
        self._offered = time_s - self.uptime_s(), source

    def resume(self, db: sqlite3.Connection) -> None:
        """Take up a trusted time that reached this log earlier in this boot."""
        query = "SELECT epoch_s, dated_by FROM boots WHERE boot = ? ORDER BY uptime_s"
        for epoch_s, source in db.execute(query, [self.boot]):
            self.epoch_s, self.trusted, self.source = epoch_s, True, source

    def doubts(self, file_s: float) -> bool:
        """Whether a file's date is a reset or wrong camera clock's, and no survey's.

        A camera without its battery starts again on 1 January: of 1970, 2000, or its own year.
        """
        day, age_s = utc(max(file_s, 0) + _DAY_S / 2), self.now_s() - file_s  # in any time zone
        is_old_new_year = (day.month, day.day) <= (1, 2) and age_s > 300 * _DAY_S
        ahead_s = _DAY_S if self.trusted else math.inf
        return day.year not in _YEARS or is_old_new_year or -age_s > ahead_s

    def stamp(self, at_uptime_s: float) -> Fields:
        """The columns that date a record."""
        when = {"boot": self.boot, "uptime_s": at_uptime_s, "time_s": self.epoch_s + at_uptime_s}
        return when | {"clock_trusted": self.trusted, "dated_by": self.source}

    def poll(self) -> str | None:
        """Look at the sources of time; if there is news, return it in words."""
        system_s = self._wall_s() - self.uptime_s()
        offered, self._offered = self._offered, None
        best = (system_s, "the system clock") if self._synchronised() else offered
        if best is None and self.trusted:
            return None
        epoch_s, source = best or (system_s, "")
        step_s = epoch_s - self.epoch_s
        is_surer = bool(best) and (not self.trusted or self.source == BY_PHONE != source)
        if abs(step_s) < _JUMP_S and not is_surer:
            return None
        self.epoch_s, self.trusted, self.source = epoch_s, bool(best), source or None
        if best:
            return f"took the time from {source}; the clock moved by {step_s:+.0f} s"
        return f"the clock jumped by {step_s:+.0f} s, and is not trusted"


def clock_of(data_dir: str | Path) -> Clock:
    """The clock that dates this directory's records, whether or not a daemon is running."""
    clock = Clock()
    with suppress(LogError), open_log(data_dir, whole=True) as db:
        clock.resume(db)
    clock.poll()
    return clock


def now_s(data_dir: str | Path) -> float:
    """The time by `clock_of`, which may be right where the system's is wrong."""
    return clock_of(data_dir).now_s()


def utc(time_s: float) -> datetime:
    return datetime.fromtimestamp(time_s, timezone.utc)
