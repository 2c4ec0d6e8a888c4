"""What each layer costs in float, and how much it alone disturbs the outputs in INT8."""

import json
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnx

from teascout.core.bundle import SCALES, Bundle
from teascout.core.dataset import LabelledPhoto
from teascout.core.heads import decoder_for
from teascout.core.images import read_bgr
from teascout.core.machine import cores
from teascout.core.precision import in_fp32
from teascout.core.preprocess import leaf_crops, letterbox
from teascout.core.progress import track
from teascout.core.quantize import quantizable_convs
from teascout.inference.backends.onnxruntime import open_session
from teascout.inference.graphs import derived_graph
from teascout.inference.scout import MAX_LANES

_BEST_ROWS = 30  # of a detector's output; the rest are background
_CROPS = 16
_PRODUCTS_A_VALUE = 30  # writing a float and converting it takes about as long as this many


@dataclass(frozen=True)
class Layer:
    graph: str
    name: str  # of its weights
    products: int  # multiplications for one picture or crop
    values: int  # that it writes

    @property
    def cost(self) -> int:
        return self.products + _PRODUCTS_A_VALUE * self.values


def layers_of(bundle: Bundle) -> list[Layer]:
    """Every layer that INT8 could hold."""
    layers = []
    for name in bundle.manifest.graphs:
        graph = onnx.shape_inference.infer_shapes(in_fp32(bundle.contents[name])).graph
        weights = {weight.name: weight.dims for weight in graph.initializer}
        shapes = {v.name: v.type.tensor_type.shape.dim for v in (*graph.value_info, *graph.output)}
        for conv in quantizable_convs(graph):
            filters, *taps = weights[conv.input[1]]
            sides = [max(1, dim.dim_value) for dim in shapes.get(conv.output[0], [])[2:]]
            values = filters * int(np.prod(sides))
            layers.append(Layer(name, conv.input[1], values * int(np.prod(taps)), values))
    return layers


def with_float_layers(bundle: Bundle, layers: Collection[Layer], symmetric: bool) -> Bundle:
    """Keep just these layers in float, in one dialect."""
    scales = json.loads(bundle.contents[SCALES])
    for graph, entry in scales.items():
        entry.setdefault("symmetric_float_layers", entry["float_layers"])
        key = "symmetric_float_layers" if symmetric else "float_layers"
        entry[key] = sorted(layer.name for layer in layers if layer.graph == graph)
    return bundle.with_files({SCALES: json.dumps(scales).encode()})


class Probe:
    """Runs a few photos with one layer at a time in INT8."""

    def __init__(
        self, bundle: Bundle, layers: Sequence[Layer], photos: Sequence[LabelledPhoto]
    ) -> None:
        self._bundle, self._layers = bundle, layers
        self._manifest = manifest = bundle.manifest
        self._decoders = {d.graph: decoder_for(d, manifest) for d in manifest.detectors}
        self._squares, crops = [], []
        for photo in photos:
            image = read_bgr(photo.path)
            self._squares.append(letterbox(image, manifest.detector_px, manifest.centred)[0][None])
            boxes = photo.boxes_px(*image.shape[1::-1])[: 1 + _CROPS // len(photos)]
            crops.append(leaf_crops(image, boxes, manifest.crop_px))
        self._crops = np.concatenate(crops)

    def disturbances(self, symmetric: bool) -> np.ndarray:
        """Each layer's squared error, as a share of the output's variance. They roughly add up."""
        with ThreadPoolExecutor(min(cores(), MAX_LANES)) as pool:
            each = pool.map(lambda layer: self._disturbance(layer, symmetric), self._layers)
            return np.array(list(track(each, "ranking layers", len(self._layers))))

    def _disturbance(self, layer: Layer, symmetric: bool) -> float:
        alone = with_float_layers(self._bundle, set(self._layers) - {layer}, symmetric)
        session = open_session(derived_graph(alone, layer.graph, "int8", symmetric), 1)
        if layer.graph == self._manifest.features:
            got = session.run(None, {"pixels": self._crops})[0]
            return float(np.square(got - self._features).mean() / (self._features.var() + 1e-12))
        if layer.graph == self._manifest.front:
            feeds = self._through_front(session)
            return sum(self._error(g, _raw(self._float[g], feeds)) for g in self._decoders)
        return self._error(layer.graph, _raw(session, self._feeds))

    def _error(self, graph: str, got: np.ndarray) -> float:
        decoder, expected = self._decoders[graph], self._raws[graph]
        best = np.argsort(-decoder.scores(expected))[:, :_BEST_ROWS, None]
        ours, theirs = (decoder.columns(np.take_along_axis(r, best, 1)) for r in (got, expected))
        return sum(
            float(np.square(a - b).mean() / (b.var((0, 1)).mean() + 1e-12))
            for a, b in zip(ours, theirs, strict=True)
        )

    def _through_front(self, session: Any) -> list[dict[str, np.ndarray]]:
        names = [output.name for output in session.get_outputs()]
        return [
            dict(zip(names, session.run(None, {"pixels": square}), strict=True))
            for square in self._squares
        ]

    @cached_property
    def _float(self) -> dict[str, Any]:
        return {
            name: open_session(derived_graph(self._bundle, name, "fp32", False), 1)
            for name in self._manifest.graphs
        }

    @cached_property
    def _feeds(self) -> list[dict[str, np.ndarray]]:
        if self._manifest.front:
            return self._through_front(self._float[self._manifest.front])
        return [{"pixels": square} for square in self._squares]

    @cached_property
    def _raws(self) -> dict[str, np.ndarray]:
        return {graph: _raw(self._float[graph], self._feeds) for graph in self._decoders}

    @cached_property
    def _features(self) -> np.ndarray:
        return self._float[self._manifest.features].run(None, {"pixels": self._crops})[0]


def _raw(session: Any, feeds: Sequence[dict[str, np.ndarray]]) -> np.ndarray:
    return np.concatenate([session.run(None, feed)[0] for feed in feeds])
