"""The part of TensorRT that teascout calls, computed by ONNX Runtime in a stand-in GPU's memory.

It has nothing else, so a call that is not here fails the tests, and `real_names.py` holds every
public name and parameter here to the real bindings.
"""

import math
from enum import IntEnum
from functools import cache, partial

import numpy as np
import onnx

from teascout.inference.backends.onnxruntime import open_session

__version__ = "10.3.0"

_gpu = None  # a test's stand_in_gpu.Gpu
_builds = []  # for each build, whether it began with timings
_refuses = None  # an ONNX operator that makes a build fail


class NetworkDefinitionCreationFlag(IntEnum):
    STRONGLY_TYPED = 5  # not the real number, which differs between versions


class MemoryPoolType(IntEnum):
    WORKSPACE = 0


class TensorIOMode(IntEnum):
    INPUT = 1
    OUTPUT = 2


def nptype(trt_type):
    return onnx.helper.tensor_dtype_to_np_dtype(trt_type).type


class ILogger:
    class Severity(IntEnum):
        ERROR = 1

    def log(self, severity, msg): ...


class IProgressMonitor:
    def phase_start(self, phase_name, parent_phase, num_steps): ...

    def step_complete(self, phase_name, step): ...

    def phase_finish(self, phase_name): ...


class ITensor:
    name = shape = None

    def __init__(self, value):
        self.name, self._type = value.name, value.type.tensor_type.elem_type
        self.shape = tuple(dim.dim_value or -1 for dim in value.type.tensor_type.shape.dim)


class INetworkDefinition:
    @property
    def num_inputs(self):
        return len(self._model.graph.input)

    def get_input(self, index):
        return ITensor(self._model.graph.input[index])


class ParserError:
    def desc(self):
        return "not ONNX"


class OnnxParser:
    num_errors = 0

    def __init__(self, network, logger):
        self._network = network

    def parse(self, model):
        self._network._model = onnx.load_from_string(model)
        self.num_errors = int(not self._network._model.graph.node)
        return not self.num_errors

    def get_error(self, index):
        return ParserError()


class IOptimizationProfile:
    def set_shape(self, input, min, opt, max):
        assert min[0] <= opt[0] <= max[0]
        self._max_batch = max[0]


class ITimingCache:
    def serialize(self):
        return b"timings"


class IBuilderConfig:
    progress_monitor = None
    _max_batch = 0

    def set_memory_pool_limit(self, pool, pool_size): ...

    def add_optimization_profile(self, profile):
        self._max_batch = profile._max_batch

    def create_timing_cache(self, serialized_timing_cache):
        assert serialized_timing_cache in (b"", b"timings"), "a damaged timing cache"
        self._warm = bool(serialized_timing_cache)
        return ITimingCache()

    def set_timing_cache(self, cache, ignore_mismatch):
        return True


class Builder:
    def __init__(self, logger):
        self._logger = logger

    def create_network(self, flags):
        assert flags == 1 << NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return INetworkDefinition()

    def create_builder_config(self):
        return IBuilderConfig()

    def create_optimization_profile(self):
        return IOptimizationProfile()

    def build_serialized_network(self, network, config):
        _builds.append(config._warm)
        config.progress_monitor.phase_start("Building", None, 1)
        carry_on = config.progress_monitor.step_complete("Building", 0)
        config.progress_monitor.phase_finish("Building")
        if not carry_on or any(node.op_type == _refuses for node in network._model.graph.node):
            self._logger.log(ILogger.Severity.ERROR, f"no implementation for {_refuses}")
            return None
        header = f"{__version__} {_gpu.name}\n{config._max_batch}\n"
        return header.encode() + network._model.SerializeToString()


class Runtime:
    def __init__(self, logger): ...

    def deserialize_cuda_engine(self, serialized_engine):
        _gpu.note("load engine")
        platform, max_batch, graph = serialized_engine.split(b"\n", 2)
        if platform.decode() != f"{__version__} {_gpu.name}":
            return None
        return ICudaEngine(graph, int(max_batch))


_session = cache(partial(open_session, threads=1))


class ICudaEngine:
    def __init__(self, content, max_batch):
        graph = onnx.load_from_string(content).graph
        self._content, self._max_batch = content, max_batch
        self._inputs = [value.name for value in graph.input]
        self._outputs = [value.name for value in graph.output]
        self._tensors = {value.name: ITensor(value) for value in (*graph.input, *graph.output)}

    @property
    def num_io_tensors(self):
        return len(self._tensors)

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_mode(self, name):
        return TensorIOMode.INPUT if name in self._inputs else TensorIOMode.OUTPUT

    def get_tensor_shape(self, name):
        return self._tensors[name].shape

    def get_tensor_dtype(self, name):
        return self._tensors[name]._type

    def create_execution_context(self):
        _gpu.note("make context")
        return IExecutionContext(self)


class IExecutionContext:
    def __init__(self, engine):
        self._engine, self._addresses = engine, {}
        self._batch, self._stream, self._set_up = -1, None, False

    def set_input_shape(self, name, shape):
        declared = self._engine.get_tensor_shape(name)
        if declared[0] > 0:
            return shape == declared
        if shape[1:] != declared[1:] or not 1 <= shape[0] <= self._engine._max_batch:
            return False
        self._set_up &= shape[0] == self._batch
        self._batch = shape[0]
        return True

    def get_tensor_shape(self, name):
        return tuple(self._batch if n < 0 else n for n in self._engine.get_tensor_shape(name))

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return True

    def execute_async_v3(self, stream_handle):
        assert self._stream in (None, stream_handle), "one context on two streams"
        self._stream = stream_handle
        if _gpu.streams[stream_handle].captured is not None and not self._set_up:
            return False  # the first run at a shape cannot be captured
        self._set_up = True
        engine = self._engine
        feed = {name: self._array(name) for name in engine._inputs}
        outputs = [self._array(name) for name in engine._outputs]

        def compute():
            results = _session(engine._content).run(None, feed)
            for output, result in zip(outputs, results, strict=True):
                output[:] = result

        _gpu.queue("execute", stream_handle, compute)
        return True

    def _array(self, name):
        shape = self.get_tensor_shape(name)
        dtype = np.dtype(nptype(self._engine.get_tensor_dtype(name)))
        memory = _gpu.view(self._addresses[name], math.prod(shape) * dtype.itemsize)
        return memory.view(dtype).reshape(shape)
