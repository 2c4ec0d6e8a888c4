"""The self-test: a backend must reproduce the FP32 outputs that the bundle recorded.

It compares raw outputs, not boxes, so it works for detectors that find nothing in drawn frames.
An error is measured against how much the reference varies from case to case: 0 is exact, and
an engine that ignores its input, or answers for another, scores 1 or more.
"""

from dataclasses import dataclass, replace

import numpy as np

from teascout.bundle.arrays import StoredArrays
from teascout.bundle.files import CASES, Bundle
from teascout.bundle.manifest import DetectorSpec, Manifest, Precision
from teascout.core.errors import BackendError
from teascout.inference.backends.base import Runner
from teascout.inference.heads import decoder_for

FLOAT_LIMIT = 0.1  # for FP32 too: GPUs multiply it as TF32, which rounds like FP16
MAX_INT8_ERROR = 0.6  # beyond this a sound graph could not be told from a broken one
MAX_INT8_LIMIT = 0.8
_SEED = 17
_FRAMES_AT_PX = (0, 960, 1920)
_CROPS = 8
# Of a tile's many rows, these are kept. Being prime, it meets every anchor shape and column.
_TILE_ROW_STEP = 7
_LEAST_SPREAD = 0.02  # so that an output that never varies is not held to zero error


@dataclass(frozen=True, eq=False)
class Cases(StoredArrays):
    squares_bgr: np.ndarray  # (frames, side, side, 3)
    crops_bgr: np.ndarray  # (crops, side, side, 3)
    raw: np.ndarray  # (frames, values): every detector's output at each side, end to end
    shapes: np.ndarray  # (sides x detectors, 2): rows and columns of each
    features: np.ndarray  # (crops, features)
    int8_errors: np.ndarray  # (measures,) of the graphs that passed the gate; 0 before that

    @classmethod
    def of(cls, bundle: Bundle) -> "Cases":
        return cls.from_bytes(bundle.contents[CASES])

    def errors(self, runner: Runner, manifest: Manifest) -> dict[str, float]:
        """Each measure, by the name of the output that it is about."""
        errors, start = {}, 0
        outputs = _detected(runner, self.squares_bgr, manifest)
        if len(outputs) != len(self.shapes):
            raise BackendError("the self-test is for other sizes; run `teascout calibrate` again")
        for (side_px, detector, whole), shape in zip(outputs, self.shapes.tolist(), strict=True):
            got = _kept_rows(_checked(whole, (len(self.raw), *shape)), side_px, manifest)
            expected = self.raw[:, start : start + got[0].size].reshape(got.shape)
            start += got[0].size
            decoder = decoder_for(detector, manifest)
            boxes, scores = map(_error, decoder.columns(got), decoder.columns(expected))
            # Leaves are a few rows among thousands, so an average could hide their loss.
            peak = np.abs(decoder.scores(got) - decoder.scores(expected)).max()
            where = "" if side_px == manifest.detector_px else " in tiles"
            errors[f"{detector.name} boxes{where}"] = boxes
            errors[f"{detector.name} scores{where}"] = scores
            errors[f"{detector.name} leaves{where}"] = float(peak)
        # An engine may treat a batch of one differently.
        parts = [runner.describe(crops) for crops in np.split(self.crops_bgr, [1])]
        features = _checked(np.concatenate(parts), self.features.shape)
        errors["features"] = _error(features, self.features)
        return errors

    def limits(self, precision: Precision) -> np.ndarray:
        """Kernels round differently, so INT8 may err twice as much as it did at the gate."""
        known = self.int8_errors * (precision == "int8")
        return np.minimum(FLOAT_LIMIT + 2 * known, MAX_INT8_LIMIT)


def check(bundle: Bundle, runner: Runner, precision: Precision) -> None:
    """Raise BackendError unless `runner` gives the bundle's reference outputs."""
    cases = Cases.of(bundle)
    errors = cases.errors(runner, bundle.manifest)
    for (name, error), limit in zip(errors.items(), cases.limits(precision), strict=True):
        if error > limit:
            raise BackendError(
                f"failed the self-test: {name} are off by {error:.2f}, limit {limit:.2f}"
            )


def warm_up(runner: Runner, manifest: Manifest, crops: int = 1) -> None:
    """Run each graph once, since a CPU backend compiles some only when they are needed."""
    for side_px in manifest.detector_sides:
        runner.detect(np.zeros((1, side_px, side_px, 3), np.uint8))
    runner.describe(np.zeros((crops, manifest.crop_px, manifest.crop_px, 3), np.uint8))


def with_cases(bundle: Bundle) -> Bundle:
    """Draw the cases, and record what ONNX Runtime makes of them in FP32."""
    from teascout.bundle.graphs import derive_graphs
    from teascout.inference.backends.onnxruntime import OnnxRuntimeBackend

    squares, crops = _drawn(bundle.manifest)
    runner = OnnxRuntimeBackend(derive_graphs(bundle, "fp32", False), 1).runner()
    outputs = _detected(runner, squares, bundle.manifest)
    kept = [_kept_rows(raw, side_px, bundle.manifest) for side_px, _, raw in outputs]
    cases = Cases(
        squares,
        crops,
        np.concatenate([raw.reshape(len(squares), -1) for raw in kept], 1),
        np.array([raw.shape[1:] for *_, raw in outputs]),
        runner.describe(crops),
        np.zeros(0),
    )
    measures = len(cases.errors(runner, bundle.manifest))
    return with_int8_errors(bundle, cases, np.zeros(measures))


def with_int8_errors(bundle: Bundle, cases: Cases, errors: np.ndarray) -> Bundle:
    return bundle.with_files({CASES: replace(cases, int8_errors=errors).to_bytes()})


def _detected(
    runner: Runner, squares_bgr: np.ndarray, manifest: Manifest
) -> list[tuple[int, DetectorSpec, np.ndarray]]:
    """For each side and detector, its output for every frame."""
    outputs = []
    for side_px in manifest.detector_sides:
        frames = [runner.detect(square[None]) for square in _patchworks(squares_bgr, side_px)]
        for index, detector in enumerate(manifest.detectors):
            outputs.append((side_px, detector, np.concatenate([each[index] for each in frames])))
    return outputs


def _patchworks(squares_bgr: np.ndarray, side_px: int) -> np.ndarray:
    """As many squares of another side. Copies are exact on any machine, so none is stored."""
    count, own_px = squares_bgr.shape[:2]
    patch, within = np.divmod(np.arange(side_px), own_px)
    source = (np.arange(count)[:, None, None] + patch[:, None] + patch) % count
    return squares_bgr[source, within[:, None], within]


def _kept_rows(raw: np.ndarray, side_px: int, manifest: Manifest) -> np.ndarray:
    return raw if side_px == manifest.detector_px else raw[:, ::_TILE_ROW_STEP]


def _drawn(manifest: Manifest) -> tuple[np.ndarray, np.ndarray]:
    from teascout.core.preprocess import leaf_crops, letterbox
    from teascout.simulation.row import HEIGHT_PX, TeaRow

    row = TeaRow(_SEED, sick_share=0.7)
    views = [row.view(x_px, HEIGHT_PX) for x_px in _FRAMES_AT_PX]
    crops = [
        leaf_crops(view.image_bgr, np.array([v.box_xyxy for v in view.leaves]), manifest.crop_px)
        for view in views
    ]
    squares = [letterbox(view.image_bgr, manifest.detector_px)[0] for view in views]
    return np.stack(squares), np.concatenate(crops)[:_CROPS]


def _checked(got: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if got.shape != shape:
        raise BackendError(f"failed the self-test: an output is {got.shape}, not {shape}")
    if not np.isfinite(got).all():
        raise BackendError("failed the self-test: an output is infinite or not a number")
    return got


def _error(got: np.ndarray, expected: np.ndarray) -> float:
    """Root mean square error of the worst case, over the spread of the reference."""
    squared = np.square(got - expected, dtype=np.float64).reshape(len(got), -1).mean(1)
    return float(np.sqrt(squared.max() / max(expected.var(0).mean(), _LEAST_SPREAD**2)))
