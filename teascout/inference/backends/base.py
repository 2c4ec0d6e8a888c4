"""What the pipeline asks of a backend."""

from typing import ClassVar, Protocol

import numpy as np

from teascout.core.manifest import Precision
from teascout.inference.graphs import Graphs

MAX_CROPS = 32  # in one call of `describe`


class Runner(Protocol):
    """Serves one frame at a time, from any thread. The caller owns the arrays it returns."""

    def detect(self, square_bgr: np.ndarray, parallel: bool = True) -> list[np.ndarray]:
        """(1, side, side, 3) uint8 to each detector's raw output; `bench` also times serial."""

    def describe(self, crops_bgr: np.ndarray) -> np.ndarray:
        """(1..MAX_CROPS, side, side, 3) uint8 to (crops, features)."""


class Backend(Protocol):
    precisions: ClassVar[tuple[Precision, ...]]  # fastest first
    symmetric: ClassVar[bool]  # its dialect of INT8

    def __init__(self, graphs: Graphs, lanes: int) -> None:
        """Compile for `lanes` frames in flight, or raise BackendError."""

    def runner(self) -> Runner:
        """A new runner; the pipeline takes one a lane."""
