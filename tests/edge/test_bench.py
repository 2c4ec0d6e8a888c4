import json
from collections import Counter

import pytest

from teascout.core.errors import BackendError
from teascout.edge import bench
from teascout.inference import selection, selftest
from teascout.inference.agreement import Agreement
from teascout.inference.backends.tensorrt_runner import TensorRtRunner
from teascout.media.images import encode_jpeg
from tests.inference.backends.fixtures import gpu, int8_fails_to_build  # noqa: F401


@pytest.fixture(scope="module")
def images():
    return bench.pictures(None, 3)


def on_tensorrt(starter, images):
    (trial,) = bench.trials(starter, images, "tensorrt", "fp32")
    return trial


@pytest.mark.usefixtures("gpu")
def test_a_sound_backend_passes_through_to_the_log(starter, images):
    trial = on_tensorrt(starter, images)
    assert (trial.problem, trial.changed) == (None, 0)
    assert trial.logged >= trial.confident > 0
    assert tuple(trial.milliseconds) == bench.STAGES


@pytest.mark.usefixtures("gpu")
def test_tensorrt_is_measured_where_onnx_runtime_does_not_load(starter, images, monkeypatch):
    def backend_class(name, real=bench.backend_class):
        if name != "tensorrt":
            raise BackendError("cores are switched off")
        return real(name)

    for module in (bench, selection):
        monkeypatch.setattr(module, "backend_class", backend_class)
    problems = {t.backend: t.problem for t in bench.trials(starter, images, None, "fp32")}
    assert (problems["tensorrt"], problems["onnxruntime"]) == (None, "cores are switched off")


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize(
    ("blind_when", "problem"),
    [((True, False), "differ from FP32's"), ((True,), "in parallel and in series")],
)
def test_wrong_answers_fail(starter, images, monkeypatch, blind_when, problem):
    detect = TensorRtRunner.detect

    def faulty(self, square, parallel=True):
        return detect(self, square * (parallel not in blind_when), parallel)

    monkeypatch.setattr(TensorRtRunner, "detect", faulty)
    monkeypatch.setattr(selftest, "check", lambda *_: None)  # as if the fault began after it
    assert problem in on_tensorrt(starter, images).problem


def test_one_changed_leaf_among_few_fails_and_asks_for_more_photos(starter, images, monkeypatch):
    monkeypatch.setattr(bench, "compare", lambda *_: Agreement(Counter(a=18), Counter(a=1)))
    (trial,) = bench.trials(starter, images[:1], "onnxruntime", "fp32")
    assert trial.problem.endswith("try more photos")


def test_one_failed_precision_does_not_stop_the_others(request, images):
    bundle = request.getfixturevalue("int8_fails_to_build")
    int8, _, fp32 = bench.trials(bundle, images[:1], "tensorrt", None)
    assert "no implementation for QuantizeLinear" in int8.problem and not int8.milliseconds
    assert fp32.problem is None


def test_a_log_that_loses_a_leaf_fails(starter, images, monkeypatch):
    read = bench.leaf_records
    monkeypatch.setattr(bench, "leaf_records", lambda folder: list(read(folder))[1:])
    (trial,) = bench.trials(starter, images[:1], "onnxruntime", "fp32")
    assert "the log does not hold" in trial.problem


def test_json_from_the_command(cli):
    arguments = ["--backend", "onnxruntime", "--precision", "fp32", "--count", 2]
    report = json.loads(cli("bench", *arguments, "--format", "json").stdout)
    assert report["setup"]["pictures"] == "2 simulated"
    assert [(t["backend"], t["problem"]) for t in report["trials"]] == [("onnxruntime", None)]


def test_photos_with_nothing_to_compare_never_pass(cli, images, tmp_path):
    (tmp_path / "night.jpg").write_bytes(encode_jpeg(images[0] * 0))
    done = cli("bench", tmp_path, "--backend", "onnxruntime", "--precision", "fp32", status=1)
    assert "failed: these pictures give no confident leaf" in done.stdout


def test_an_empty_folder_is_refused(cli, tmp_path):
    assert "holds no photos" in cli("bench", tmp_path, status=1).stderr
