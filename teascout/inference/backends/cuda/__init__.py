"""The few CUDA calls that the TensorRT runner needs, through cuda-bindings or pycuda."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib import import_module
from typing import Any, Protocol

import numpy as np

from teascout.core.errors import BackendError

# Only cuda-bindings has CUDA graphs, so it comes first.
LIBRARIES = {"cuda-bindings": ("bindings", "BindingsCuda"), "pycuda": ("pycuda", "PyCuda")}


class Cuda(Protocol):
    """The first GPU's primary context, which TensorRT uses too. Failures are BackendErrors.

    It owns all that it makes, until `release`. Other calls belong inside `current`.
    """

    library: str
    gpu: str  # name, compute capability and driver: what an engine is tied to

    def current(self) -> AbstractContextManager[None]:
        """Make the context this thread's."""

    def stream(self) -> int:
        """The handle of a new stream, independent of the default one."""

    def event(self) -> Any: ...

    def device_memory(self, size: int) -> int:
        """The address of `size` new bytes."""

    def pinned_memory(self, size: int) -> np.ndarray:
        """`size` new page-locked bytes."""

    def upload(self, pinned: np.ndarray, address: int, stream: int) -> None: ...

    def download(self, address: int, pinned: np.ndarray, stream: int) -> None: ...

    def record(self, event: Any, stream: int) -> None: ...

    def wait(self, event: Any, stream: int) -> None:
        """Hold the stream's later work until the event. The host does not wait."""

    def synchronize(self, stream: int) -> None: ...

    def capture(self, stream: int, enqueue: Callable[[], None]) -> Callable[[], None] | None:
        """A function that replays `enqueue` as a CUDA graph, or None where that cannot be done."""

    def release(self) -> None:
        """Wait for queued work, then free everything. Any thread may call it; it never raises."""


def open_cuda(library: str | None = None) -> Cuda:
    """Through the named library, else the first that works."""
    failures = []
    for candidate in [library] if library else LIBRARIES:
        module, name = LIBRARIES[candidate]
        try:
            return getattr(import_module(f"{__name__}.{module}"), name)()
        except (ImportError, BackendError) as error:
            failures.append(f"{candidate}: {error}")
    raise BackendError(f"CUDA is not usable ({'; '.join(failures)})")


def describe_gpu(name: str, capability: tuple[int, int], driver_version: int) -> str:
    driver = f"{driver_version // 1000}.{driver_version % 1000 // 10}"
    return f"{name}, compute capability {capability[0]}.{capability[1]}, CUDA {driver}"
