"""NVIDIA's own code: TensorRT-RTX builds with no GPU; the rest needs TensorRT and a GPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx.parser
import pytest

from teascout.bundle.files import Bundle
from teascout.bundle.graphs import derive_graphs
from teascout.core.errors import BackendError
from teascout.inference import selftest
from teascout.inference.backends.base import MAX_CROPS
from teascout.inference.backends.cuda import open_cuda
from teascout.inference.backends.tensorrt import TensorRtBackend, import_tensorrt
from teascout.inference.backends.tensorrt_builder import Engines
from tests.inference.backends.real_names import compared

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*no-ops in TensorRT-RTX"),
    pytest.mark.xdist_group("trained"),
]


# Before you add one, find it in onnx-tensorrt's docs/operators.md for 10.3 or earlier.
OPERATORS = {
    *("Add", "AveragePool", "Cast", "Concat", "Conv", "DequantizeLinear", "Div", "Erf", "Expand"),
    *("Gather", "Gemm", "LayerNormalization", "MatMul", "MaxPool", "Mul", "QuantizeLinear"),
    *("ReduceMax", "ReduceMean", "ReduceSum", "Relu", "Reshape", "Resize", "Shape", "Sigmoid"),
    *("Slice", "Softmax", "Split", "Squeeze", "Sub", "Transpose", "Unsqueeze"),
    *("Abs", "Atan", "Clip", "Less", "ReduceMin", "Sqrt", "Where"),  # for hue and saturation
}
TYPES = {getattr(onnx.TensorProto, name) for name in ("FLOAT", "FLOAT16", "INT8", "INT32", "INT64")}


@pytest.fixture(params=["starter", "trunk_bundle", "field", "paper"])
def bundle(request):
    if request.param in ("field", "paper"):
        return Bundle.open(request.getfixturevalue("tiny_bundles")[request.param])
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def rtx():
    return pytest.importorskip("tensorrt_rtx_bindings", reason="needs TensorRT-RTX")


@pytest.mark.parametrize("precision", TensorRtBackend.precisions)
def test_graphs_hold_only_what_tensorrt_10_3_parses(bundle, precision):
    for path in derive_graphs(bundle, precision, symmetric=True).paths:
        model = onnx.load(path)
        onnx.checker.check_model(model, full_check=True)
        assert [(o.domain, 9 <= o.version <= 20) for o in model.opset_import] == [("", True)]
        assert {node.op_type for node in model.graph.node} <= OPERATORS
        assert {tensor.data_type for tensor in model.graph.initializer} <= TYPES
        # It takes uint8 at a network's edge only, and no zero point but 0.
        assert {node.op_type for node in model.graph.node if "pixels" in node.input} <= {"Cast"}
        zeros = [t for t in model.graph.initializer if t.name.endswith("@zero")]
        assert not any(onnx.numpy_helper.to_array(zero).any() for zero in zeros)


@pytest.mark.parametrize("precision", TensorRtBackend.precisions)
def test_rtx_builds_every_graph(rtx, bundle, precision):
    graphs = derive_graphs(bundle, precision, symmetric=True)
    for path in graphs.paths:
        max_batch = MAX_CROPS if path == graphs.features else 1
        assert Engines(rtx, "no GPU").build(path.read_bytes(), path.name, max_batch)


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ("(float[1,4] x) => (float[1,4] y) {y = NoSuchLayer(x)}", "cannot parse it: .*[Pp]lugin"),
        ("(float[1,n] x) => (float[1,n] y) {y = Neg(x)}", "cannot build it: .*profile"),
    ],
)
def test_rtx_failures_name_their_cause(rtx, graph, cause, capfd):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 18]> g {graph}')
    with pytest.raises(BackendError, match=cause):
        Engines(rtx, "no GPU").build(model.SerializeToString(), "it", 1)
    assert capfd.readouterr().out == ""


def test_rtx_has_every_name_of_the_stand_in(rtx):
    assert [name for name, found in compared(rtx) if not found] == []


def test_the_name_check_notices_a_changed_parameter(rtx):
    class Builder:
        def create_network(self, options): ...
        def create_builder_config(self): ...
        def build_serialized_network(self, network): ...
        def build_engine(self): ...

    results = dict(compared(rtx.Builder, Builder, "Builder."))
    assert [name for name, found in results.items() if found] == ["Builder.create_builder_config"]


@pytest.mark.parametrize("precision", TensorRtBackend.precisions)
def test_on_a_gpu_engines_pass_the_self_test_from_another_thread(starter, precision):
    try:
        import_tensorrt()
        open_cuda()
    except BackendError as error:
        pytest.skip(f"needs TensorRT and a GPU: {error}")
    runner = TensorRtBackend(derive_graphs(starter, precision, symmetric=True), 1).runner()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(selftest.check, starter, runner, precision).result()
    for square in selftest.Cases.of(starter).squares_bgr:
        pairs = zip(runner.detect(square[None]), runner.detect(square[None], False), strict=True)
        assert all(np.array_equal(parallel, serial) for parallel, serial in pairs)
