"""OpenVINO on the CPU: the fastest backend on x86."""

import locale
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np

from teascout.bundle.graphs import DetectorGraphs, Graphs
from teascout.bundle.manifest import Precision
from teascout.core.errors import BackendError
from teascout.core.files import cache_dir, write_atomically
from teascout.core.machine import cores
from teascout.inference.backends.base import for_square

# Importing openvino also loads its model converter, which reports to Intel. It copes without.
_absent: Any = None
sys.modules.setdefault("openvino.tools.ovc", _absent)

import openvino  # noqa: E402

_CROP_BATCH = 2  # a free batch size is slower, as is 1; a larger one is no quicker
_VNNI = 23, 28  # OpenCV's numbers for AVX512-VNNI and AVX-VNNI
_COMPILING = threading.Lock()


@cache
def _core() -> Any:
    """One for good: each swaps the signal stack, and once two are freed a signal is a crash."""
    return openvino.Core()


@contextmanager
def _locale_kept() -> Iterator[None]:
    """A compilation sets the C locale for a while; two that overlap would leave it set."""
    with _COMPILING:
        before = locale.setlocale(locale.LC_ALL)
        try:
            yield
        finally:
            locale.setlocale(locale.LC_ALL, before)


class OpenVinoBackend:
    precisions: ClassVar[tuple[Precision, ...]] = ("int8", "fp32")
    symmetric: ClassVar[bool] = False

    def __init__(self, graphs: Graphs, lanes: int) -> None:
        self._graphs, self._threads = graphs, cores() // lanes
        self._ready = [_Runner(graphs, self._threads)]

    def runner(self) -> "_Runner":
        try:
            return self._ready.pop()
        except IndexError:
            return _Runner(self._graphs, self._threads)


def _compiled(jobs: list[tuple[Path, int]]) -> list[Any]:
    """A model for each graph and number of threads."""

    def one(path: Path, threads: int) -> Any:
        settings = {
            "CACHE_DIR": str(cache_dir("openvino")),
            "INFERENCE_PRECISION_HINT": "f32",  # or some CPUs would choose bfloat16
            "ENABLE_CPU_PINNING": False,
            "INFERENCE_NUM_THREADS": max(1, threads),
        }
        try:
            return _core().compile_model(str(path), "CPU", settings)
        except RuntimeError as error:
            raise BackendError(f"OpenVINO cannot compile {path}: {error}") from error

    # In turn, they would be a third of a warm start.
    with _locale_kept(), ThreadPoolExecutor(cores(), "compile") as pool:
        _core()  # here, or each thread could make its own
        return list(pool.map(lambda job: one(*job), jobs))


def _tuned_reader(path: Path) -> Path:
    """Without VNNI, OpenVINO's INT8 products are slower than FP32's, and its convolutions fast."""
    pointwise = not any(map(cv2.checkHardwareSupport, _VNNI))
    fixed = path.with_suffix(f".{_CROP_BATCH}{'-pointwise' * pointwise}.onnx")
    with _COMPILING:  # or a second lane would replace the file that the first is compiling
        if not fixed.exists() or fixed.stat().st_mtime_ns < path.stat().st_mtime_ns:
            import onnx

            from teascout.bundle.pointwise import as_convolutions

            model = onnx.load(path)
            if pointwise:
                as_convolutions(model)
            model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = _CROP_BATCH
            write_atomically(fixed, model.SerializeToString())
    return fixed


class _Runner:
    """With models of its own: OpenVINO then infers on the calling thread, a tenth faster.

    What every picture needs is compiled at once; the rest, when it is needed.
    """

    def __init__(self, graphs: Graphs, threads: int) -> None:
        self._graphs, self._threads = graphs, threads
        whole = next(iter(graphs.by_side.values()))
        reading = _tuned_reader(graphs.features), threads
        reader, *models = _compiled([reading, *_Detection.jobs(whole, threads)])
        self._detections = {whole: _Detection(whole, models)}
        self._reader = reader.create_infer_request()
        # Copying is cheaper than to have OpenVINO wrap each batch in a tensor.
        self._batch = self._reader.get_input_tensor().data

    def detect(self, square_bgr: np.ndarray, parallel: bool = True) -> list[np.ndarray]:
        graphs = for_square(self._graphs.by_side, square_bgr)
        if graphs not in self._detections:
            models = _compiled(_Detection.jobs(graphs, self._threads))
            self._detections[graphs] = _Detection(graphs, models)
        return self._detections[graphs](square_bgr, parallel)

    def describe(self, crops_bgr: np.ndarray) -> np.ndarray:
        rows = []
        for start in range(0, len(crops_bgr), _CROP_BATCH):
            some = crops_bgr[start : start + _CROP_BATCH]
            self._batch[: len(some)] = some
            rows.append(self._reader.infer()[0][: len(some)])
        return np.concatenate(rows)


class _Detection:
    """The front and the detectors, for one size of square."""

    @staticmethod
    def jobs(graphs: DetectorGraphs, threads: int) -> list[tuple[Path, int]]:
        each = threads // len(graphs.detectors)
        return [(path, threads if path == graphs.front else each) for path in graphs.paths]

    def __init__(self, graphs: DetectorGraphs, detectors: list[Any]) -> None:
        self._front = detectors.pop(0).create_infer_request() if graphs.front else None
        self._detectors = [model.create_infer_request() for model in detectors]
        # The requests share tensors, so nothing is copied between graphs.
        pixels = (self._front or self._detectors[0]).get_input_tensor()
        for model, request in zip(detectors, self._detectors, strict=True):
            for port in model.inputs:
                shared = self._front.get_tensor(port.any_name) if self._front else pixels
                request.set_tensor(port, shared)
        self._square = pixels.data

    def __call__(self, square_bgr: np.ndarray, parallel: bool) -> list[np.ndarray]:
        self._square[:] = square_bgr
        if self._front:
            self._front.infer(share_outputs=True)
        here = 1 if parallel else len(self._detectors)
        for request in self._detectors[here:]:
            request.start_async()
        for request in self._detectors[:here]:
            request.infer(share_outputs=True)
        for request in self._detectors[here:]:
            request.wait()
        return [request.get_output_tensor().data.copy() for request in self._detectors]
