"""A GPU made of numpy, as unforgiving as CUDA allows a real one to be.

Queued work runs only when the host waits for it, and only what that wait depends on, so a missing
event or wait gives stale data. New memory holds garbage, copies must use pinned memory and stay
in bounds, and every call needs the context to be current on its thread.
"""

import itertools
import threading
from collections import deque
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import numpy as np

from teascout.core.errors import BackendError

GARBAGE = 0xFF  # as floats, NaN


class Gpu:
    def __init__(self):
        self.name = "Stand-in 1"
        self.has_graphs = True
        self.free_bytes = 1 << 32
        self.calls = []  # (what, stream or size), in the host's order
        self.memory, self.pinned, self.streams = {}, {}, {}
        self.handles = itertools.count(1 << 20, 1 << 20)
        self.lock = threading.RLock()
        self.thread = threading.local()

    def note(self, what, detail=None):
        assert getattr(self.thread, "depth", 0), f"{what} with no current context"
        self.calls.append((what, detail))

    def view(self, address, size):
        assert address in self.memory, "not device memory, or freed"
        assert size <= len(self.memory[address]), "out of bounds"
        return self.memory[address][:size]

    def queue(self, what, handle, work):
        self.note(what, handle)
        stream = self.streams[handle]
        (stream.work if stream.captured is None else stream.captured).append(work)

    def run(self, handle, until=lambda: False):
        with self.lock:
            work = self.streams[handle].work
            while work and not until():
                work.popleft()()


class StandInCuda:
    """The `Cuda` protocol on a `Gpu`."""

    library = "stand-in"

    def __init__(self, gpu):
        self._gpu, self.gpu = gpu, gpu.name
        self._owned = []

    @contextmanager
    def current(self):
        thread = self._gpu.thread
        thread.depth = getattr(thread, "depth", 0) + 1
        try:
            yield
        finally:
            thread.depth -= 1

    def stream(self):
        return self._make("stream", self._gpu.streams, SimpleNamespace(work=deque(), captured=None))

    def event(self):
        self._gpu.note("make event")
        return SimpleNamespace(mark=None)

    def device_memory(self, size):
        if size > self._gpu.free_bytes:
            raise BackendError("out of memory")
        return self._make("device memory", self._gpu.memory, np.full(size, GARBAGE, np.uint8))

    def pinned_memory(self, size):
        memory = np.full(size, GARBAGE, np.uint8)
        self._make("pinned memory", self._gpu.pinned, memory)
        return memory

    def upload(self, pinned, address, stream):
        source, target = self._bytes(pinned), self._gpu.view(address, pinned.nbytes)
        self._gpu.queue("upload", stream, partial(np.copyto, target, source))

    def download(self, address, pinned, stream):
        source, target = self._gpu.view(address, pinned.nbytes), self._bytes(pinned)
        self._gpu.queue("download", stream, partial(np.copyto, target, source))

    def record(self, event, stream):
        reached = threading.Event()
        event.mark = (stream, reached.is_set)
        self._gpu.queue("record", stream, reached.set)

    def wait(self, event, stream):
        if event.mark:  # as in CUDA, an event that was never recorded holds nothing back
            self._gpu.queue("wait", stream, partial(self._gpu.run, *event.mark))

    def synchronize(self, stream):
        self._gpu.note("synchronize", stream)
        assert self._gpu.streams[stream].captured is None, "waiting during a capture"
        self._gpu.run(stream)

    def capture(self, stream, enqueue):
        if not self._gpu.has_graphs:
            return None
        state, graph = self._gpu.streams[stream], []
        self._gpu.note("make graph")
        state.captured = graph
        try:
            enqueue()
        except BackendError:
            return None
        finally:
            state.captured = None
        return partial(self._gpu.queue, "replay", stream, lambda: [work() for work in graph])

    def release(self):
        while self._owned:
            table, handle = self._owned.pop()
            del table[handle]

    def _make(self, what, table, resource):
        self._gpu.note(f"make {what}")
        handle = next(self._gpu.handles)
        table[handle] = resource
        self._owned.append((table, handle))
        return handle

    def _bytes(self, array):
        assert array.flags.c_contiguous
        pinned = list(self._gpu.pinned.values())
        assert any(np.may_share_memory(array, memory) for memory in pinned), "not pinned"
        return array.reshape(-1).view(np.uint8)
