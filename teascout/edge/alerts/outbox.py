"""Alerts on their way. A thread gives each to the command, in order, until that succeeds."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress

from teascout.core.errors import LogError
from teascout.edge.config import Alerts
from teascout.log.schema import Fields
from teascout.log.writer import LogWriter

MAX_WAITING = 1_000  # years of heartbeats
_STATE = "outbox"  # no merge brings state, so another device's alerts are never sent from here
_FIRST_RETRY_S, _LAST_RETRY_S = 2.0, 600.0
_GRACE_S = 5.0  # for the command, when the daemon stops


class Outbox:
    def __init__(self, settings: Alerts, log: LogWriter) -> None:
        self._settings, self._log = settings, log
        self.waiting: list[Fields] = json.loads(log.recall(_STATE) or "[]")
        self.failure: str | None = None  # of the last try
        self._changed = threading.Condition()  # guards `waiting`, and all that follows
        self._due_s = self._failing_since_s = 0.0
        self._closing = self._closed = self._hurried = False
        self._process: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._deliver, name="alerts", daemon=True)
        self._thread.start()

    def post(self, alerts: Iterable[Fields], state: dict[str, str]) -> None:
        """The alerts and the note that they were raised are committed together, or neither is."""
        with self._changed:
            self.waiting += alerts
            while len(self.waiting) > MAX_WAITING:  # the first may be with the command now
                dropped = self.waiting.pop(1)
                self._log.event("outbox", f"too many alerts wait; dropped '{dropped['text']}'")
            self._save(state)
            self._changed.notify()

    def hurry(self) -> None:
        """Try now, though the next try is not due."""
        with self._changed:
            self._hurried = bool(self.waiting)
            self._changed.notify()

    @property
    def busy(self) -> bool:
        """False when nothing waits, or the command has had its try and failed."""
        with self._changed:
            return bool(self.waiting) and (self._hurried or not self.failure)

    def close(self) -> None:
        """A command that is cut off as it succeeds would be repeated, so it gets a little time."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join(_GRACE_S)
        with self._changed:
            self._closed = True
            if self._process:
                _kill(self._process)
        self._thread.join(_GRACE_S)

    def _save(self, state: dict[str, str]) -> None:
        with suppress(LogError):  # which ends the run; an alert may still tell of it
            self._log.record(state=state | {_STATE: json.dumps(self.waiting)})

    def _deliver(self) -> None:
        while alert := self._next():
            self._log.commit()  # or a kill would have the alert raised, and sent, again
            failure = self._run(alert)
            with self._changed:
                self._note(failure)
            self._log.commit()

    def _next(self) -> Fields | None:
        with self._changed:
            while not self._closed:
                if self.waiting and (self._hurried or self._log.clock.uptime_s() >= self._due_s):
                    return self.waiting[0]
                if self._closing:
                    break
                self._changed.wait(1.0 if self.waiting else None)
            return None

    def _note(self, failure: str | None) -> None:
        now_s = self._log.clock.uptime_s()
        if failure:
            if not self.failure:
                self._failing_since_s = now_s
                self._log.event("outbox", f"alerts wait: {failure}")
            rest_s = (now_s - self._failing_since_s) / 4
            self._due_s = now_s + min(max(rest_s, _FIRST_RETRY_S), _LAST_RETRY_S)
        else:
            self._log.event("sent", self.waiting.pop(0)["text"], quiet=True)
            self._save({})
        self.failure, self._hurried = failure, False

    def _run(self, alert: Fields) -> str | None:
        """Why it failed. Its arguments and its messages may hold a password, and are not kept."""
        command, timeout_s = self._settings.command, self._settings.timeout_seconds
        try:
            with self._changed:
                self._process = process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    start_new_session=True,
                )
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", "its words need a UTF-8 locale")
            return f"{command[0]} cannot be run: {cause}"
        try:
            process.communicate(json.dumps(alert).encode() + b"\n", timeout_s)
        except subprocess.TimeoutExpired:
            _kill(process)
            process.communicate()
            return f"{command[0]} did not finish in {timeout_s:g} s"
        finally:
            self._process = None
        return f"{command[0]} failed with status {code}" if (code := process.returncode) else None


def _kill(process: subprocess.Popen[bytes]) -> None:
    """With whatever it started, which might yet send the alert, or keep the modem."""
    with suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
