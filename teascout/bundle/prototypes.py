"""Typical feature vectors of each class: the measure of how strange a leaf is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from teascout.bundle.arrays import StoredArrays

_MARGIN = 1.3  # for other gardens and cameras


@dataclass(frozen=True, eq=False)
class Prototypes(StoredArrays):
    features: np.ndarray  # (prototypes, features)
    classes: np.ndarray  # (prototypes,)

    def novelty(self, features: np.ndarray) -> np.ndarray:
        """Cosine distance from each row to the nearest prototype: 0 is familiar.

        Only a row's last columns count where it is longer than a prototype. A reader with a trunk
        puts the mean patch there: trained features would make even a road look like some class.
        """
        return 1 - (_unit(features[:, -self.features.shape[1] :]) @ self._directions).max(1)

    def with_more(self, features: np.ndarray) -> "Prototypes":
        """They belong to no class."""
        classes = np.r_[self.classes, np.full(len(features), -1)]
        return Prototypes(np.r_[self.features, features], classes)

    def limit(self, familiar: np.ndarray) -> float:
        return limit_above(self.novelty(familiar), 0.99)

    @cached_property
    def _directions(self) -> np.ndarray:
        return np.ascontiguousarray(_unit(self.features).T)


def limit_above(novelties: np.ndarray, share: float) -> float:
    """A `max_novelty` that leaves like these stay under."""
    return round(_MARGIN * float(np.quantile(novelties, share)) + 1e-4, 4)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt((rows * rows).sum(1, keepdims=True) + 1e-12)
