"""The self-test and stepping down, with real graphs behind engines that are made to misbehave."""

import json

import numpy as np
import pytest

from teascout import Scout
from teascout.bundle.files import CASES, SCALES
from teascout.bundle.graphs import derive_graphs
from teascout.calibration.calibrate import calibrated
from teascout.core.errors import BackendError
from teascout.datasets.loading import load_dataset
from teascout.inference import selection, selftest
from teascout.inference.backends.onnxruntime import OnnxRuntimeBackend
from tests.tiny_models import picture, tiny_bundle, write_dataset


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    return calibrated(tiny_bundle(folder), [load_dataset(write_dataset(folder / "data"))])


class Faulty:
    def __init__(self, bundle, detect=None, describe=None):
        self._sound = OnnxRuntimeBackend(derive_graphs(bundle, "fp32", False), 1)
        self._detect, self._describe = detect, describe

    def detect(self, square):
        return self._detect(self._sound, square) if self._detect else self._sound.detect(square)

    def describe(self, crops):
        features = self._sound.describe(crops)
        return self._describe(features) if self._describe else features


FAULTS = {
    "zeros": {"detect": lambda sound, x: [0 * raw for raw in sound.detect(x)]},
    "not a number": {"detect": lambda sound, x: [raw * np.nan for raw in sound.detect(x)]},
    "input ignored": {"detect": lambda sound, x: sound.detect(0 * x + 114)},
    "red for blue": {"detect": lambda sound, x: sound.detect(x[..., ::-1].copy())},
    "second repeats first": {"detect": lambda sound, x: sound.detect(x)[:1] * 2},
    "rows cut short": {"detect": lambda sound, x: [raw[:, 1:] for raw in sound.detect(x)]},
    "scores collapsed": {
        "detect": lambda sound, x: [raw * [1, 1, 1, 1, 0, 0] for raw in sound.detect(x)]
    },
    "batch out of order": {"describe": lambda features: features[::-1]},
    "batch of one": {"describe": lambda features: features * (len(features) > 1)},
}


@pytest.mark.parametrize("precision", ["int8", "fp32"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_engine_fails(tiny, fault, precision):
    with pytest.raises(BackendError, match="failed the self-test"):
        selftest.check(tiny, Faulty(tiny, **FAULTS[fault]), precision)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_engine_fails_where_the_detectors_find_nothing_in_the_cases(tmp_path, fault):
    blind = tiny_bundle(tmp_path, bias=-9.0)
    scout = Scout(blind, "onnxruntime")
    assert not any(scout(square).leaves for square in selftest.Cases.of(blind).squares_bgr)
    with pytest.raises(BackendError, match="failed the self-test"):
        selftest.check(blind, Faulty(blind, **FAULTS[fault]), "fp32")


@pytest.mark.parametrize(
    ("precision", "symmetric"), [("int8", False), ("int8", True), ("fp16", True), ("fp32", False)]
)
def test_sound_graphs_pass(tiny, precision, symmetric):
    runner = OnnxRuntimeBackend(derive_graphs(tiny, precision, symmetric), 1)
    selftest.check(tiny, runner, precision)
    assert max(selftest.Cases.of(tiny).limits(precision)) < 1


def test_a_badly_calibrated_graph_steps_down_to_a_working_one(tiny, capsys):
    scales = json.loads(tiny.contents[SCALES])
    for entry in scales.values():
        entry["ranges"] = {k: [v * 255 for v in ends] for k, ends in entry["ranges"].items()}
    scout = Scout(tiny.with_files({SCALES: json.dumps(scales).encode()}), "onnxruntime")
    assert str(scout.choice) == "onnxruntime/fp32 (stepped down)"
    assert scout.choice.notes[0].startswith("onnxruntime/int8: failed the self-test")
    assert scout.choice.notes[0] in capsys.readouterr().err
    image, cells = picture(1)
    assert len(scout(image).leaves) == (cells < 2).sum()


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """A backend named tensorrt, whose engines are wrong in the precisions put in the list."""
    wrong = []

    class Gpu(OnnxRuntimeBackend):
        precisions, symmetric = ("int8", "fp16", "fp32"), True

        def __init__(self, graphs, lanes):
            super().__init__(graphs, lanes)
            self.precision = graphs.features.stem[-4:]
            self._wrong = self.precision in wrong

        def detect(self, square):
            return super().detect(square // 2 if self._wrong else square)

    monkeypatch.setenv("TEASCOUT_CACHE", str(tmp_path))
    monkeypatch.setattr(selection, "_seconds", lambda runner, _: runner.precision != "int8")
    kinds = {"tensorrt": Gpu, "onnxruntime": OnnxRuntimeBackend}
    monkeypatch.setattr(selection, "installed", kinds.__contains__)
    monkeypatch.setattr(selection, "backend_class", kinds.__getitem__)
    return wrong


def test_it_steps_down_through_int8_fp16_and_the_cpu(tiny, gpu):
    for count, expected in enumerate(["tensorrt/int8", "tensorrt/fp16", "tensorrt/fp32"]):
        choice = selection.choose(tiny, None, None, 1)
        assert (f"{choice.name}/{choice.precision}", len(choice.notes)) == (expected, count)
        gpu.append(choice.precision)
    assert str(selection.choose(tiny, None, None, 1)) == "onnxruntime/int8 (stepped down)"
    with pytest.raises(BackendError, match="tensorrt/fp16: failed the self-test"):
        selection.choose(tiny, "tensorrt", "fp16", 1)


def test_the_quicker_of_int8_and_fp16_is_timed_once_and_must_still_pass(tiny, gpu, monkeypatch):
    timed = []

    def seconds(runner, _):
        timed.append(runner.precision)
        return {"int8": 2, "fp16": 1}[runner.precision]

    monkeypatch.setattr(selection, "_seconds", seconds)
    for _ in range(2):
        assert str(selection.choose(tiny, None, None, 1)) == "tensorrt/fp16"
    assert timed == ["int8", "fp16"]
    assert str(selection.choose(tiny, None, "int8", 1)) == "tensorrt/int8"
    gpu.append("fp16")
    assert str(selection.choose(tiny, None, None, 1)) == "tensorrt/int8 (stepped down)"


def test_a_rival_that_fails_is_no_step_down(tiny, gpu):
    gpu.append("fp16")
    assert str(selection.choose(tiny, None, None, 1)) == "tensorrt/int8"


def test_what_the_gate_refused_is_never_tried(tiny, gpu):
    choice = selection.choose(tiny.with_manifest(refused=("tensorrt/int8",)), None, None, 1)
    assert str(choice) == "tensorrt/fp16"


def test_a_pass_is_remembered_until_the_library_or_the_cases_change(tiny, monkeypatch, tmp_path):
    monkeypatch.setenv("TEASCOUT_CACHE", str(tmp_path))
    tests = []
    monkeypatch.setattr(selftest, "check", lambda *arguments: tests.append(arguments))

    def tests_after_starting(bundle):
        selection.choose(bundle, "onnxruntime", "fp32", 1)
        return len(tests)

    assert [tests_after_starting(tiny), tests_after_starting(tiny)] == [1, 1]
    monkeypatch.setattr("onnxruntime.__version__", "99")
    assert tests_after_starting(tiny) == 2
    assert tests_after_starting(tiny.with_files({CASES: b"other"})) == 3


def test_a_damaged_graph_in_the_cache_is_derived_again(tiny, monkeypatch, tmp_path):
    monkeypatch.setenv("TEASCOUT_CACHE", str(tmp_path))
    selection.choose(tiny, "onnxruntime", "fp32", 1)
    first, second = derive_graphs(tiny, "fp32", False).paths[:2]
    second.write_bytes(first.read_bytes())
    assert str(selection.choose(tiny, "onnxruntime", "fp32", 1)) == "onnxruntime/fp32"
    assert second.read_bytes() != first.read_bytes()
