"""A backend's runners as one that any thread may call."""

from collections.abc import Iterator
from contextlib import contextmanager
from queue import LifoQueue

import numpy as np

from teascout.inference.backends.base import Backend, Runner


class Lanes:
    """A call holds a lane only while a network runs, so others prepare their input meanwhile."""

    def __init__(self, backend: Backend, count: int) -> None:
        self._backend = backend
        # A lane gets its runner when it is first needed: one photo never pays for a second.
        self._idle: LifoQueue[Runner | None] = LifoQueue()
        for runner in [None] * (count - 1) + [backend.runner()]:
            self._idle.put(runner)

    def detect(self, square_bgr: np.ndarray, parallel: bool = True) -> list[np.ndarray]:
        with self._borrowed() as runner:
            return runner.detect(square_bgr, parallel)

    def describe(self, crops_bgr: np.ndarray) -> np.ndarray:
        with self._borrowed() as runner:
            return runner.describe(crops_bgr)

    @contextmanager
    def _borrowed(self) -> Iterator[Runner]:
        runner = self._idle.get()
        try:
            runner = runner or self._backend.runner()
            yield runner
        finally:
            self._idle.put(runner)
