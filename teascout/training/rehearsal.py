"""Keeping the classes of a start bundle of which the new photos show few leaves, or none.

A bundle holds no photos, only typical feature vectors of each class. They stay valid as long as
the new network describes familiar leaves as the old one did.
"""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from teascout.core.bundle import PROTOTYPES, Bundle
from teascout.core.prototypes import Prototypes
from teascout.training.networks.classifier import Classifier

MIN_LEAVES = 30  # with this many of its own, a class is learnt afresh
DRIFT_GAIN = 8.0


class Rehearsal:
    def __init__(
        self, started: Classifier, start: Bundle, classes: tuple[str, ...], scarce: list[int]
    ) -> None:
        self._old = deepcopy(started).eval().requires_grad_(False)
        known = start.manifest.classes
        self._is_new = torch.tensor([name not in known for name in classes] + [False])
        stored = Prototypes.from_bytes(start.contents[PROTOTYPES])
        renumbered = np.full(len(known), -1)
        renumbered[[known.index(classes[label]) for label in scarce]] = scarce
        labels = renumbered[stored.classes]
        self.features, self.labels = stored.features[labels >= 0], labels[labels >= 0]

    def loss(self, network: Classifier, features: Tensor, crops: Tensor, labels: Tensor) -> Tensor:
        device = features.device
        before = self._old.to(device)(crops)
        drift = (features - before).square().sum(1) / before.square().sum(1).mean()
        remembered = functional.cross_entropy(
            network.head(torch.from_numpy(self.features).to(device)),
            torch.from_numpy(self.labels).to(device),
        )
        return DRIFT_GAIN * (drift * ~self._is_new.to(device)[labels]).mean() + remembered

    def samples(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """`count` of each class. Prototypes are averages, so each is pushed out from another."""
        features, labels = [], np.unique(self.labels)
        for label in labels:
            first, second = rng.choice(self.features[self.labels == label], (2, count))
            features.append(first + (first - second) * rng.uniform(-0.5, 0.7, (count, 1)))
        return np.concatenate(features, dtype=np.float32), labels.repeat(count)


def scarce_classes(start: Bundle, classes: tuple[str, ...], leaves: tuple[int, ...]) -> list[int]:
    """The classes to be remembered from the start, not learnt afresh."""
    taught = Prototypes.from_bytes(start.contents[PROTOTYPES]).classes
    known = {start.manifest.classes[label] for label in taught}
    return [
        label
        for label, (name, count) in enumerate(zip(classes, leaves, strict=True))
        if name in known and count < MIN_LEAVES
    ]
