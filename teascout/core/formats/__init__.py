"""Readers of labelled data. `load_dataset` picks the one that fits a path."""

import csv
from dataclasses import replace
from pathlib import Path

from teascout.core.dataset import Dataset
from teascout.core.errors import DatasetError
from teascout.core.formats.folders import is_class_folders, read_class_folders
from teascout.core.formats.yolo import read_yolo
from teascout.core.results import UNCERTAIN
from teascout.core.scenes import with_scenes_and_val


def load_dataset(path: Path) -> Dataset:
    """Every photo comes with a scene; training photos without a `val` split give up some to one."""
    if not path.exists():
        raise DatasetError(f"{path} does not exist")
    dataset = read_class_folders(path) if is_class_folders(path) else read_yolo(path)
    folded = [name.casefold() for name in dataset.names]
    if UNCERTAIN in folded or "" in folded or len(set(folded)) < len(folded):
        raise DatasetError(
            f"{path}: class names must differ, and none may be `{UNCERTAIN}` or empty"
        )
    return with_scenes_and_val(_with_listed_scenes(dataset))


def _with_listed_scenes(dataset: Dataset) -> Dataset:
    """Apply `scenes.csv` where the data set has one."""
    listing = dataset.root / "scenes.csv"
    if not listing.exists():
        return dataset
    try:
        header, *lines = listing.read_text(encoding="utf-8-sig").strip().splitlines()
        delimiter = max(",;\t", key=header.count)
        columns = [name.strip(' "').casefold() for name in header.split(delimiter)]
        rows = [r for r in csv.DictReader(lines, columns, delimiter=delimiter) if any(r.values())]
        scenes = {
            dataset.root / row["image"].strip().replace("\\", "/"): row["scene"].strip()
            for row in rows
        }
    except (KeyError, AttributeError, ValueError):
        raise DatasetError(
            f"{listing} must be UTF-8, in two columns headed `image,scene`"
        ) from None
    if scenes and not any(path.exists() for path in scenes):
        raise DatasetError(f"{listing} names no photo; give paths from {dataset.root}")
    splits = {
        name: [replace(photo, scene=scenes.get(photo.path, "")) for photo in photos]
        for name, photos in dataset.splits.items()
    }
    return replace(dataset, splits=splits)
