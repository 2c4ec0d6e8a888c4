import numpy as np
import onnx

from teascout.bundle.graphs import derived_graph
from teascout.bundle.pointwise import as_convolutions
from teascout.inference.backends.onnxruntime import open_session
from teascout.inference.selftest import Cases


def test_the_starters_reader_gives_the_same_features_by_convolutions(starter):
    before = derived_graph(starter, starter.manifest.features, "int8", symmetric=False)
    as_convolutions(model := onnx.load_from_string(before))
    assert sum(node.op_type == "Conv" for node in model.graph.node) > 30
    cases = Cases.of(starter)
    as_products, rewritten = (
        open_session(graph, 1).run(None, {"pixels": cases.crops_bgr})[0]
        for graph in (before, model.SerializeToString())
    )
    rounding = np.linalg.norm(as_products - cases.features)
    assert np.linalg.norm(rewritten - cases.features) < 1.3 * rounding
