"""What one detector found in one picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    boxes_xyxy: np.ndarray  # (n, 4)
    scores: np.ndarray  # (n,) that a leaf is there
    class_scores: np.ndarray  # (n, classes) each given that a leaf is there; need not sum to 1

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: np.ndarray) -> "Detections":
        return Detections(self.boxes_xyxy[index], self.scores[index], self.class_scores[index])


def joined(parts: Sequence[Detections]) -> Detections:
    return Detections(
        np.concatenate([part.boxes_xyxy for part in parts]),
        np.concatenate([part.scores for part in parts]),
        np.concatenate([part.class_scores for part in parts]),
    )
