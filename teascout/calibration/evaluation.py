"""A bundle's accuracy on labelled photos."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from teascout.calibration.observe import Observation, observe, with_thresholds
from teascout.core.dataset import LabelledPhoto
from teascout.core.leaf_score import Outcome, leaf_score
from teascout.core.manifest import Manifest
from teascout.core.metrics import COCO_IOUS, Found, precision_curves
from teascout.core.results import UNCERTAIN
from teascout.inference.scout import Scout

CURVE_MIN_SCORE = 0.02
RESAMPLES = 1000
MISSED, UNBOXED = "(missed)", "(unboxed)"


@dataclass(frozen=True, eq=False)
class Evaluation:
    manifest: Manifest
    names: Sequence[str]  # the data's classes, which need not be the bundle's
    outcomes: dict[LabelledPhoto, list[Outcome]]
    curves: dict[str, np.ndarray]  # by class: precision at each IoU of COCO and each recall step

    @property
    def flat(self) -> list[Outcome]:
        return [outcome for outcomes in self.outcomes.values() for outcome in outcomes]

    def figures(self) -> dict[str, Any]:
        flat, healthy = self.flat, self.manifest.healthy
        by_class = {}
        for name, curves in self.curves.items():
            own = [outcome for outcome in flat if outcome.truth == name]
            named = [o for o in flat if o.leaf and o.leaf.label == name]
            right = sum(outcome.right for outcome in own)
            by_class[name] = {
                "leaves": len(own),
                "recall": right / len(own),
                "precision": right / max(1, right + sum(o.wrong(healthy) for o in named)),
                "ap50": float(curves[0].mean()),
            }
        return {
            **asdict(leaf_score(flat, healthy)),
            "map50": float(np.mean([curves[0] for curves in self.curves.values()])),
            "map50_95": float(np.mean(list(self.curves.values()))),
            "scenes": len({photo.scene for photo in self.outcomes}),
            "intervals": self.intervals(),
            "by_class": by_class,
        }

    def intervals(self) -> dict[str, list[float]]:
        """95% intervals from resampling whole scenes: photos of one scene are not independent."""
        scenes: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(3))
        for photo, outcomes in self.outcomes.items():
            for o in outcomes:
                scenes[photo.scene] += (
                    o.truth is not None,
                    o.right,
                    o.wrong(self.manifest.healthy),
                )
        if len(scenes) < 2:
            return {}
        counts = np.array(list(scenes.values()))
        draws = np.random.default_rng(0).integers(len(counts), size=(RESAMPLES, len(counts)))
        labelled, right, wrong = counts[draws].sum(1).T
        resampled = {
            "recall": right / np.maximum(labelled, 1),
            "precision": right / np.maximum(right + wrong, 1),
            "f1": 2 * right / np.maximum(labelled + right + wrong, 1),
        }
        return {name: np.quantile(v, (0.025, 0.975)).tolist() for name, v in resampled.items()}

    def confusion(self) -> tuple[list[str], list[str], np.ndarray]:
        """Row names (the truth), column names (the answer) and counts."""
        rows, columns = [*self.names, UNBOXED], [*self.manifest.classes, UNCERTAIN, MISSED]
        counts = np.zeros((len(rows), len(columns)), int)
        for outcome in self.flat:
            answer = outcome.leaf.label if outcome.leaf else MISSED
            counts[rows.index(outcome.truth or UNBOXED), columns.index(answer)] += 1
        return rows, columns, counts


def evaluate(scout: Scout, photos: Sequence[LabelledPhoto], names: Sequence[str]) -> Evaluation:
    """Answers are judged as `scan` gives them; curves take a second pass at a low threshold."""
    manifest = scout.bundle.manifest
    outcomes = {
        one.photo: one.outcomes(manifest, names) for one in observe(scout, photos, "judging")
    }
    eager = scout.with_bundle(with_thresholds(scout.bundle, min_score=CURVE_MIN_SCORE))
    seen = observe(eager, photos, "tracing curves")
    found, truths = [_ranked(one, manifest, names) for one in seen], [one.truth for one in seen]
    by_iou = [precision_curves(found, truths, iou) for iou in COCO_IOUS]
    curves = {names[label]: np.stack([at[label] for at in by_iou]) for label in by_iou[0]}
    return Evaluation(manifest, names, outcomes, curves)


def _ranked(one: Observation, manifest: Manifest, names: Sequence[str]) -> Found:
    """Every box once for every class, ranked by the chance that it would be boxed as that class."""
    evidence, share = one.evidence, manifest.thresholds.detector_share
    boxed = evidence.scores * evidence.class_scores.sum(1)
    ranks = boxed[:, None] * (share * evidence.class_scores + (1 - share) * evidence.votes)
    labels = [names.index(name) if name in names else -1 for name in manifest.classes]
    boxes = evidence.boxes_xyxy.repeat(len(labels), 0)
    return Found(boxes, np.tile(labels, len(evidence)), ranks.ravel())
