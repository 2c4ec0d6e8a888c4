"""Average precision, as COCO defines it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from teascout.core.boxes import ious, match

RECALL_STEPS = np.linspace(0, 1, 101)
COCO_IOUS = np.linspace(0.5, 0.95, 10)
MAX_A_CLASS_A_PHOTO = 100


@dataclass(frozen=True, eq=False)
class Truth:
    boxes_xyxy: np.ndarray
    classes: np.ndarray


@dataclass(frozen=True, eq=False)
class Found:
    boxes_xyxy: np.ndarray
    classes: np.ndarray
    scores: np.ndarray


def precision_curves(
    found: Sequence[Found], truths: Sequence[Truth], min_iou: float = 0.5
) -> dict[int, np.ndarray]:
    """For each class that has true boxes, the best precision at or beyond each recall step."""
    curves = {}
    labelled = np.concatenate([truth.classes for truth in truths])
    for label, count in zip(*np.unique(labelled, return_counts=True), strict=True):
        scores, hits = [], []
        for result, truth in zip(found, truths, strict=True):
            own = np.flatnonzero(result.classes == label)
            own = own[np.argsort(-result.scores[own], kind="stable")][:MAX_A_CLASS_A_PHOTO]
            overlaps = ious(result.boxes_xyxy[own], truth.boxes_xyxy[truth.classes == label])
            scores.append(result.scores[own])
            hits.append(match(overlaps, min_iou) >= 0)
        right = np.concatenate(hits)[np.argsort(-np.concatenate(scores), kind="stable")].cumsum()
        precision = np.append(right / np.arange(1, len(right) + 1), 0)
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        curves[int(label)] = envelope[np.searchsorted(right / count, RECALL_STEPS)]
    return curves
