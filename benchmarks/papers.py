"""Both papers' experiments. See docs/papers.md.

python benchmarks/papers.py classifier SICKNESS [--variants hybrid field] [--set KEY=VALUE]
python benchmarks/papers.py detectors FIELD --out runs/papers [--set KEY=VALUE]
"""

import argparse
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score

from teascout import Scout
from teascout.core.boxes import ious, match
from teascout.datasets.dataset import Dataset
from teascout.datasets.loading import load_dataset
from teascout.evaluation.evaluate import fold_means
from teascout.evaluation.metrics import Found, Truth, precision_curves
from teascout.evaluation.observe import observe, with_thresholds
from teascout.export.trained import bundle_of
from teascout.inference.evidence import Evidence
from teascout.media.images import read_bgr
from teascout.training.crossval import cross_validate
from teascout.training.presets import PRESETS, adjusted
from teascout.training.run import Run
from teascout.training.stages import train

FOLDS = 10
PRECISION_AT = 0.25
VARIANTS = {
    "hybrid": ("paper", "classifier.average_share=0.5"),
    "max": ("paper", "classifier.average_share=0"),
    "average": ("paper", "classifier.average_share=1"),
    "field": ("field", "classifier.average_share=0.5"),
}


def diseases_only(dataset: Dataset) -> Dataset:
    """As the paper: no healthy class, and folds drawn by photo."""
    names = tuple(name for name in dataset.names if name != "healthy")
    splits = {
        split: [
            replace(photo, classes=np.array([names.index(name)]), scene=str(photo.path))
            for photo in photos
            if (name := dataset.names[photo.classes[0]]) in names
        ]
        for split, photos in dataset.splits.items()
    }
    return replace(dataset, names=names, splits=splits)


def corners_only(dataset: Dataset) -> float:
    """The control: a forest that sees the colour of the four corners, and no leaf."""
    photos = [photo for split in dataset.splits.values() for photo in split]
    ends = (slice(8), slice(-8, None))
    colours = [
        np.ravel([image[rows, columns].mean((0, 1)) for rows in ends for columns in ends])
        for image in (read_bgr(photo.path) for photo in photos)
    ]
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    labels = [photo.classes[0] for photo in photos]
    return cross_val_score(RandomForestClassifier(random_state=0), colours, labels, cv=folds).mean()


def classifier(options: argparse.Namespace) -> None:
    dataset = diseases_only(load_dataset(options.data))
    print(f"corners only: {corners_only(dataset):.2%}", flush=True)
    for variant in options.variants:
        preset, pooling = VARIANTS[variant]
        recipe = adjusted(PRESETS[preset], [pooling, *options.settings])
        right, began_s = [], time.monotonic()
        for fold in islice(cross_validate(dataset, recipe, FOLDS), options.folds):
            right.append(fold)
            means = ", ".join(f"{forest} {mean:.2%}" for forest, mean in fold_means(right).items())
            minutes = (time.monotonic() - began_s) / 60
            print(f"{variant}, {len(right)} folds in {minutes:.1f} min: {means}", flush=True)


def as_detected(evidence: Evidence) -> Found:
    """The leaves as the detectors alone would name and rank them."""
    ranks = evidence.scores * evidence.class_scores.max(1)
    return Found(evidence.boxes_xyxy, evidence.class_scores.argmax(1), ranks)


def mean_precision(found: list[Found], truths: list[Truth]) -> float:
    hits: dict[int, list[bool]] = {}
    for result, truth in zip(found, truths, strict=True):
        order = np.argsort(-result.scores)[: (result.scores >= PRECISION_AT).sum()]
        same_class = result.classes[order, None] == truth.classes
        matches = match(ious(result.boxes_xyxy[order], truth.boxes_xyxy) * same_class)
        for label, index in zip(result.classes[order], matches, strict=True):
            hits.setdefault(label, []).append(index >= 0)
    return float(np.mean([np.mean(own) for own in hits.values()] or 0))


def detectors(options: argparse.Namespace) -> None:
    dataset, run = load_dataset(options.data), Run(options.out)
    # The forest has no part in these figures, so it gets the least training.
    changes = ["detector.attention=[plain, cbam, gam]", "classifier.schedule.epochs=1"]
    train([dataset], run, adjusted(PRESETS["paper"], changes + options.settings))
    bundle = with_thresholds(bundle_of(run, "papers"), min_score=0.01)
    for members in (["plain"], ["cbam"], ["gam"], ["cbam", "gam"]):
        chosen = tuple(spec for spec in bundle.manifest.detectors if spec.name in members)
        scout = Scout(bundle.with_manifest(detectors=chosen), lanes=None)
        seen = observe(scout, dataset.split("test"), "judging")
        found = [as_detected(one.evidence) for one in seen]
        truths = [one.truth for one in seen]
        map50 = np.mean(list(precision_curves(found, truths).values()))
        precision = mean_precision(found, truths)
        print(f"{' + '.join(members)}: precision {precision:.1%}, mAP50 {map50:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=["classifier", "detectors"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/papers"))
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--folds", type=int, default=FOLDS, help="stop after this many")
    parser.add_argument("--set", dest="settings", action="append", default=[])
    arguments = parser.parse_args()
    {"classifier": classifier, "detectors": detectors}[arguments.experiment](arguments)
