"""A training run's folder, and the stages that fill it."""

from dataclasses import dataclass
from pathlib import Path

import torch
from pydantic import BaseModel

from teascout.core.dataset import Dataset
from teascout.core.errors import DatasetError, TeascoutError
from teascout.core.files import cache_dir, write_atomically
from teascout.core.progress import say, track
from teascout.core.results import HEALTHY
from teascout.training.classifier import train_classifier, train_forest
from teascout.training.crops import Crops
from teascout.training.detectors import train_detectors
from teascout.training.examples import example_of, simulated_examples, thinned
from teascout.training.loop import load_trained
from teascout.training.networks.classifier import Classifier
from teascout.training.networks.detector import Detectors
from teascout.training.presets import Recipe
from teascout.training.segmenter import Segmenter

SIMULATED_VIEWS = 40


class Plan(BaseModel):
    """What a run was asked to do; a resumed run must ask the same."""

    recipe: Recipe
    classes: tuple[str, ...]
    photos: int
    scenes: int
    leaves: tuple[int, ...]  # boxed training leaves of each class
    credit: str = ""  # for the data's makers; the model card carries it

    @property
    def healthy(self) -> int | None:
        folded = [name.casefold() for name in self.classes]
        return folded.index(HEALTHY) if HEALTHY in folded else None

    def detectors(self, pretrained: bool = False) -> Detectors:
        return Detectors(self.recipe.detector, len(self.classes), pretrained)

    def classifier(self, pretrained: bool = False) -> Classifier:
        other = self.recipe.classifier.strong_augmentation
        return Classifier(self.recipe.classifier, len(self.classes) + other, pretrained)


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def plan_file(self) -> Path:
        return self.folder / "run.json"

    @property
    def detectors_file(self) -> Path:
        return self.folder / "detectors.pt"

    @property
    def classifier_file(self) -> Path:
        return self.folder / "classifier.pt"

    @property
    def forest_file(self) -> Path:
        return self.folder / "forest.npz"

    @property
    def prototypes_file(self) -> Path:
        return self.folder / "prototypes.npz"

    def plan(self) -> Plan:
        return Plan.model_validate_json(self.plan_file.read_bytes())

    def trained(self) -> tuple[Detectors, Classifier]:
        if not self.forest_file.exists():
            raise TeascoutError(f"{self.folder} is not a finished run; run `teascout train` first")
        detectors, classifier = self.plan().detectors(), self.plan().classifier()
        load_trained(detectors, self.detectors_file)
        load_trained(classifier, self.classifier_file)
        return detectors, classifier


def train(
    dataset: Dataset, run: Run, recipe: Recipe, device: str | None = None, credit: str = ""
) -> None:
    """Train everything, carrying on from whatever checkpoints the run's folder holds."""
    device = _checked_device(device)
    photos = thinned(dataset.split("train"), recipe.photos_a_scene)
    labels = [label for photo in photos for label in photo.classes]
    if not labels or not any(len(photo.classes) for photo in dataset.split("val")):
        raise DatasetError(f"{dataset.root} needs labelled leaves in both train and val")
    plan = Plan(
        recipe=recipe,
        classes=dataset.names,
        photos=len(photos),
        scenes=len({photo.scene for photo in photos}),
        leaves=tuple(labels.count(label) for label in range(len(dataset.names))),
        credit=credit,
    )
    if run.plan_file.exists() and run.plan().model_copy(update={"credit": credit}) != plan:
        raise TeascoutError(
            f"{run.folder} holds a run with other data or settings; "
            "repeat those to resume it, or choose another --out"
        )
    write_atomically(run.plan_file, plan.model_dump_json(indent=1).encode())

    segmenter = None
    if recipe.segmenter:
        segmenter = Segmenter(recipe.segmenter, cache_dir("outlines"), device)
    examples = [example_of(photo, segmenter) for photo in track(photos, "outlining leaves")]
    val = [example_of(photo, None) for photo in dataset.split("val")]
    simulates = recipe.detector.simulated_share or recipe.classifier.simulated_share
    simulated = simulated_examples(plan.classes, SIMULATED_VIEWS if simulates else 0, recipe.seed)

    torch.manual_seed(recipe.seed)
    detectors = plan.detectors(recipe.pretrained)
    train_detectors(detectors, examples, simulated, val, recipe, run.detectors_file, device)

    torch.manual_seed(recipe.seed)
    classifier = plan.classifier(recipe.pretrained)
    other = len(plan.classes)
    crops = Crops(examples, simulated, plan.healthy, other, recipe.classifier)
    train_classifier(classifier, crops, val, recipe, run.classifier_file, device)

    unseen = Crops(val, [], plan.healthy, other, recipe.classifier)
    forest, prototypes = train_forest(classifier, crops, unseen, recipe)
    write_atomically(run.prototypes_file, prototypes.to_bytes())
    write_atomically(run.forest_file, forest.flat().to_bytes())
    say(f"forest: {(forest.weights > 0).sum()} of {len(forest.trees)} trees have a vote")


def _checked_device(device: str | None) -> str:
    if device is None:
        return "cuda" if torch.cuda.is_available() else "cpu"
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise TeascoutError("torch finds no CUDA device here; train with --device cpu")
    return device
