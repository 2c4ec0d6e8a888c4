"""All of a bundle that lies above its networks: from a crop's features to votes and novelty."""

import numpy as np

from teascout.bundle.files import FOREST, PROTOTYPES, TAUGHT, Bundle
from teascout.bundle.forest import FlatForest
from teascout.bundle.prototypes import Prototypes
from teascout.bundle.taught import Taught


class Namer:
    def __init__(self, bundle: Bundle) -> None:
        contents, self._classes = bundle.contents, len(bundle.manifest.classes)
        self.forest = FlatForest.from_bytes(contents[FOREST])
        self.taught = Taught.from_bytes(contents[TAUGHT]) if TAUGHT in contents else None
        self.prototypes = self._familiar = None
        if PROTOTYPES in contents:
            self.prototypes = self._familiar = Prototypes.from_bytes(contents[PROTOTYPES])
            if self.taught:
                self._familiar = self.prototypes.with_more(self.taught.familiar)

    def __call__(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Evidence's `votes`, `forest_classes` and `novelty` for each row."""
        winners, votes = self.forest.predict(features)
        if taught := self.taught:
            votes = taught.votes(features, votes @ np.eye(self._classes + 1)[taught.forest_labels])
            winners = votes.argmax(1)
        novelty = self._familiar.novelty(features) if self._familiar else np.zeros(len(features))
        return votes[:, : self._classes], winners, novelty
