"""A model's evidence about labelled photos, gathered once and judged under any thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from teascout.bundle.files import Bundle
from teascout.bundle.manifest import Manifest
from teascout.core.boxes import most_prominent
from teascout.core.progress import track
from teascout.datasets.dataset import LabelledPhoto
from teascout.evaluation.leaf_score import Outcome, outcomes_of
from teascout.evaluation.metrics import Truth
from teascout.inference.decision import decide
from teascout.inference.evidence import Evidence
from teascout.inference.pipeline import Sightings
from teascout.inference.scout import Scout
from teascout.media.images import read_bgr


@dataclass(frozen=True, eq=False)
class Observation:
    photo: LabelledPhoto
    truth: Truth  # in pixels
    evidence: Evidence

    def outcomes(self, manifest: Manifest, names: Sequence[str]) -> list[Outcome]:
        kept = self.evidence[self.evidence.scores >= manifest.thresholds.min_score]
        return outcomes_of(decide(kept, manifest), self.truth, names)


def with_thresholds(bundle: Bundle, **changes: object) -> Bundle:
    return bundle.with_manifest(thresholds=bundle.manifest.thresholds.model_copy(update=changes))


def observation(photo: LabelledPhoto, size_wh: tuple[int, int], evidence: Evidence) -> Observation:
    truth = Truth(photo.boxes_px(*size_wh), photo.classes)
    if not photo.boxed:  # the most prominent leaf stands for the picture
        best = evidence[most_prominent(evidence.boxes_xyxy, evidence.scores)]
        evidence = replace(best, boxes_xyxy=truth.boxes_xyxy[: len(best)])
    return Observation(photo, truth, evidence)


def observe(scout: Scout, photos: Sequence[LabelledPhoto], description: str) -> list[Observation]:
    def one(photo: LabelledPhoto) -> Observation:
        image = read_bgr(photo.path)  # without its metadata, whose height may be above the soil
        if (evidence := scout.judge(image).evidence) is None:  # so its leaves count as missed
            evidence = scout.pipeline.classify(image, Sightings.none(scout.bundle.manifest))
        return observation(photo, (image.shape[1], image.shape[0]), evidence)

    return list(track(scout.map(one, photos), description, len(photos)))
