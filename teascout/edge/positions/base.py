"""What the daemon asks of a source of positions."""

from teascout.core.errors import TeascoutError
from teascout.core.geo import Pose


class PositionError(TeascoutError):
    """A source of positions is misspelt, or lacks the software that reads it."""


class Positions:
    """One place for ever, or none. Receivers override this. No method blocks or raises."""

    def __init__(self, fixed: Pose | None = None) -> None:
        self._fixed = fixed

    def pose_at(self, monotonic_s: float) -> Pose | None:
        """Where the camera was at this recent time.monotonic(); None without a fix."""
        return self._fixed

    def utc_now_s(self) -> float | None:
        """The present Unix time by the satellites; None without a fix."""
        return None

    def describe(self) -> str:
        """The state, in a few words."""
        return "fixed" if self._fixed else "none"

    def close(self) -> None:
        pass
