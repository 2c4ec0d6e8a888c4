"""A training run's folder: its plan, its checkpoints, and the files that name a leaf."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile, ZipInfo

from pydantic import BaseModel, ValidationError

from teascout.bundle.manifest import Thresholds
from teascout.core.class_names import label_key
from teascout.core.errors import TeascoutError
from teascout.core.files import write_atomically
from teascout.training.classifier import FeatureNetwork
from teascout.training.loop import load_trained
from teascout.training.networks.detector import Detectors
from teascout.training.presets import Recipe

PLAN = "run.json"
NOVELTY = "max_novelty"  # for the manifest: what the validation leaves stay under


class Plan(BaseModel):
    """What a run was asked to do."""

    recipe: Recipe
    classes: tuple[str, ...]
    aliases: dict[str, str] = {}  # the data's other names for them
    photos: int
    scenes: int
    leaves: tuple[int, ...]  # labelled training leaves of each class
    boxes_digest: str | None  # of the boxed training photos and their labels; None without any
    data_digest: str  # of all the training and validation photos and their labels
    start: str | None = None  # the bundle that it started from
    thresholds: Thresholds | None = None  # the start's
    credit: str = ""  # for the data's makers; the model card carries it

    def index_of(self, name: str) -> int | None:
        folded = [label_key(own) for own in self.classes]
        return folded.index(name) if name in folded else None

    @property
    def for_detectors(self) -> tuple[object, ...]:
        """All that the detectors' training depends on."""
        later: Any = {"classifier": True, "forest": True, "detector": {"tile_px", "tile_span_px"}}
        settings = self.recipe.model_dump(exclude=later)
        classes = self.recipe.detector.names_classes and self.classes
        return settings, classes, self.boxes_digest, self.start

    def detectors(self, pretrained: bool = False) -> Detectors:
        return Detectors(self.recipe.detector, len(self.classes), pretrained)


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
    def naming_file(self) -> Path:
        return self.folder / "naming.zip"

    def begin(self, plan: Plan) -> None:
        """Keep the checkpoints that still hold. Hours of detector training are never discarded."""
        if self.plan_file.exists():
            before = self.plan()
            if before.for_detectors != plan.for_detectors:
                raise TeascoutError(
                    f"{self.folder} holds a run with other data or settings; "
                    "repeat those to resume it, or choose another --out"
                )
            if before.model_copy(update={"credit": plan.credit}) != plan:
                self.naming_file.unlink(missing_ok=True)
                self.classifier_file.unlink(missing_ok=True)
        write_atomically(self.plan_file, plan.model_dump_json(indent=1).encode())

    def finish(self, files: dict[str, bytes]) -> None:
        buffer = io.BytesIO()
        with ZipFile(buffer, "w") as archive:
            for name, content in files.items():
                archive.writestr(ZipInfo(name), content)
        write_atomically(self.naming_file, buffer.getvalue())

    def plan(self) -> Plan:
        try:
            return Plan.model_validate_json(self.plan_file.read_bytes())
        except FileNotFoundError:
            raise TeascoutError(f"{self.folder} holds no run; run `teascout train` first") from None
        except ValidationError:
            raise TeascoutError(
                f"{self.folder} holds a run of another release; use that one, or another folder"
            ) from None

    def detectors(self) -> Detectors:
        network = self.plan().detectors()
        load_trained(network, self.detectors_file)
        return network

    def classifier(self) -> FeatureNetwork:
        plan = self.plan()
        network = FeatureNetwork(plan.recipe.classifier, len(plan.classes) + 1)
        load_trained(network, self.classifier_file)
        return network

    def naming_files(self) -> dict[str, bytes]:
        if not self.naming_file.exists():
            raise TeascoutError(f"{self.folder} is not a finished run; run `teascout train` first")
        with ZipFile(self.naming_file) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
