"""What one detector found in one picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from teascout.core.boxes import close_pairs, suppress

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
    boxes, scores = candidates.boxes_xyxy, candidates.scores
    kept = suppress(boxes, scores, max_iou)
    survivors, voters, _, overlaps = close_pairs(boxes[kept], boxes)
    agree = (overlaps > _VOTING_IOU) & (kept[survivors] != voters)
    weighted = np.c_[np.ones(len(boxes)), boxes, candidates.class_scores] * scores[:, None] ** 2
    sums = weighted[kept]
    np.add.at(sums, survivors[agree], weighted[voters[agree]])
    means = sums[:, 1:] / sums[:, :1]
    return Detections(means[:, :4].astype(boxes.dtype), scores[kept], means[:, 4:])


def joined(parts: Sequence[Detections]) -> Detections:
    return Detections(
        np.concatenate([part.boxes_xyxy for part in parts]),
        np.concatenate([part.scores for part in parts]),
        np.concatenate([part.class_scores for part in parts]),
    )
