"""What a bundle was taught after its forest grew.

The forest stays as it is. Near the taught examples, kernel ridge regression takes over a share of
its vote; far from them, every answer is the forest's own.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from teascout.bundle.arrays import StoredArrays

_NO_SHARE, _WHOLE_SHARE = 0.25, 0.55  # scores at which it starts to take the vote, and ends
_SHARPNESS = 20  # of the choice between classes


@dataclass(frozen=True, eq=False)
class Kernel(StoredArrays):
    """Likeness to each centre, from 0 to 1, by the last columns of a crop's features."""

    mean: np.ndarray  # (features,)
    projection: np.ndarray  # (features, features) float16
    centres: np.ndarray  # (centres, features) float16, projected

    def likeness(self, features: np.ndarray) -> np.ndarray:
        projection, centres, lengths = self._tables
        points = (features[:, -len(self.mean) :] - self.mean) @ projection
        return np.exp(2 * points @ centres - lengths - (points * points).sum(1, keepdims=True))

    @cached_property
    def _tables(self) -> tuple[np.ndarray, ...]:
        centres = np.ascontiguousarray(self.centres.T, np.float32)
        return self.projection.astype(np.float32), centres, (centres * centres).sum(0)


@dataclass(frozen=True, eq=False)
class Taught(Kernel):
    """A label is a class's index in the manifest, or one past the last for no leaf."""

    forest_labels: np.ndarray  # the label of each of the forest's own classes
    weights: np.ndarray  # (centres, labels)
    # (labels, labels): how far a vote for the row's label lets the column's take over. A leaf that
    # the forest finds far cleaner than a disease's examples has only their background in common.
    gates: np.ndarray
    # The same, for how much further a lesson reaches, or how much less far.
    boosts: np.ndarray
    familiar: np.ndarray  # further prototypes

    def votes(self, features: np.ndarray, forest_votes: np.ndarray) -> np.ndarray:
        """Both votes are (crops, labels), and a row sums to 1."""
        scores = self.likeness(features) @ self.weights * (1 + forest_votes**2 @ self.boosts)
        best = scores.max(1, keepdims=True)
        # Faint scores of many classes do not add up to one, and a class's negative score counts.
        strength = np.minimum(best, scores.sum(1, keepdims=True))
        share = ((strength - _NO_SHARE) / (_WHOLE_SHARE - _NO_SHARE)).clip(0, 1)
        choice = np.exp(_SHARPNESS * (scores - best))
        choice *= share / choice.sum(1, keepdims=True)
        taken = choice * np.minimum(forest_votes @ self.gates, 1)
        return taken + forest_votes * np.maximum(1 - taken.sum(1, keepdims=True), 0)
