"""What every source gives the daemon."""

from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from teascout.core.errors import TeascoutError

SourceState = Literal["closed", "connecting", "ok", "lost", "stalled", "frozen", "stuck", "ended"]


class SourceError(TeascoutError):
    """A source is misspelt, or lacks the software that reads it."""


@dataclass(frozen=True)
class Health:
    state: SourceState = "closed"
    detail: str = ""  # the cause of a fault
    frames: int = 0  # of a camera; dropped ones count
    dropped: int = 0  # replaced by a newer frame before they were read
    reconnects: int = 0


@dataclass(frozen=True)
class SourceEvent:
    kind: Literal[
        "lost", "stalled", "frozen", "stuck", "recovered", "resized", "unreadable", "left out"
    ]
    detail: str


class Source(ABC):
    """May be opened and closed any number of times. Nothing that it says holds a password."""

    live = True  # a source that is not live ends, loses nothing and ignores schedules

    def __init__(self, name: str) -> None:
        self.name = name
        self._health = Health()
        self._events: deque[SourceEvent] = deque(maxlen=100)

    @abstractmethod
    def open(self) -> None:
        """Returns at once. An absent camera is a state of health, not an error."""

    @abstractmethod
    def close(self) -> None:
        """Lets the camera or folder go."""

    def health(self) -> Health:
        return self._health

    def events(self) -> list[SourceEvent]:
        """What happened since the last call. A fault that lasts is told once."""
        return [self._events.popleft() for _ in range(len(self._events))]

    def __enter__(self) -> "Source":
        self.open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _update(self, **changes: Any) -> None:
        self._health = replace(self._health, **changes)


class FileSource(Source):
    """Batches of whole, independent photos and videos."""

    @abstractmethod
    def read(self) -> list[Path] | None:
        """The next batch; None if there is none now."""
