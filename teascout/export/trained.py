"""A finished training run to a bundle."""

from teascout.core.bundle import CARD, FOREST, PROTOTYPES, Bundle
from teascout.core.manifest import AnchorHead, DetectorSpec, Manifest
from teascout.core.precision import stored
from teascout.export.card import model_card
from teascout.export.networks import detector_graphs, features_graph
from teascout.training.networks.detector import STRIDES
from teascout.training.run import Run


def bundle_of(run: Run, name: str) -> Bundle:
    detectors, classifier = run.trained()
    plan = run.plan()
    detector_px, crop_px = plan.recipe.detector.size_px, plan.recipe.classifier.size_px
    graphs = detector_graphs(detectors, detector_px)
    graphs["features"] = features_graph(classifier, crop_px)
    anchors = detectors.anchors_wh.double().round(decimals=3).tolist()
    head = AnchorHead.model_validate({"strides": STRIDES, "anchors_wh": anchors})
    manifest = Manifest(
        name=name,
        classes=plan.classes,
        healthy=None if plan.healthy is None else plan.classes[plan.healthy],
        detector_px=detector_px,
        front="front.onnx" if "front" in graphs else None,
        detectors=tuple(
            DetectorSpec(name=member, graph=f"{member}.onnx", head=head)
            for member in detectors.members
        ),
        crop_px=crop_px,
        features="features.onnx",
        thresholds=plan.thresholds,
    )
    contents = {f"{graph_name}.onnx": stored(graph) for graph_name, graph in graphs.items()}
    contents[FOREST] = run.forest_file.read_bytes()
    contents[PROTOTYPES] = run.prototypes_file.read_bytes()
    contents[run.plan_file.name] = run.plan_file.read_bytes()
    contents[CARD] = model_card(name, plan).encode()
    return Bundle.of(manifest, contents)
