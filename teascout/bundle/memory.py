"""What a bundle keeps of the leaves that taught it, to learn more and forget nothing."""

from dataclasses import dataclass

import numpy as np

from teascout.bundle.arrays import StoredArrays

MEMORY = "memory.npz"


@dataclass(frozen=True, eq=False)
class Memory(StoredArrays):
    """Numbers that describe crops, and no pixels."""

    labels: np.ndarray  # (leaves,) a class's index; one past the last for no leaf
    features: np.ndarray  # (leaves, features) float16, by hybrid pooling
    summaries: np.ndarray  # (leaves, 2 * channels) float16: the trunk's class token and mean patch

    @property
    def looks(self) -> np.ndarray:
        """What novelty is measured on: the mean patch or, with no trunk, the features."""
        half = self.summaries.shape[1] // 2
        return (self.summaries[:, half:] if half else self.features).astype(np.float32)

    def __getitem__(self, index: np.ndarray) -> "Memory":
        return Memory(self.labels[index], self.features[index], self.summaries[index])


def summaries_of(tokens: np.ndarray) -> np.ndarray:
    """No columns for anything but a trunk's (crops, 1 + patches, channels)."""
    if tokens.ndim != 3:
        return np.zeros((len(tokens), 0), np.float32)
    return np.c_[tokens[:, 0], tokens[:, 1:].mean(1, dtype=np.float32)]
