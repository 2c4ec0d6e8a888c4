"""A bundle's graphs in one precision, derived once and cached."""

import hashlib
import io
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from teascout.core.bundle import SCALES, Bundle
from teascout.core.files import cache_dir, write_atomically
from teascout.core.manifest import Precision

_DERIVATION = 3  # raise it when the same bundle would give other graphs


@dataclass(frozen=True)
class Graphs:
    """ONNX files. A name is a hash of what went in, so it can key further caches."""

    front: Path | None
    detectors: tuple[Path, ...]
    features: Path

    @property
    def paths(self) -> list[Path]:
        """In the order of the manifest's `graphs`."""
        return [path for path in (self.front, *self.detectors, self.features) if path]


def derive_graphs(bundle: Bundle, precision: Precision, symmetric: bool) -> Graphs:
    """`symmetric` picks TensorRT's dialect of INT8 over the CPU's."""
    manifest = bundle.manifest

    def derived(name: str) -> Path:
        scales = None
        if precision == "int8":
            scales = (manifest.files[SCALES], manifest.files.get(rounding_file(name)), symmetric)
        key = hashlib.sha256(repr((_DERIVATION, manifest.files[name], scales)).encode()).hexdigest()
        path = cache_dir("graphs") / f"{key[:24]}-{precision}.onnx"
        if not path.exists():
            write_atomically(path, derived_graph(bundle, name, precision, symmetric))
        return path

    return Graphs(
        derived(manifest.front) if manifest.front else None,
        tuple(derived(detector.graph) for detector in manifest.detectors),
        derived(manifest.features),
    )


def derived_graph(bundle: Bundle, name: str, precision: Precision, symmetric: bool) -> bytes:
    # Imported here: a warm start never needs onnx, which is slow to load.
    from teascout.core.precision import in_fp16, in_fp32
    from teascout.core.quantize import quantized

    model = (in_fp16 if precision == "fp16" else in_fp32)(bundle.contents[name])
    if precision == "int8":
        scales = json.loads(bundle.contents[SCALES])[name]
        floats = scales["float_layers"]
        if symmetric:
            floats = scales.get("symmetric_float_layers", floats)
        quantized(model, scales["ranges"], floats, symmetric, corrections_of(bundle, name))
    return model.SerializeToString()


def rounding_file(graph_name: str) -> str:
    return f"{Path(graph_name).stem}-rounding.npz"


def corrections_of(bundle: Bundle, graph_name: str) -> dict[str, np.ndarray]:
    content = bundle.contents.get(rounding_file(graph_name))
    return dict(np.load(io.BytesIO(content), allow_pickle=False)) if content else {}
