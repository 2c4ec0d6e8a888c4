"""Thresholds on the validation photos, scales on the training photos, then the gate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from teascout.bundle.files import REPORT, Bundle
from teascout.calibration.gate import Gate, GateResult, Variant
from teascout.calibration.gate_report import report
from teascout.calibration.int8.scales import varied, with_even_channels, with_scales
from teascout.calibration.int8.search import Mix, Search
from teascout.calibration.int8.sensitivity import Probe, layers_of, with_float_layers
from teascout.calibration.thresholds import fitted
from teascout.core.class_names import NO_CLASS
from teascout.core.errors import BackendError, DatasetError
from teascout.core.progress import logger
from teascout.core.results import DAMAGED
from teascout.datasets.dataset import Dataset, LabelledPhoto, joined
from teascout.inference import selftest
from teascout.inference.backends import installed
from teascout.inference.selection import choose

SCALE_PHOTOS = 100
RANKING_PHOTOS = 6
MIN_GATE_PHOTOS, MAX_GATE_PHOTOS = 100, 300


def calibrated(bundle: Bundle, datasets: Sequence[Dataset]) -> Bundle:
    """The bundle with scales, thresholds, fresh self-test cases, verdicts and a report."""
    dataset = _in_order_of(bundle, datasets)
    train, val = _with_leaves_first(dataset.split("train")), dataset.split("val")
    if not any(len(photo.classes) for photo in val) or not len(train[0].classes):
        raise DatasetError(f"{dataset.root} needs boxed leaves in both train and val")
    # A small validation set is topped up; agreement with FP32 needs no unseen labels.
    spare = train[::-1][: max(0, MIN_GATE_PHOTOS - len(val))]
    photos = varied(val, MAX_GATE_PHOTOS) + spare

    logger.info("evening out channels")
    bundle = with_even_channels(bundle, train[:SCALE_PHOTOS])
    logger.info("fitting thresholds")
    bundle = selftest.with_cases(bundle.with_manifest(precisions=("fp32",), refused=()))
    bundle = fitted(bundle, val, dataset.names)
    logger.info("measuring INT8 scales")
    bundle = with_scales(bundle, train[:SCALE_PHOTOS])
    bundle, verdicts, mixes = gated(bundle, photos, dataset.names, train[:RANKING_PHOTOS])
    text = report(bundle.manifest, verdicts, mixes, len(photos), len(spare))
    return bundle.with_files({REPORT: text.encode()})


def gated(
    bundle: Bundle,
    photos: Sequence[LabelledPhoto],
    names: Sequence[str],
    ranking_photos: Sequence[LabelledPhoto],
) -> tuple[Bundle, list[GateResult], dict[str, Mix]]:
    """Allow only the variants that pass. Also returns the verdicts, FP32's first, and the mixes."""
    openvino = Variant("openvino", "int8", None if installed("openvino") else "onnxruntime")
    cpu = [openvino, Variant("onnxruntime", "int8")]
    # Engines take minutes to build, so ONNX Runtime runs TensorRT's graphs during the search.
    gpu = Variant("tensorrt", "int8", "onnxruntime")
    gate = Gate(bundle, photos, names, openvino.stand_in or openvino.backend)
    layers = layers_of(bundle)
    search = Search(bundle, layers, gate, Probe(bundle, layers, ranking_photos))
    mixes = {"CPU": search.best_mix(cpu), "TensorRT": search.best_mix([gpu])}
    bundle = with_float_layers(bundle, mixes["CPU"].in_float, symmetric=False)
    bundle = with_float_layers(bundle, mixes["TensorRT"].in_float, symmetric=True)

    verdicts = [gate.baseline, *mixes["CPU"].verdicts]
    if _tensorrt_works(bundle):
        verdicts += [gate.judge(bundle, Variant("tensorrt", p)) for p in ("int8", "fp16")]
    else:
        half = replace(gpu, precision="fp16")
        verdicts += [*mixes["TensorRT"].verdicts, gate.judge(bundle, half)]
    return _allowing(bundle, verdicts[1:]), verdicts, mixes


def _allowing(bundle: Bundle, verdicts: Sequence[GateResult]) -> Bundle:
    passed = [verdict for verdict in verdicts if not verdict.objections]
    cases = selftest.Cases.of(bundle)
    errors = [v.case_errors for v in passed if v.variant.precision == "int8"]
    if errors:
        bundle = selftest.with_int8_errors(bundle, cases, np.max(errors, 0))
    return bundle.with_manifest(
        precisions=(*dict.fromkeys(verdict.variant.precision for verdict in passed), "fp32"),
        refused=tuple(str(verdict.variant) for verdict in verdicts if verdict.objections),
    )


def _tensorrt_works(bundle: Bundle) -> bool:
    if not installed("tensorrt"):
        return False
    try:
        choose(bundle, "tensorrt", "fp32", 1)
    except BackendError as error:
        logger.warning(f"ONNX Runtime stands in for TensorRT, since {error}")
        return False
    return True


def _with_leaves_first(photos: Sequence[LabelledPhoto]) -> list[LabelledPhoto]:
    """In varied order, led by a photo that has crops for the classifier."""
    ordered = varied(photos, len(photos))
    first = next((index for index, photo in enumerate(ordered) if len(photo.classes)), 0)
    return [ordered.pop(first), *ordered]


def _in_order_of(bundle: Bundle, datasets: Sequence[Dataset]) -> Dataset:
    """One data set whose names begin with the bundle's classes."""
    classes = bundle.manifest.classes
    dataset = joined(datasets, classes, bundle.manifest.aliases)
    if strange := [name for name in dataset.names if name not in (*classes, DAMAGED, *NO_CLASS)]:
        raise DatasetError(
            f"the data has {', '.join(strange)}, but the bundle has only {', '.join(classes)}; "
            "calibrate with photos of the bundle's own classes"
        )
    return dataset
