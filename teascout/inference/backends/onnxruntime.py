"""ONNX Runtime on the CPU: the fallback that runs everywhere, and the reference for the others."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from teascout.core.errors import BackendError
from teascout.core.machine import cores
from teascout.core.manifest import Precision
from teascout.inference.graphs import Graphs

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import

import onnxruntime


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
        threads, count = cores() // lanes, len(graphs.detectors)
        self._front = open_session(graphs.front, threads) if graphs.front else None
        self._detectors = [open_session(path, threads // count) for path in graphs.detectors]
        self._features = open_session(graphs.features, threads)
        self._pool = ThreadPoolExecutor(max(1, (count - 1) * lanes), "detector")

    def runner(self) -> "OnnxRuntimeBackend":
        return self

    def detect(self, square_bgr: np.ndarray, parallel: bool = True) -> list[np.ndarray]:
        feed = {"pixels": square_bgr}
        if self._front:
            names = [output.name for output in self._front.get_outputs()]
            feed = dict(zip(names, self._front.run(None, feed), strict=True))
        here = 1 if parallel else len(self._detectors)
        pending = [self._pool.submit(session.run, None, feed) for session in self._detectors[here:]]
        outputs = [session.run(None, feed) for session in self._detectors[:here]]
        return [raw for raw, *_ in outputs + [future.result() for future in pending]]

    def describe(self, crops_bgr: np.ndarray) -> np.ndarray:
        return self._features.run(None, {"pixels": crops_bgr})[0]
