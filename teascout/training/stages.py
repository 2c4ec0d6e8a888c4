"""The stages of training, in order."""

from dataclasses import replace

import numpy as np
import torch

from teascout.core.bundle import Bundle
from teascout.core.class_names import spelt_as
from teascout.core.dataset import Dataset, LabelledPhoto
from teascout.core.errors import DatasetError, TeascoutError
from teascout.core.files import cache_dir, write_atomically
from teascout.core.progress import say, track
from teascout.core.prototypes import Prototypes
from teascout.core.results import HEALTHY
from teascout.core.scenes import leaks
from teascout.inference.scout import Scout
from teascout.training.classifier import draw_crops, train_classifier, train_forest
from teascout.training.crops import Crops
from teascout.training.detectors import draw_pictures, train_detectors
from teascout.training.examples import Example, example_of, simulated_examples, thinned
from teascout.training.forest import GrownForest
from teascout.training.loop import save_as_trained
from teascout.training.mosaic import Mosaics
from teascout.training.networks.classifier import Classifier
from teascout.training.presets import Recipe, fine_tuning
from teascout.training.rehearsal import Rehearsal, scarce_classes
from teascout.training.run import PLAN, Plan, Run
from teascout.training.segmenter import Segmenter
from teascout.training.subjects import around_their_leaves
from teascout.training.warm_start import start_classifier, start_detectors

SIMULATED_VIEWS = 40
START_SAMPLES = 48


def recipe_of(start: Bundle) -> Recipe:
    """The bundle's own networks, or its weights would not fit, on a short and gentle schedule."""
    if PLAN not in start.contents:
        raise TeascoutError(f"{start.id} was not made by `teascout train`, so it cannot be a start")
    return fine_tuning(Plan.model_validate_json(start.contents[PLAN]).recipe)


def train(
    dataset: Dataset,
    run: Run,
    recipe: Recipe,
    start: Bundle | None = None,
    device: str | None = None,
    credit: str = "",
) -> None:
    """Train everything, carrying on from whatever checkpoints the run's folder holds."""
    device = checked_device(device)
    if not (dataset.boxed or start):
        raise DatasetError(f"{dataset.root} has no boxes, so it needs --from a bundle's detectors")
    if start:
        names = tuple(spelt_as(name, start.manifest.classes) for name in dataset.names)
        dataset = replace(dataset, names=names)
    # Different picked leaves on one sheet look like a burst, so a folder a class is never thinned.
    photos = thinned(dataset.split("train"), recipe.photos_a_scene if dataset.boxed else None)
    plan = plan_of(dataset, photos, recipe).model_copy(update={"start": start and start.id})
    if start and plan.boxed:
        plan = plan.model_copy(update={"thresholds": start.manifest.thresholds})
    if run.plan_file.exists() and run.plan().model_copy(update={"credit": ""}) != plan:
        raise TeascoutError(
            f"{run.folder} holds a run with other data or settings; "
            "repeat those to resume it, or choose another --out"
        )
    _warn(dataset, plan)
    credited = plan.model_copy(update={"credit": credit})
    write_atomically(run.plan_file, credited.model_dump_json(indent=1).encode())

    segmenter = None
    if recipe.segmenter and dataset.boxed:
        segmenter = Segmenter(recipe.segmenter, cache_dir("outlines"), device)
    val_photos = dataset.split("val")
    if not dataset.boxed:
        scout = Scout(start, precision="fp32", lanes=None)
        photos, val_photos = (around_their_leaves(some, scout) for some in (photos, val_photos))
    examples = [example_of(photo, segmenter) for photo in track(photos, "outlining leaves")]
    val = [example_of(photo, None) for photo in val_photos]
    simulates = recipe.detector.simulated_share or recipe.classifier.simulated_share
    simulated = simulated_examples(plan.classes, SIMULATED_VIEWS if simulates else 0, recipe.seed)

    torch.manual_seed(recipe.seed)
    detectors = plan.detectors(recipe.pretrained and not start)
    mosaics = Mosaics(examples, simulated, plan.healthy, recipe.detector)
    if start:
        pictures, _ = draw_pictures(mosaics, np.random.default_rng(0), START_SAMPLES)
        start_detectors(detectors, start, plan.classes, torch.from_numpy(pictures))
    if plan.boxed:
        scarce = scarce_classes(start, plan.classes, plan.leaves) if start else []
        train_detectors(detectors, mosaics, val, recipe, scarce, run.detectors_file, device)
    else:
        for detector in detectors.members.values():
            detector.forget_classes()  # type: ignore[operator]
        save_as_trained(detectors, run.detectors_file)

    _, forest, prototypes = train_naming(plan, examples, simulated, val, run, start, device)
    write_atomically(run.prototypes_file, prototypes.to_bytes())
    write_atomically(run.forest_file, forest.flat().to_bytes())


def _warn(dataset: Dataset, plan: Plan) -> None:
    if crossing := leaks(dataset):
        first, second = crossing[0]
        say(
            f"warning: {len(crossing)} photo(s) have near-duplicates across the split, such as "
            f"{first.path} and {second.path}; figures on it will be too good"
        )
    if plan.healthy is None:
        say(f"warning: no class is named {HEALTHY}, so every named leaf will count as sick")


def train_naming(
    plan: Plan,
    examples: list[Example],
    simulated: list[Example],
    val: list[Example],
    run: Run,
    start: Bundle | None,
    device: str,
) -> tuple[Classifier, GrownForest, Prototypes]:
    """The CNN, then the forest on its features."""
    recipe, other = plan.recipe, len(plan.classes)
    torch.manual_seed(recipe.seed)
    classifier = plan.classifier(recipe.pretrained and not start)
    crops = Crops(examples, simulated, plan.healthy, other, recipe.classifier)
    rehearsal = None
    if start:
        samples, _ = draw_crops(crops, np.random.default_rng(0), 4 * START_SAMPLES)
        start_classifier(classifier, start, torch.from_numpy(samples))
        if scarce := scarce_classes(start, plan.classes, plan.leaves):
            rehearsal = Rehearsal(classifier, start, plan.classes, scarce)
    train_classifier(classifier, crops, val, recipe, rehearsal, run.classifier_file, device)
    unseen = Crops(val, [], plan.healthy, other, recipe.classifier)
    return classifier, *train_forest(classifier, crops, unseen, recipe, rehearsal)


def plan_of(dataset: Dataset, photos: list[LabelledPhoto], recipe: Recipe) -> Plan:
    labels = [label for photo in photos for label in photo.classes]
    if not labels or not any(len(photo.classes) for photo in dataset.splits.get("val", [])):
        raise DatasetError(
            f"{dataset.root} needs labelled leaves in both train and val: "
            "a split by scene takes at least five different scenes"
        )
    return Plan(
        recipe=recipe,
        classes=dataset.names,
        photos=len(photos),
        scenes=len({photo.scene for photo in photos}),
        leaves=tuple(labels.count(label) for label in range(len(dataset.names))),
        boxed=dataset.boxed,
    )


def checked_device(device: str | None) -> str:
    if device is None:
        return "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cuda" and not torch.cuda.is_available():
        raise TeascoutError("torch finds no CUDA device here; train with --device cpu")
    return device
