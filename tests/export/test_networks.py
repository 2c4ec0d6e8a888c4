import numpy as np
import onnx
import pytest
import torch

from teascout import Scout
from teascout.bundle.files import Bundle
from teascout.bundle.graphs import derived_graph
from teascout.bundle.reader import reader_graph
from teascout.core.preprocess import leaf_crops, letterbox
from teascout.inference.backends.onnxruntime import open_session
from teascout.simulation.row import TeaRow
from teascout.training.classifier import trunk_of
from teascout.training.networks.classifier import WithMeanPatch
from teascout.training.run import Run

VIEW = TeaRow().view(0)
BOXES = np.array([leaf.box_xyxy for leaf in VIEW.leaves])


def relative_error(values, reference):
    return np.linalg.norm(values - reference) / np.linalg.norm(reference)


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
@pytest.mark.parametrize("preset", ["field", "paper"])
def test_graphs_compute_what_torch_does(preset, backend, tiny_runs, tiny_bundles):
    pytest.importorskip(backend)
    run = Run(tiny_runs[preset])
    detectors, classifier = run.detectors(), run.classifier()
    trunk, reader = trunk_of(run.plan().recipe), classifier.features
    if trunk:
        reader = torch.nn.Sequential(trunk, WithMeanPatch(reader))
    square, crops = letterbox(VIEW.image_bgr, 96)[0][None], leaf_crops(VIEW.image_bgr, BOXES, 42)
    with torch.no_grad():
        expected = [
            *detectors(torch.from_numpy(square)),
            reader(torch.from_numpy(crops)),
        ]
    for precision, tolerance in (("fp32", 2e-3), ("int8", 0.1)):
        runner = Scout(tiny_bundles[preset], backend, precision).runner
        outputs = [*runner.detect(square), runner.describe(crops)]
        assert np.array_equal(runner.detect(square, parallel=False), outputs[:2])
        for output, reference in zip(outputs, expected, strict=True):
            assert relative_error(output, reference.numpy()) < tolerance


@pytest.mark.parametrize("precision, tolerance", [("fp16", 0.02), ("int8", 0.15)])
def test_the_gpu_graphs_agree_with_the_stored_ones(starter, precision, tolerance):
    feed = {"pixels": leaf_crops(VIEW.image_bgr, BOXES, starter.manifest.crop_px)}
    name = starter.manifest.features
    graph = derived_graph(starter, name, precision, symmetric=True)
    onnx.checker.check_model(graph, full_check=True)
    reference = open_session(reader_graph(starter), 1).run(None, feed)[0]
    assert 0 < relative_error(open_session(graph, 1).run(None, feed)[0], reference) < tolerance


def test_a_bundle_names_no_folder_of_the_machine_that_made_it(tiny_bundles, starter):
    for bundle in (starter, Bundle.open(tiny_bundles["paper"])):
        assert not [
            name for name, content in bundle.contents.items() if b"site-packages" in content
        ]
