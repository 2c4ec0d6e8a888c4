"""A bundle from networks and forests that were trained elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from teascout.bundle.files import CARD, FEATURES, FOREST, PROTOTYPES, STARTER, TAUGHT, TRUNK, Bundle
from teascout.bundle.forest import flatten
from teascout.bundle.manifest import DetectorSpec, Manifest, Thresholds, cautious
from teascout.bundle.prototypes import Prototypes
from teascout.bundle.reader import reader_graph
from teascout.core.class_names import NO_CLASS, label_key
from teascout.core.errors import BundleError, DatasetError
from teascout.core.machine import cores
from teascout.core.preprocess import leaf_crops
from teascout.core.progress import logger, track
from teascout.core.results import DAMAGED, HEALTHY
from teascout.core.settings import explained
from teascout.datasets.dataset import Dataset, LabelledPhoto
from teascout.export.foreign_graphs import (
    Detector,
    FeatureExtractor,
    RefittedDetector,
    refit_detector,
    refit_extractor,
)
from teascout.inference.backends.onnxruntime import open_session
from teascout.inference.selftest import with_cases
from teascout.media.images import read_bgr

__all__ = ["Classifier", "Detector", "FeatureExtractor", "bundle_of_networks"]

_PROTOTYPES_A_CLASS = 100


@dataclass(frozen=True)
class Classifier:
    """The half of a bundle that names a leaf: a feature extractor and a forest over it."""

    classes: tuple[str, ...]
    crop_px: int
    contents: dict[str, bytes]
    origin: str  # for the model card
    thresholds: Thresholds | None = None
    aliases: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of_bundle(cls, path: Path = STARTER) -> "Classifier":
        bundle = Bundle.open(path)
        manifest = bundle.manifest
        contents = {name: bundle.contents.get(name) for name in (FOREST, PROTOTYPES, TAUGHT)}
        contents[FEATURES] = bundle.contents[manifest.features]
        contents[TRUNK] = bundle.contents.get(manifest.trunk or "")
        contents["CLASSIFIER_CARD.md"] = bundle.contents.get(CARD)  # it credits the data
        present = {name: content for name, content in contents.items() if content}
        origin = f"that of {bundle.id}"
        return cls(
            manifest.classes,
            manifest.crop_px,
            present,
            origin,
            manifest.thresholds,
            manifest.aliases,
        )

    @classmethod
    def of_forest(
        cls,
        extractor: FeatureExtractor,
        forest: Any,
        tree_weights: Sequence[float] | None = None,
        classes: Sequence[str] | None = None,
    ) -> "Classifier":
        """`forest` is a fitted RandomForestClassifier or ExtraTreesClassifier.

        `classes` names `forest.classes_` in their order; it defaults to them as text.
        """
        trees = getattr(forest, "estimators_", [])
        if not hasattr(forest, "criterion") or not isinstance(trees, list) or not trees:
            raise BundleError("forest must be a fitted random forest or extra-trees classifier")
        names = tuple(map(str, forest.classes_ if classes is None else classes))
        if len(names) != len(forest.classes_):
            raise BundleError(f"the forest has {len(forest.classes_)} classes, not {len(names)}")
        weights = np.ones(len(trees)) if tree_weights is None else np.array(tree_weights, float)
        if weights.shape != (len(trees),) or weights.min() < 0 or not 0 < weights.sum() < np.inf:
            raise BundleError(
                f"tree_weights must be {len(trees)} numbers, none negative, not all 0"
            )
        graph, crop_px = refit_extractor(extractor)
        blank = {"pixels": np.zeros((1, crop_px, crop_px, 3), np.uint8)}
        width = open_session(graph, 1).run(None, blank)[0].shape[1]
        if width != forest.n_features_in_:
            raise BundleError(
                f"the forest takes {forest.n_features_in_} features, but {extractor.path} gives "
                f"{width}"
            )
        contents = {FEATURES: graph, FOREST: flatten(trees, weights, len(names)).to_bytes()}
        origin = f"{Path(extractor.path).name}, and {len(trees)} trees from scikit-learn"
        return cls(names, crop_px, contents, origin)

    @classmethod
    def grown_on(cls, dataset: Dataset, extractor: FeatureExtractor | None = None) -> "Classifier":
        """Grow a weighted forest over an extractor's features, by default the starter's."""
        from teascout.training.forest import grow_forest
        from teascout.training.presets import ForestRecipe

        if extractor:
            (graph, crop_px), source = refit_extractor(extractor), Path(extractor.path).name
        else:
            starter = Bundle.open(STARTER)
            graph, crop_px = reader_graph(starter), starter.manifest.crop_px
            source = "the starter's features"
        classes = tuple(name for name in dataset.renamed((), {}).names if name not in NO_CLASS)
        dataset = dataset.renamed(classes, {})
        (features, labels), unseen = (
            _described(dataset.split(split), len(classes), graph, crop_px)
            for split in ("train", "val")
        )
        rng = np.random.default_rng(0)
        forest = grow_forest(features, labels, *unseen, len(classes), ForestRecipe(), rng)
        typical = np.concatenate(
            [
                rng.permutation(np.flatnonzero(labels == label))[:_PROTOTYPES_A_CLASS]
                for label in np.unique(labels)
            ]
        )
        prototypes = Prototypes(features[typical], labels[typical])
        contents = {
            FEATURES: graph,
            FOREST: forest.flat().to_bytes(),
            PROTOTYPES: prototypes.to_bytes(),
        }
        limits = cautious(True, prototypes.limit(unseen[0]))
        origin = f"{source}, and a forest grown on {len(labels)} boxed leaves"
        return cls(classes, crop_px, contents, origin, limits)


def bundle_of_networks(
    name: str, detectors: Sequence[Detector | str | Path], classifier: Classifier | None = None
) -> Bundle:
    """Join one or more detectors to a classifier, by default the starter's."""
    classifier = classifier or Classifier.of_bundle()
    given = [d if isinstance(d, Detector) else Detector(d) for d in detectors]
    try:
        refitted = [refit_detector(detector) for detector in given]
        manifest = _manifest(name, given, refitted, classifier)
    except ValidationError as error:
        raise BundleError(explained(error)) from error
    graphs = {spec.graph: own.graph for spec, own in zip(manifest.detectors, refitted, strict=True)}
    card = _card(manifest, given, classifier)
    return with_cases(Bundle.of(manifest, graphs | classifier.contents | {CARD: card.encode()}))


def _manifest(
    name: str,
    given: Sequence[Detector],
    refitted: Sequence[RefittedDetector],
    classifier: Classifier,
) -> Manifest:
    sides = sorted({detector.side_px for detector in refitted})
    if len(sides) != 1:
        raise BundleError(f"the detectors take {sides} px; give one or more, exported at one size")
    stems = [Path(detector.path).stem for detector in given]
    specs = tuple(
        DetectorSpec(
            name=stem if stems.count(stem) == 1 else f"{stem}-{number}",
            graph=f"detector{number}.onnx",
            head=own.head.model_copy(update={"classes": _numbered(own, source, classifier)}),
            weight=source.weight,
        )
        for number, (stem, source, own) in enumerate(zip(stems, given, refitted, strict=True), 1)
    )
    thresholds = (classifier.thresholds or cautious(True, 0.0)).model_dump()
    if not any(spec.head.names_classes for spec in specs):
        thresholds["detector_share"] = 0
    thresholds["min_score"] = min(detector.min_score for detector in given)
    return Manifest(
        name=name,
        classes=classifier.classes,
        healthy=next((label for label in classifier.classes if label_key(label) == HEALTHY), None),
        damaged=DAMAGED if DAMAGED in classifier.classes else None,
        aliases=classifier.aliases,
        detector_px=sides[0],
        centred=True,
        detectors=specs,
        crop_px=classifier.crop_px,
        trunk=TRUNK if TRUNK in classifier.contents else None,
        features=FEATURES,
        thresholds=Thresholds(**thresholds),
    )


def _numbered(own: RefittedDetector, source: Detector, classifier: Classifier) -> tuple[int, ...]:
    """Match classes by name, since each network numbers them in its own way."""
    known = {label_key(name): index for index, name in enumerate(classifier.classes)}
    known |= {
        label_key(other): known[label_key(name)] for other, name in classifier.aliases.items()
    }
    strange = [name for name in own.classes if label_key(name) not in known]
    if not strange:
        return tuple(known[label_key(name)] for name in own.classes)
    if len(own.classes) == 1:
        logger.info(
            f"{source.path} knows only {strange[0]!r}: it finds leaves, and the forest names them"
        )
        return ()
    raise BundleError(
        f"{source.path} knows {', '.join(strange[:8])}, but the classifier knows only "
        f"{', '.join(classifier.classes)}; grow one with --data, or rename them with --classes"
    )


def _described(
    photos: Sequence[LabelledPhoto], classes: int, graph: bytes, crop_px: int
) -> tuple[np.ndarray, np.ndarray]:
    """The features and class of every leaf that has one."""
    photos = [photo for photo in photos if (photo.classes < classes).any()]
    if not photos:
        raise DatasetError("the data needs boxed leaves in both train and val")
    session, rows, labels = open_session(graph, cores()), [], []
    for photo in track(photos, "describing leaves"):
        image, judged = read_bgr(photo.path), photo.classes < classes
        crops = leaf_crops(image, photo.boxes_px(*image.shape[1::-1])[judged], crop_px)
        rows.append(session.run(None, {"pixels": crops})[0])
        labels.append(photo.classes[judged])
    return np.concatenate(rows), np.concatenate(labels)


def _card(manifest: Manifest, given: Sequence[Detector], classifier: Classifier) -> str:
    files = ", ".join(Path(detector.path).name for detector in given)
    return (
        f"# Model card: {manifest.name}\n\n"
        "Assembled from networks that were trained elsewhere, and that keep their own licences.\n\n"
        f"- Classes: {', '.join(manifest.classes)}.\n"
        f"- Detectors: {files}, at {manifest.detector_px} px.\n"
        f"- Classifier: {classifier.origin}.\n"
    )
