import sys
from functools import partial

import pytest

from teascout.inference.backends import tensorrt
from tests.inference.backends import stand_in_tensorrt
from tests.inference.backends.stand_in_gpu import Gpu, StandInCuda


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """Gives this process a stand-in GPU and TensorRT, and an empty engine cache."""
    gpu = Gpu()
    monkeypatch.setitem(sys.modules, "tensorrt", stand_in_tensorrt)
    monkeypatch.setattr(stand_in_tensorrt, "_gpu", gpu)
    monkeypatch.setattr(stand_in_tensorrt, "_builds", [])
    monkeypatch.setattr(tensorrt, "open_cuda", partial(StandInCuda, gpu))
    monkeypatch.setattr(
        "teascout.inference.backends.tensorrt_builder.cache_dir", lambda kind: tmp_path / kind
    )
    return gpu


@pytest.fixture
def int8_fails_to_build(gpu, starter, monkeypatch):
    """The starter, allowed every precision, on a TensorRT that cannot build INT8."""
    monkeypatch.setattr(stand_in_tensorrt, "_refuses", "QuantizeLinear")
    return starter.with_manifest(precisions=("int8", "fp16", "fp32"), refused=())
