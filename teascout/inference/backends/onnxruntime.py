"""ONNX Runtime on the CPU: the fallback that runs everywhere, and the reference for the others."""

import os
import platform
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from teascout.bundle.graphs import DetectorGraphs, Graphs
from teascout.bundle.manifest import Precision
from teascout.core.errors import BackendError
from teascout.core.machine import cores
from teascout.inference.backends.base import for_square

_CPUS = Path("/sys/devices/system/cpu")


def _refuse_where_it_would_abort() -> None:
    """Up to 1.23, the last for Python 3.10, its import ends the process, with no exception."""
    if platform.machine() != "aarch64":
        return
    cpus = (flag.parent for flag in _CPUS.glob("cpu*/online") if flag.read_text().strip() == "0")
    if any((cpu / "cpufreq").exists() for cpu in cpus):
        installed = version("onnxruntime")
        if tuple(map(int, installed.split(".")[:2])) <= (1, 23):
            raise BackendError(
                f"ONNX Runtime {installed} would crash here, because some cores are switched off; "
                "use TensorRT, or choose a power mode with all cores on with `sudo nvpmodel -m`"
            )


_refuse_where_it_would_abort()
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import

import onnxruntime  # noqa: E402


def open_session(graph: Path | bytes, threads: int) -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = max(1, threads)
    options.log_severity_level = 3
    # Several sessions take turns; a pool that spins while idle steals the next one's cores.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no narrower base
        raise BackendError(f"ONNX Runtime cannot load a graph: {error}") from error


class OnnxRuntimeBackend:
    """Sessions are safe to share between threads, so it is its own runner."""

    precisions: ClassVar[tuple[Precision, ...]] = ("int8", "fp32")
    symmetric: ClassVar[bool] = False

    def __init__(self, graphs: Graphs, lanes: int) -> None:
        self._graphs, self._threads = graphs, cores() // lanes
        self._sessions: dict[Path, Any] = {}
        self._opening = threading.Lock()
        _, detectors = self._detection(next(iter(graphs.by_side.values())))
        self._pool = ThreadPoolExecutor(max(1, (len(detectors) - 1) * lanes), "detector")

    def runner(self) -> "OnnxRuntimeBackend":
        return self

    def detect(self, square_bgr: np.ndarray, parallel: bool = True) -> list[np.ndarray]:
        front, detectors = self._detection(for_square(self._graphs.by_side, square_bgr))
        feed = {"pixels": square_bgr}
        if front:
            names = [output.name for output in front.get_outputs()]
            feed = dict(zip(names, front.run(None, feed), strict=True))
        here = 1 if parallel else len(detectors)
        pending = [self._pool.submit(session.run, None, feed) for session in detectors[here:]]
        outputs = [session.run(None, feed) for session in detectors[:here]]
        return [raw for raw, *_ in outputs + [future.result() for future in pending]]

    def describe(self, crops_bgr: np.ndarray) -> np.ndarray:
        session = self._session(self._graphs.features, self._threads)
        return session.run(None, {"pixels": crops_bgr})[0]

    def _detection(self, graphs: DetectorGraphs) -> tuple[Any, list[Any]]:
        front = self._session(graphs.front, self._threads) if graphs.front else None
        each = self._threads // len(graphs.detectors)
        return front, [self._session(path, each) for path in graphs.detectors]

    def _session(self, path: Path, threads: int) -> Any:
        """Opened when first needed."""
        with self._opening:
            if path not in self._sessions:
                self._sessions[path] = open_session(path, threads)
            return self._sessions[path]
