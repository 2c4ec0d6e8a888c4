"""A training run's folder: its plan, checkpoints and forest."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from teascout.core.class_names import label_key
from teascout.core.errors import TeascoutError
from teascout.core.manifest import Thresholds
from teascout.core.results import HEALTHY
from teascout.training.loop import load_trained
from teascout.training.networks.classifier import Classifier
from teascout.training.networks.detector import Detectors
from teascout.training.presets import Recipe

PLAN = "run.json"


class Plan(BaseModel):
    """What a run was asked to do; a resumed run must ask the same."""

    recipe: Recipe
    classes: tuple[str, ...]
    photos: int
    scenes: int
    leaves: tuple[int, ...]  # boxed training leaves of each class
    boxed: bool = True  # False: a folder a class, which trains the classifier alone
    start: str | None = None  # the bundle that it started from
    thresholds: Thresholds = Thresholds()  # the start's, where its detectors still name classes
    credit: str = ""  # for the data's makers; the model card carries it

    @property
    def healthy(self) -> int | None:
        folded = [label_key(name) for name in self.classes]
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
        return self.folder / PLAN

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
        if not (self.classifier_file.exists() and self.forest_file.exists()):
            raise TeascoutError(f"{self.folder} is not a finished run; run `teascout train` first")
        detectors, classifier = self.plan().detectors(), self.plan().classifier()
        load_trained(detectors, self.detectors_file)
        load_trained(classifier, self.classifier_file)
        return detectors, classifier
