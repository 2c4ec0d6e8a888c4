"""TensorRT on an NVIDIA GPU: the backend of a Jetson."""

from typing import Any, ClassVar

from teascout.core.errors import BackendError
from teascout.core.manifest import Precision
from teascout.inference.backends.base import MAX_CROPS
from teascout.inference.backends.cuda import open_cuda
from teascout.inference.backends.tensorrt_builder import Engines
from teascout.inference.backends.tensorrt_runner import TensorRtRunner
from teascout.inference.graphs import Graphs

OLDEST = (10, 3)


def import_tensorrt() -> Any:
    try:
        import tensorrt
    except ImportError as error:
        raise BackendError(f"TensorRT does not load ({error})") from error
    if tuple(map(int, tensorrt.__version__.split(".")[:2])) < OLDEST:
        raise BackendError(
            f"TensorRT {tensorrt.__version__} is too old; install 10.3 or later (JetPack 6.1)"
        )
    return tensorrt


class TensorRtBackend:
    """Holds the engines, which its runners share."""

    precisions: ClassVar[tuple[Precision, ...]] = ("int8", "fp16", "fp32")
    symmetric: ClassVar[bool] = True

    def __init__(self, graphs: Graphs, lanes: int) -> None:
        cuda = open_cuda()
        self._trt = import_tensorrt()
        engines = Engines(self._trt, cuda.gpu)
        with cuda.current():
            self._front = engines.load(graphs.front, "the front", 1) if graphs.front else None
            self._detectors = [
                engines.load(graph, f"detector {number}", 1)
                for number, graph in enumerate(graphs.detectors, 1)
            ]
            self._features = engines.load(graphs.features, "the leaf features", MAX_CROPS)

    def runner(self) -> TensorRtRunner:
        return TensorRtRunner(self._trt, open_cuda(), self._front, self._detectors, self._features)
