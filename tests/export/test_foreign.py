import os
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest

from benchmarks import foreign_detectors
from teascout import Scout
from teascout.bundle.files import Bundle
from teascout.calibration.thresholds import fitted
from teascout.core.errors import BundleError
from teascout.datasets.loading import load_dataset
from teascout.export.foreign import Classifier, Detector, bundle_of_networks
from teascout.simulation.row import TeaRow
from tests import tiny_models
from tests.tiny_models import CLASSES, PHOTO_CELL_PX, picture, write_detector, write_extractor


@pytest.fixture(scope="module")
def stump(tmp_path_factory):
    return tiny_models.classifier(tmp_path_factory.mktemp("stump"))


def assert_finds_the_cells(bundle, rows=8):
    image, cells = picture(3, rows)
    leaves = Scout(bundle, "onnxruntime")(image).leaves
    centres = np.array([leaf.box for leaf in leaves]).reshape(-1, 2, 2).mean(1) / PHOTO_CELL_PX
    assert np.abs(centres % 1 - 0.5).max() < 0.1
    found = {(int(y), int(x)): leaf.label for (x, y), leaf in zip(centres, leaves, strict=True)}
    assert found == {(y, x): CLASSES[cells[y, x]] for y, x in np.argwhere(cells < 2).tolist()}
    return leaves


@pytest.mark.parametrize("layout", ["ultralytics", "end2end", "yolov5"])
def test_each_layout_is_read_through_a_centred_letterbox(stump, tmp_path, layout):
    bundle = bundle_of_networks("b", [write_detector(tmp_path / "d.onnx", layout)], stump)
    assert_finds_the_cells(bundle, rows=6)
    assert b"TopK" not in bundle.contents["detector1.onnx"]


def test_three_detectors_agree_however_they_number_and_spell_their_classes(stump, tmp_path):
    paths = [
        write_detector(tmp_path / "a.onnx"),
        write_detector(tmp_path / "b.onnx", "yolov5", ("Rust", "Healthy")),
        write_detector(tmp_path / "c.onnx", "end2end", ("rust", "healthy")),
    ]
    for leaf in assert_finds_the_cells(bundle_of_networks("b", paths, stump)):
        assert {k: v.label for k, v in leaf.opinions.items()} == dict.fromkeys("abc", leaf.label)


def test_each_detector_keeps_its_own_threshold(stump, tmp_path):
    path = write_detector(tmp_path / "best.onnx")
    bundle = bundle_of_networks("b", [Detector(path), Detector(path, min_score=0.9999)], stump)
    assert {tuple(leaf.opinions) for leaf in assert_finds_the_cells(bundle)} == {("best-1",)}


def test_a_detector_of_one_class_only_finds_the_leaves(stump, tmp_path):
    path = write_detector(tmp_path / "d.onnx", names=("leaf",), bias=-3.0)
    assert_finds_the_cells(bundle_of_networks("b", [path], stump))


def changed(path, change):
    model = onnx.load(path)
    change(model)
    onnx.save(model, path)


def noted(**notes):
    return lambda path: changed(path, lambda model: onnx.helper.set_model_props(model, notes))


def with_input(change):
    return lambda path: changed(path, lambda model: change(model.graph.input[0].type.tensor_type))


FAULTS = {
    "not a whole ONNX file": lambda path: path.write_bytes(path.read_bytes()[:500]),
    "does not name its classes": noted(),
    "unreadable `names`": noted(names="healthy rust"),
    "not a YOLO box detector": noted(task="segment"),
    "detector of 3 classes": noted(names="['a', 'b', 'c']"),
    "knows blight, but": noted(names="['healthy', 'blight']"),
    "in FP32": with_input(lambda tensor: setattr(tensor, "elem_type", 10)),
    "a square": with_input(lambda tensor: setattr(tensor.shape.dim[2], "dim_value", 96)),
    "opset 22": lambda path: changed(path, lambda m: setattr(m.opset_import[0], "version", 22)),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_an_unfit_detector_is_refused_by_its_cause(stump, tmp_path, cause):
    path = write_detector(tmp_path / "d.onnx")
    FAULTS[cause](path)
    with pytest.raises(BundleError, match=cause):
        bundle_of_networks("b", [path], stump)


def test_a_weighted_scikit_learn_forest_votes_as_it_does_there(tmp_path):
    ensemble = pytest.importorskip("sklearn.ensemble")
    mean, std = np.array([0.5, 0.4, 0.3]), np.array([0.2, 0.3, 0.4])
    extractor = replace(write_extractor(tmp_path / "f.onnx", batch=1), mean=mean, std=std)
    rng = np.random.default_rng(0)
    crops_bgr = rng.integers(0, 256, (120, 1, 1, 3), np.uint8).repeat(16, 1).repeat(16, 2)
    inputs = ((crops_bgr[..., ::-1] / 255 - mean) / std).transpose(0, 3, 1, 2).astype(np.float32)
    session = onnxruntime.InferenceSession(extractor.path)
    features = np.array([session.run(None, {"images": x[None]})[0].ravel() for x in inputs])
    forest = ensemble.RandomForestClassifier(9, random_state=0)
    forest.fit(features[:60], rng.choice(CLASSES, 60))
    weights = rng.random(9)

    classifier = Classifier.of_forest(extractor, forest, weights)
    scout = Scout(bundle_of_networks("b", [write_detector(tmp_path / "d.onnx")], classifier))
    votes = np.array([tree.predict_proba(features[60:]) for tree in forest.estimators_])
    expected = np.tensordot(weights, votes, 1).argmax(1)
    assert scout.pipeline.vote(crops_bgr[60:])[1].tolist() == expected.tolist()
    assert expected.tolist() != votes.sum(0).argmax(1).tolist()  # the weights do matter
    with pytest.raises(BundleError, match="tree_weights must be 9 numbers"):
        Classifier.of_forest(extractor, forest, weights[1:])
    with pytest.raises(BundleError, match="takes 2 features"):
        Classifier.of_forest(extractor, forest.fit(features[:2, :2], CLASSES))


def test_export_grows_a_forest_over_an_extractor(cli, tmp_path):
    pytest.importorskip("sklearn")
    data = tiny_models.write_dataset(tmp_path / "data")
    detector, extractor = write_detector(tmp_path / "d.onnx"), write_extractor(tmp_path / "f.onnx")
    given = ["export", detector, "--features", extractor.path, "--data", data, "--min-score", 0.4]
    assert "something other than" in cli(*given, "--out", data, status=1).stderr
    cli(*given, "--out", tmp_path / "estate.zip")
    bundle = Bundle.open(tmp_path / "estate.zip")
    assert (bundle.manifest.name, bundle.manifest.thresholds.min_score) == ("estate", 0.4)
    # These leaves are smaller than its cautious limits allow, until it is calibrated on them.
    assert {leaf.reason for leaf in Scout(bundle)(tiny_models.picture(1)[0]).leaves} <= {
        "unreadable"
    }
    assert_finds_the_cells(fitted(bundle, load_dataset(data).split("val"), CLASSES))


@pytest.mark.skipif(
    "TEASCOUT_PEER_PYTHON" not in os.environ,
    reason="needs Ultralytics in an environment of its own: set TEASCOUT_PEER_PYTHON",
)
@pytest.mark.parametrize("model", ["yolo11n", "yolo26n-end2end"])
def test_real_ultralytics_gives_the_same_boxes(tmp_path, model):
    photos = [TeaRow(5).view(700 * index).image_bgr for index in range(5)]
    tally = foreign_detectors.compare(os.environ["TEASCOUT_PEER_PYTHON"], photos, model, tmp_path)
    assert foreign_detectors.same(tally), tally
