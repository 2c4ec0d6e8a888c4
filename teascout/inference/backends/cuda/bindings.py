"""CUDA through cuda-bindings.

It uses the driver API: the wheel's own runtime can be newer than a Jetson's driver.
"""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
from cuda.bindings import driver

from teascout.core.errors import BackendError
from teascout.inference.backends.cuda import describe_gpu


def _call(function: Any, *arguments: Any) -> Any:
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise BackendError(f"{function.__name__} failed with {status.name}")
    return results[0] if results else None


class BindingsCuda:
    library = "cuda-bindings"

    def __init__(self) -> None:
        try:
            _call(driver.cuInit, 0)
        except RuntimeError as error:
            raise BackendError("no NVIDIA driver was found") from error
        device = _call(driver.cuDeviceGet, 0)
        attributes = driver.CUdevice_attribute
        major, minor = (
            _call(driver.cuDeviceGetAttribute, attribute, device)
            for attribute in (
                attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )
        )
        name = _call(driver.cuDeviceGetName, 256, device).partition(b"\0")[0].decode()
        self.gpu = describe_gpu(name, (major, minor), _call(driver.cuDriverGetVersion))
        # Never released: TensorRT's objects live in this context, and may outlive this one.
        self._context = _call(driver.cuDevicePrimaryCtxRetain, device)
        self._streams: list[int] = []
        self._owned = ExitStack()

    @contextmanager
    def current(self) -> Iterator[None]:
        _call(driver.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            driver.cuCtxPopCurrent()

    def stream(self) -> int:
        stream = _call(driver.cuStreamCreate, driver.CUstream_flags.CU_STREAM_NON_BLOCKING.value)
        self._streams.append(int(self._own(stream, driver.cuStreamDestroy)))
        return self._streams[-1]

    def event(self) -> Any:
        event = _call(driver.cuEventCreate, driver.CUevent_flags.CU_EVENT_DISABLE_TIMING.value)
        return self._own(event, driver.cuEventDestroy)

    def device_memory(self, size: int) -> int:
        return int(self._own(_call(driver.cuMemAlloc, size), driver.cuMemFree))

    def pinned_memory(self, size: int) -> np.ndarray:
        address = self._own(_call(driver.cuMemHostAlloc, size, 0), driver.cuMemFreeHost)
        return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))

    def upload(self, pinned: np.ndarray, address: int, stream: int) -> None:
        _call(driver.cuMemcpyHtoDAsync, address, pinned.ctypes.data, pinned.nbytes, stream)

    def download(self, address: int, pinned: np.ndarray, stream: int) -> None:
        _call(driver.cuMemcpyDtoHAsync, pinned.ctypes.data, address, pinned.nbytes, stream)

    def record(self, event: Any, stream: int) -> None:
        _call(driver.cuEventRecord, event, stream)

    def wait(self, event: Any, stream: int) -> None:
        _call(driver.cuStreamWaitEvent, stream, event, 0)

    def synchronize(self, stream: int) -> None:
        _call(driver.cuStreamSynchronize, stream)

    def capture(self, stream: int, enqueue: Callable[[], None]) -> Callable[[], None] | None:
        # Thread-local, so that other lanes and the model in service carry on meanwhile.
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        try:
            _call(driver.cuStreamBeginCapture, stream, mode)
            try:
                enqueue()
            finally:
                graph = self._own(_call(driver.cuStreamEndCapture, stream), driver.cuGraphDestroy)
            ready = self._own(_call(driver.cuGraphInstantiate, graph, 0), driver.cuGraphExecDestroy)
        except BackendError:
            return None
        return partial(_call, driver.cuGraphLaunch, ready, stream)

    def release(self) -> None:
        with suppress(BackendError), self.current():
            while self._streams:
                driver.cuStreamSynchronize(self._streams.pop())
            self._owned.close()

    def _own(self, resource: Any, free: Callable[[Any], Any]) -> Any:
        self._owned.callback(free, resource)
        return resource
