"""Labelled photos, whatever format they came in."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from teascout.core.errors import DatasetError

SPLITS = ("train", "val", "test")


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    path: Path
    boxes_xyxy: np.ndarray  # (leaves, 4) float32, fractions of the upright photo
    classes: np.ndarray  # (leaves,) indices into the data set's names
    scene: str = ""  # photos of the same leaves share a scene; empty where unknown
    boxed: bool = True  # False: a picture of one leaf, whose box is the whole picture

    def boxes_px(self, width: int, height: int) -> np.ndarray:
        return self.boxes_xyxy * np.array([width, height, width, height], np.float32)


@dataclass(frozen=True)
class Dataset:
    root: Path
    names: tuple[str, ...]
    splits: dict[str, list[LabelledPhoto]]  # any of "train", "val" and "test"

    @property
    def boxed(self) -> bool:
        return all(photo.boxed for photos in self.splits.values() for photo in photos)

    def split(self, name: str) -> list[LabelledPhoto]:
        if not self.splits.get(name):
            present = ", ".join(key for key, photos in self.splits.items() if photos)
            raise DatasetError(f"{self.root} has no {name} photos; it has: {present or 'none'}")
        return self.splits[name]
