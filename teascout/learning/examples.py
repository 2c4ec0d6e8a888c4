"""The leaves that a bundle has been taught, as numbers. It keeps them, to be taught further."""

from dataclasses import dataclass

import numpy as np

from teascout.bundle.arrays import StoredArrays
from teascout.bundle.files import EXAMPLES, Bundle
from teascout.inference.scout import Scout


@dataclass(frozen=True, eq=False)
class Examples(StoredArrays):
    """A row is one view of an example. Its first view is the crop as it was."""

    features: np.ndarray  # (rows, features) float16: all that the reader gives
    labels: np.ndarray  # a class's name, or NOT_A_LEAF
    ids: np.ndarray  # of the example; for a correction, its id
    leaves: np.ndarray  # shared by the sightings of one leaf
    scenes: np.ndarray
    readable: np.ndarray  # whether the model would have read it

    @classmethod
    def of(cls, bundle: Bundle) -> "Examples":
        if EXAMPLES in bundle.contents:
            return cls.from_bytes(bundle.contents[EXAMPLES])
        return cls.none()

    @classmethod
    def none(cls) -> "Examples":
        text = np.zeros(0, str)
        return cls(np.zeros((0, 0), np.float16), text, text, text, text, np.zeros(0, bool))

    @classmethod
    def joined(cls, *parts: "Examples") -> "Examples":
        columns = [vars(part).values() for part in parts if len(part)]
        return cls(*map(np.concatenate, zip(*columns, strict=True))) if columns else cls.none()

    @property
    def firsts(self) -> np.ndarray:
        """The row of each example's first view."""
        return np.sort(np.unique(self.ids, return_index=True)[1])

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: np.ndarray) -> "Examples":
        return Examples(*(column[index] for column in vars(self).values()))


def describe(scout: Scout, crops_bgr: np.ndarray) -> np.ndarray:
    return scout.runner.describe(crops_bgr).astype(np.float16)


def places(keys: np.ndarray) -> np.ndarray:
    """Each row's place among those with its key, in a shuffled order that is always the same."""
    shuffled, numbers = np.random.default_rng(0).permutation(len(keys)), np.zeros(len(keys), int)
    for key in np.unique(keys):
        own = shuffled[keys[shuffled] == key]
        numbers[own] = np.arange(len(own))
    return numbers
