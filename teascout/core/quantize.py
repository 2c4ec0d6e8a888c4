"""INT8 Q/DQ graphs, derived from a float graph and the ranges that calibration measured.

One set of ranges serves two dialects. TensorRT takes only signed, symmetric values. A CPU
is fastest with unsigned activations, which also keep one more bit after a ReLU.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from teascout.core.precision import replace_nodes

Ranges = Mapping[str, Sequence[float]]  # lowest and highest value of a tensor, by name

_MOVES_VALUES = {"Concat", "Resize", "MaxPool"}
_MIN_CHANNELS = 3


def quantizable_convs(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Convolutions worth doing in INT8: not those on the two maps of hue or spatial attention."""
    shapes = {weight.name: weight.dims for weight in graph.initializer}
    return [
        node
        for node in graph.node
        if node.op_type == "Conv"
        and node.input[1] in shapes
        and shapes[node.input[1]][1] * _groups(node) >= _MIN_CHANNELS
    ]


def tensor_groups(graph: onnx.GraphProto, convs: Sequence[onnx.NodeProto]) -> list[set[str]]:
    """The tensors to quantize for these convolutions, in sets that must share one scale.

    With one scale on both sides, concatenation, pooling and upsampling stay in INT8.
    """
    producers = {name: node for node in graph.node for name in node.output}

    def sources(name: str) -> set[str]:
        node = producers.get(name)
        if node is None or node.op_type not in _MOVES_VALUES:
            return {name}
        inputs = node.input if node.op_type == "Concat" else node.input[:1]
        return {name}.union(*map(sources, inputs))

    groups: list[set[str]] = []
    for conv in convs:
        group = sources(conv.input[0])
        touching = [other for other in groups if other & group]
        groups = [other for other in groups if not other & group] + [group.union(*touching)]
    return groups


def quantized(
    model: onnx.ModelProto, ranges: Ranges, float_layers: Collection[str], symmetric: bool
) -> onnx.ModelProto:
    """Rewrite `model` in place. Layers are named by their weights; `float_layers` stay float."""
    graph = model.graph
    convs = [conv for conv in quantizable_convs(graph) if conv.input[1] not in float_layers]
    weights = {weight.name: weight for weight in graph.initializer}
    nodes = []
    for name, conv in {conv.input[1]: conv for conv in convs}.items():
        nodes.append(_quantize_weight(graph, weights[name], _weight_levels(conv, symmetric)))

    pairs = {}
    for group in tensor_groups(graph, convs):
        low, high = min(ranges[name][0] for name in group), max(ranges[name][1] for name in group)
        for name in sorted(group):
            pairs[name] = _quantize_tensor(graph, name, low, high, symmetric)
    for value in graph.input:
        nodes += pairs.get(value.name, [])
    for node in graph.node:
        if not (node.op_type == "Conv" and node.input[1] in float_layers):
            node.input[:] = [f"{name}@dq" if name in pairs else name for name in node.input]
        nodes += [node, *(added for name in node.output for added in pairs.get(name, []))]
    replace_nodes(graph, nodes)
    return model


def _groups(conv: onnx.NodeProto) -> int:
    return next((attribute.i for attribute in conv.attribute if attribute.name == "group"), 1)


def _weight_levels(conv: onnx.NodeProto, symmetric: bool) -> int:
    # x86 without VNNI adds pairs of products in 16 bits, which full 8-bit weights overflow.
    return 127 if symmetric or _groups(conv) > 16 else 64


def _quantize_weight(
    graph: onnx.GraphProto, weight: onnx.TensorProto, levels: int
) -> onnx.NodeProto:
    name, values = weight.name, numpy_helper.to_array(weight)
    scales = np.maximum(np.abs(values).max((1, 2, 3)), 1e-6) / np.float32(levels)
    exact = (values / scales[:, None, None, None]).reshape(len(values), -1)
    # Carrying each rounding error to the next weight keeps the sum of a filter true. Inputs are
    # mostly positive and alike, so that sum decides much of the output.
    steps = np.diff(exact.astype(np.float64).cumsum(1).round(), prepend=0).clip(-levels, levels)
    weight.CopyFrom(
        numpy_helper.from_array(steps.astype(np.int8).reshape(values.shape), f"{name}@q")
    )
    parameters = _parameters(graph, name, scales, np.zeros(len(scales), np.int8))
    return helper.make_node("DequantizeLinear", [f"{name}@q", *parameters], [name], axis=0)


def _quantize_tensor(
    graph: onnx.GraphProto, name: str, low: float, high: float, symmetric: bool
) -> list[onnx.NodeProto]:
    reach = max(-low, high, 1e-6)
    if symmetric:
        scale, zero = reach / 127, np.array(0, np.int8)
    elif low >= 0:
        scale, zero = reach / 255, np.array(0, np.uint8)
    else:
        scale = (max(high, 0) - low) / 255
        zero = np.array(round(-low / scale), np.uint8)
    parameters = _parameters(graph, name, np.array(scale), zero)
    return [
        helper.make_node("QuantizeLinear", [name, *parameters], [f"{name}@q"]),
        helper.make_node("DequantizeLinear", [f"{name}@q", *parameters], [f"{name}@dq"]),
    ]


def _parameters(
    graph: onnx.GraphProto, name: str, scale: np.ndarray, zero: np.ndarray
) -> list[str]:
    names = [f"{name}@scale", f"{name}@zero"]
    graph.initializer.extend(map(numpy_helper.from_array, (scale.astype(np.float32), zero), names))
    return names
