"""A transformer's INT8 linear layers, rewritten as 1 x 1 convolutions over its tokens."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from teascout.bundle.precision import inferred_values, replace_nodes

_ROW_AXIS = "pointwise@axis"


def as_convolutions(model: onnx.ModelProto) -> None:
    """Rewrite a graph from `quantized` in place. It computes the same."""
    graph = model.graph
    ranks = {value.name: len(value.type.tensor_type.shape.dim) for value in inferred_values(model)}
    producers = {node.output[0]: node for node in graph.node}
    readers = {name: node for node in graph.node for name in node.input}
    stored = {tensor.name: tensor for tensor in graph.initializer}
    replaced: dict[str, list[onnx.NodeProto]] = {}
    for node in graph.node:
        steps = stored.get(f"{node.input[1]}@q") if node.op_type == "MatMul" else None
        if steps is None or ranks.get(node.input[0]) != 3:
            continue
        weight, add = producers[node.input[1]], readers[node.output[0]]
        filters = numpy_helper.to_array(steps).T[:, :, None, None]
        steps.CopyFrom(numpy_helper.from_array(filters, steps.name))
        weight.attribute[0].i = 0  # the axis of its scales
        (bias,) = set(add.input) - {node.output[0]}
        replaced[node.output[0]] = []
        replaced[add.output[0]] = _convolution(node.input[0], weight.output[0], bias, add.output[0])
    if replaced:
        graph.initializer.append(numpy_helper.from_array(np.array([1], np.int64), _ROW_AXIS))
        replace_nodes(graph, [new for n in graph.node for new in replaced.get(n.output[0], [n])])
        del graph.value_info[:]


def _convolution(tokens: str, weight: str, bias: str, output: str) -> list[onnx.NodeProto]:
    """The tokens are a picture of one row. A runtime that keeps channels last copies nothing."""
    row, planes, mixed, mixed_row = (f"{output}@pointwise{n}" for n in range(4))
    return [
        helper.make_node("Unsqueeze", [tokens, _ROW_AXIS], [row]),
        helper.make_node("Transpose", [row], [planes], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", [planes, weight, bias], [mixed]),
        helper.make_node("Transpose", [mixed], [mixed_row], perm=[0, 2, 3, 1]),
        helper.make_node("Squeeze", [mixed_row, _ROW_AXIS], [output]),
    ]
