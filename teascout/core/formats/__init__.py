"""Readers of labelled data. `load_dataset` picks the one that fits a path."""

import csv
from dataclasses import replace
from pathlib import Path

from teascout.core.dataset import Dataset
from teascout.core.errors import DatasetError
from teascout.core.formats.yolo import read_yolo


def load_dataset(path: Path) -> Dataset:
    if not path.exists():
        raise DatasetError(f"{path} does not exist")
    return _with_listed_scenes(read_yolo(path))


def _with_listed_scenes(dataset: Dataset) -> Dataset:
    """Apply `scenes.csv` (columns `image` and `scene`) where the data set has one."""
    listing = dataset.root / "scenes.csv"
    if not listing.exists():
        return dataset
    with listing.open(encoding="utf-8-sig", newline="") as file:
        scenes = {dataset.root / row["image"]: row["scene"] for row in csv.DictReader(file)}
    splits = {
        name: [replace(photo, scene=scenes.get(photo.path, "")) for photo in photos]
        for name, photos in dataset.splits.items()
    }
    return replace(dataset, splits=splits)
