"""The stages of training, in order."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch

from teascout.bundle.files import Bundle
from teascout.core.class_names import NO_CLASS, label_key
from teascout.core.errors import DatasetError, TeascoutError
from teascout.core.files import cache_dir
from teascout.core.progress import logger, track
from teascout.core.results import DAMAGED, HEALTHY
from teascout.datasets.dataset import Dataset, LabelledPhoto, joined
from teascout.datasets.scenes import leaks
from teascout.training.detectors import draw_pictures, finder_of, train_detectors
from teascout.training.loop import save_as_trained
from teascout.training.naming import train_naming
from teascout.training.networks.devices import checked_device
from teascout.training.pictures.examples import example_of, labels_of, simulated_examples
from teascout.training.pictures.mosaic import Mosaics
from teascout.training.pictures.segmenter import Segmenter
from teascout.training.presets import Recipe, fine_tuning
from teascout.training.run import PLAN, Plan, Run
from teascout.training.subjects import around_its_leaf
from teascout.training.warm_start import start_detectors

SIMULATED_VIEWS = 60
START_PICTURES = 48


def recipe_of(start: Bundle) -> Recipe:
    """The bundle's own networks, or its weights would not fit, on a short and gentle schedule."""
    if PLAN not in start.contents:
        raise TeascoutError(f"{start.id} was not made by `teascout train`, so it cannot be a start")
    return fine_tuning(json.loads(start.contents[PLAN])["recipe"])


def train(
    datasets: Sequence[Dataset],
    run: Run,
    recipe: Recipe,
    start: Bundle | None = None,
    device: str | None = None,
    credit: str = "",
    renames: Mapping[str, str] | None = None,
) -> None:
    """Train everything, carrying on from whatever checkpoints the run's folder holds."""
    device = checked_device(device)
    given = {label_key(name) for dataset in datasets for name in dataset.names}
    if strange := [name for name in renames or {} if label_key(name) not in given]:
        raise DatasetError(f"--rename: the data has no class {strange[0]}")
    aliases = {**(start.manifest.aliases if start else {}), **(renames or {})}
    dataset = joined(datasets, start.manifest.classes if start else (), aliases)
    plan = plan_of(dataset, recipe, start).model_copy(update={"aliases": aliases, "credit": credit})
    if not (plan.boxes_digest or start):
        raise DatasetError(f"{dataset.root} has no boxes, so it needs --from a bundle's detectors")
    _warn(datasets, plan)
    run.begin(plan)

    labels = labels_of(dataset.names, plan.classes)
    segmenter = None
    if recipe.segmenter:
        segmenter = Segmenter(recipe.segmenter, cache_dir("outlines"), device)
    boxed, boxed_val = ([p for p in dataset.split(name) if p.boxed] for name in ("train", "val"))
    examples = [example_of(p, labels, segmenter) for p in track(boxed, "outlining leaves")]
    val = [example_of(photo, labels, None) for photo in boxed_val]
    views = SIMULATED_VIEWS if recipe.detector.simulated_share else 0
    simulated = simulated_examples(plan.classes, views, recipe.seed)

    torch.manual_seed(recipe.seed)
    detectors = plan.detectors(recipe.pretrained and not start)
    shown = examples or [example_of(p, labels, None) for p in dataset.split("train")[:20]]
    mosaics = Mosaics(shown, simulated, recipe.detector)
    if start:
        pictures, _ = draw_pictures(mosaics, np.random.default_rng(0), START_PICTURES)
        start_detectors(detectors, start, torch.from_numpy(pictures))
    if examples:
        train_detectors(detectors, mosaics, val, recipe, run.detectors_file, device)
    else:
        save_as_trained(detectors, run.detectors_file)

    find = finder_of(detectors, recipe.detector)
    for name, some in (("train", examples), ("val", val)):
        unboxed = [photo for photo in dataset.split(name) if not photo.boxed]
        some += [example_of(around_its_leaf(photo, find), labels, None) for photo in unboxed]
    run.finish(train_naming(plan, examples, simulated, val, run, start, device))


def _warn(datasets: Sequence[Dataset], plan: Plan) -> None:
    if crossing := [pair for dataset in datasets for pair in leaks(dataset)]:
        first, second = crossing[0]
        logger.warning(
            f"warning: {len(crossing)} photo(s) have near-duplicates across the split, such as "
            f"{first.path} and {second.path}; figures on it will be too good"
        )
    if plan.index_of(HEALTHY) is None:
        logger.warning(
            f"warning: no class is named {HEALTHY}, so every named leaf will count as sick"
        )


def plan_of(dataset: Dataset, recipe: Recipe, start: Bundle | None) -> Plan:
    """A model that knows health can also say `damaged`, which is its last class."""
    named = [name for name in dataset.names if name not in (DAMAGED, *NO_CLASS)]
    has_damaged = DAMAGED in dataset.names or HEALTHY in map(label_key, named)
    classes = (*named, *[DAMAGED] * has_damaged)
    photos, val = dataset.split("train"), dataset.splits.get("val", [])
    labels = labels_of(dataset.names, classes)
    taught, checked = (
        [k for p in some for k in labels[p.classes] if k >= 0] for some in (photos, val)
    )
    if not (taught and checked):
        raise DatasetError(
            f"{dataset.root} needs labelled leaves in both train and val: "
            "a split by scene takes at least five different scenes"
        )
    boxed = [photo for photo in photos if photo.boxed]
    return Plan(
        recipe=recipe,
        classes=classes,
        photos=len(photos),
        scenes=len({photo.scene for photo in photos}),
        leaves=tuple(taught.count(label) for label in range(len(classes))),
        boxes_digest=_digest(boxed, dataset.names) if boxed else None,
        data_digest=_digest(photos + val, dataset.names),
        start=start.id if start else None,
        thresholds=start.manifest.thresholds if start and start.manifest.damaged else None,
    )


def _digest(photos: Iterable[LabelledPhoto], names: Sequence[str]) -> str:
    digest = hashlib.sha256()
    for photo in photos:
        digest.update(photo.path.read_bytes())
        digest.update(repr((photo.scene, [names[label] for label in photo.classes])).encode())
        for points in (photo.boxes_xyxy, *photo.outlines_xy):
            digest.update(b"" if points is None else points.tobytes())
    return digest.hexdigest()[:16]
