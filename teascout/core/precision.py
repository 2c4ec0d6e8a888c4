"""ONNX graphs in half precision: as stored in a bundle, and as run on a GPU."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_STORED = "@half"


def replace_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    copies = [onnx.NodeProto.FromString(node.SerializeToString()) for node in nodes]
    del graph.node[:]
    graph.node.extend(copies)


def stored(model: onnx.ModelProto) -> bytes:
    """Halve the weights. Casts restore them, so the file still runs in any ONNX runtime."""
    casts = []
    for weight in model.graph.initializer:
        if weight.data_type == TensorProto.FLOAT and len(weight.dims) > 1:
            casts.append(_cast(weight.name + _STORED, weight.name, TensorProto.FLOAT))
            _retype(weight, np.float16, weight.name + _STORED)
    replace_nodes(model.graph, [*casts, *model.graph.node])
    return model.SerializeToString()


def is_stored(content: bytes) -> bool:
    return any(t.name.endswith(_STORED) for t in onnx.load_from_string(content).graph.initializer)


def in_fp32(content: bytes) -> onnx.ModelProto:
    """Undo `stored`."""
    model = onnx.load_from_string(content)
    for weight in model.graph.initializer:
        if weight.name.endswith(_STORED):
            _retype(weight, np.float32, weight.name.removesuffix(_STORED))
    kept = [
        n for n in model.graph.node if not (n.op_type == "Cast" and n.input[0].endswith(_STORED))
    ]
    replace_nodes(model.graph, kept)
    return model


def in_fp16(content: bytes) -> onnx.ModelProto:
    """Compute in half precision, between inputs and outputs of unchanged type."""
    model = in_fp32(content)
    graph = model.graph
    resize_scales = {name for n in graph.node if n.op_type == "Resize" for name in n.input[1:]}
    edges = {v.name for v in (*graph.input, *graph.output) if _is_float(v)}
    for weight in graph.initializer:
        if weight.data_type == TensorProto.FLOAT and weight.name not in resize_scales:
            _retype(weight, np.float16, weight.name)
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [name + _STORED if name in edges else name for name in names]
        for attribute in node.attribute:
            if (
                node.op_type == "Cast"
                and attribute.name == "to"
                and attribute.i == TensorProto.FLOAT
            ):
                attribute.i = TensorProto.FLOAT16
            if attribute.t.data_type == TensorProto.FLOAT and node.output[0] not in resize_scales:
                _retype(attribute.t, np.float16, attribute.t.name)
    before = [
        _cast(v.name, v.name + _STORED, TensorProto.FLOAT16) for v in graph.input if _is_float(v)
    ]
    after = [
        _cast(v.name + _STORED, v.name, TensorProto.FLOAT) for v in graph.output if _is_float(v)
    ]
    replace_nodes(graph, [*before, *graph.node, *after])
    del graph.value_info[:]
    return model


def _is_float(value: onnx.ValueInfoProto) -> bool:
    return value.type.tensor_type.elem_type == TensorProto.FLOAT


def _cast(source: str, target: str, to: int) -> onnx.NodeProto:
    return helper.make_node("Cast", [source], [target], to=to)


def _retype(tensor: onnx.TensorProto, dtype: type, name: str) -> None:
    tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(dtype), name))
