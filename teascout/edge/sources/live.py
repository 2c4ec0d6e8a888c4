"""Keeping a live camera running: a thread drains it, keeps the newest frame and reconnects."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from teascout.edge.sources.base import Health, Source, SourceEvent
from teascout.edge.sources.passwords import without_passwords
from teascout.media.frames import Frame, LazyPixels

Trouble = Literal["lost", "stalled", "frozen", "stuck"]

_REMEMBERED_PICTURES = 1024  # longer than an encoder's cycle of key frames
_BLANK_RANGE = 16  # grey levels
_CLOSE_WAIT_S = 1.0  # a camera that takes longer is let go in the background


@dataclass(frozen=True)
class Patience:
    stall_s: float = 10.0  # for a picture to arrive
    frozen_s: float = 20.0  # for it to change; an encoder repeats a calm scene between key frames
    stuck_s: float = 90.0  # for a driver to return from a call
    first_retry_s: float = 0.5
    last_retry_s: float = 10.0


def captured(pixels: np.ndarray | LazyPixels, age_s: float = 0.0) -> Frame:
    """What a driver yields. `age_s` has passed since the capture, as far as the camera says."""
    return Frame(pixels, monotonic_s=time.monotonic() - age_s)


# Connects, yields pictures, and lets go when closed. It gives up after so many silent seconds.
Driver = Callable[[float], Generator[Frame, None, None]]


class CameraFault(Exception):
    def __init__(self, kind: Trouble, detail: str) -> None:
        super().__init__(detail)
        self.kind = kind


class LiveSource(Source):
    """Consecutive frames of one camera. Any thread may close it, which wakes a waiting `read`."""

    def __init__(
        self,
        name: str,
        camera: Driver,
        patience: Patience,
        wake: threading.Event | None = None,
        settle_s: float = 0.0,
        may_repeat: bool = False,
    ) -> None:
        """`settle_s` of pictures are discarded on connecting, while exposure and colour adjust."""
        super().__init__(name)
        self._camera, self._patience, self._wake = camera, patience, wake
        self._settle_s, self._may_repeat = settle_s, may_repeat
        self._changed = threading.Condition()  # guards all that follows
        self._thread: threading.Thread | None = None
        self._opening: object | None = None  # new for each open(), None while closed
        self._newest: Frame | None = None
        self._size: tuple[int, int] | None = None
        self._trouble: Trouble | None = None
        self._heard_s = 0.0
        # Kept across connections, so that a frozen picture is not new each time.
        self._seen: deque[int] = deque(maxlen=_REMEMBERED_PICTURES)

    def open(self) -> None:
        with self._changed:
            if self._opening:
                return
            self._opening = object()
            self._update(state=self._trouble or "connecting")
            self._changed.notify_all()
            if self._thread is None:  # else the last one is still letting go, and carries on
                self._heard_s = time.monotonic()
                self._thread = threading.Thread(target=self._run, name="camera", daemon=True)
                self._thread.start()

    def read(self, timeout_s: float) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._newest or not self._opening, timeout_s)
            frame, self._newest = self._newest, None
            return frame

    def close(self) -> None:
        with self._changed:
            if not self._opening:  # a driver that hangs is waited for only once
                return
            self._opening = self._newest = None
            self._update(state=self._trouble or "closed")  # a fault shows between bursts too
            self._changed.notify_all()
            thread = self._thread
        if thread:
            thread.join(_CLOSE_WAIT_S)

    def health(self) -> Health:
        with self._changed:
            if self._opening and time.monotonic() - self._heard_s > self._patience.stuck_s:
                self._report("stuck", "the camera's driver does not return")
            return self._health

    def _run(self) -> None:
        retry_s = self._patience.first_retry_s
        while opening := self._next_opening():
            frames = self._health.frames
            try:
                self._drain(opening)
                continue
            except CameraFault as error:
                fault = error
            except Exception as error:  # each driver has its own kinds, and none may end the thread
                fault = CameraFault("lost", str(error) or type(error).__name__)
            if self._health.frames > frames:
                retry_s = self._patience.first_retry_s
            self._rest(opening, fault, retry_s)
            retry_s = min(2 * retry_s, self._patience.last_retry_s)

    def _next_opening(self) -> object | None:
        with self._changed:
            self._heard_s = time.monotonic()
            if not self._opening:
                self._thread = None
            return self._opening

    def _rest(self, opening: object, fault: CameraFault, retry_s: float) -> None:
        with self._changed:
            if self._opening is opening:
                self._heard_s = time.monotonic()
                self._report(fault.kind, without_passwords(str(fault)))
            if not self._changed.wait_for(lambda: self._opening is not opening, retry_s):
                self._update(reconnects=self._health.reconnects + 1)

    def _drain(self, opening: object) -> None:
        """One connection, until the source is closed or the camera fails."""
        first_s = changed_s = None
        with closing(self._camera(self._patience.stall_s)) as frames:
            for frame in frames:
                self._heard_s = now_s = time.monotonic()
                first_s, changed_s = first_s or now_s, changed_s or now_s
                if self._opening is not opening:
                    return
                if (age_s := now_s - frame.monotonic_s) > self._patience.stall_s:
                    raise CameraFault("stalled", f"pictures arrive {age_s:.0f} s late")
                if now_s - first_s < self._settle_s:
                    continue
                if self._may_repeat or self._is_new(frame):
                    self._offer(opening, frame)
                    changed_s = now_s
                elif now_s - changed_s > self._patience.frozen_s:
                    raise CameraFault("frozen", "the camera repeats an old picture")
        raise CameraFault("lost", "the stream ended")

    def _is_new(self, frame: Frame) -> bool:
        """Sensor noise makes each real picture unique, unless it is blank, as at night."""
        if (digest := frame.digest) in self._seen:
            return bool(np.ptp(frame.grey[::8, ::8]) < _BLANK_RANGE)
        self._seen.append(digest)
        return True

    def _offer(self, opening: object, frame: Frame) -> None:
        size = frame.width, frame.height
        with self._changed:
            if self._opening is not opening:
                return
            if self._trouble:
                self._events.append(SourceEvent("recovered", f"it had been {self._trouble}"))
            if self._size not in (None, size):
                self._events.append(SourceEvent("resized", "now {} x {}".format(*size)))
            number, unread = self._health.frames, self._newest
            self._newest = replace(frame, number=number)
            self._size, self._trouble = size, None
            dropped = self._health.dropped + (unread is not None)
            self._update(state="ok", detail="", frames=number + 1, dropped=dropped)
            self._changed.notify_all()
        if self._wake:
            self._wake.set()

    def _report(self, trouble: Trouble, detail: str) -> None:
        if trouble != self._trouble:
            self._events.append(SourceEvent(trouble, detail))
        self._trouble = trouble
        self._update(state=trouble, detail=detail)
