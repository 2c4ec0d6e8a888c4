"""What one detector found in one picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from teascout.core.boxes import ious, survivors

_VOTING_IOU = 0.55


@dataclass(frozen=True, eq=False)
class Detections:
    boxes_xyxy: np.ndarray  # (n, 4)
    scores: np.ndarray  # (n,) that a leaf is there
    class_scores: np.ndarray  # (n, classes) each given that a leaf is there; need not sum to 1

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: np.ndarray) -> "Detections":
        return Detections(self.boxes_xyxy[index], self.scores[index], self.class_scores[index])


def merged(candidates: Detections, max_iou: float) -> Detections:
    """Non-maximum suppression, where the boxes that agree with a survivor average with it.

    The average is steadier than the best box alone, from frame to frame and in INT8.
    """
    ordered = candidates[np.argsort(-candidates.scores, kind="stable")]
    overlaps = ious(ordered.boxes_xyxy, ordered.boxes_xyxy)
    np.fill_diagonal(overlaps, 1)
    kept = survivors(overlaps > max_iou)
    shares = (overlaps[kept] > _VOTING_IOU) * ordered.scores**2
    shares /= shares.sum(1, keepdims=True)
    return Detections(
        shares @ ordered.boxes_xyxy, ordered.scores[kept], shares @ ordered.class_scores
    )


def joined(parts: Sequence[Detections]) -> Detections:
    return Detections(
        np.concatenate([part.boxes_xyxy for part in parts]),
        np.concatenate([part.scores for part in parts]),
        np.concatenate([part.class_scores for part in parts]),
    )
