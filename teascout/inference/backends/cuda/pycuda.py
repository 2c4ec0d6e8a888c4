"""CUDA through pycuda, which many Jetsons already have. It has no CUDA graphs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np
from pycuda import driver

from teascout.core.errors import BackendError
from teascout.inference.backends.cuda import describe_gpu

_NON_BLOCKING = 1  # CU_STREAM_NON_BLOCKING, for which pycuda has no name


@cache
def _primary_context() -> Any:
    """Kept for good: TensorRT's objects live in it. `pycuda.autoinit` would make another."""
    return driver.Device(0).retain_primary_context()


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except driver.Error as error:
        raise BackendError(str(error)) from error


class PyCuda:
    library = "pycuda"

    def __init__(self) -> None:
        with _translated():
            driver.init()
            device = driver.Device(0)
            self.gpu = describe_gpu(
                device.name(), device.compute_capability(), driver.get_driver_version()
            )
            self._context = _primary_context()
        self._streams: dict[int, Any] = {}
        self._events: list[Any] = []
        self._memory: list[Any] = []

    @contextmanager
    def current(self) -> Iterator[None]:
        with _translated():
            self._context.push()
            try:
                yield
            finally:
                driver.Context.pop()  # pycuda aborts the process if a thread ends without this

    def stream(self) -> int:
        stream = driver.Stream(_NON_BLOCKING)
        self._streams[stream.handle] = stream
        return stream.handle

    def event(self) -> int:
        # An index, so that the event dies in `release`: pycuda frees only in a current context.
        self._events.append(driver.Event(driver.event_flags.DISABLE_TIMING))
        return len(self._events) - 1

    def device_memory(self, size: int) -> int:
        self._memory.append(driver.mem_alloc(size))
        return int(self._memory[-1])

    def pinned_memory(self, size: int) -> np.ndarray:
        pinned = driver.pagelocked_empty(size, np.uint8)
        self._memory.append(pinned.base)
        return pinned

    def upload(self, pinned: np.ndarray, address: int, stream: int) -> None:
        driver.memcpy_htod_async(address, pinned, self._streams[stream])

    def download(self, address: int, pinned: np.ndarray, stream: int) -> None:
        driver.memcpy_dtoh_async(pinned, address, self._streams[stream])

    def record(self, event: int, stream: int) -> None:
        self._events[event].record(self._streams[stream])

    def wait(self, event: int, stream: int) -> None:
        self._streams[stream].wait_for_event(self._events[event])

    def synchronize(self, stream: int) -> None:
        self._streams[stream].synchronize()

    def capture(self, stream: int, enqueue: Callable[[], None]) -> None:
        return None

    def release(self) -> None:
        with suppress(BackendError), self.current():
            while self._streams:
                self._streams.popitem()[1].synchronize()
            self._events.clear()
            while self._memory:
                self._memory.pop().free()
