"""A folder a class, each picture showing one leaf."""

from pathlib import Path

import numpy as np

from teascout.core.dataset import SPLIT_NAMES, Dataset, LabelledPhoto
from teascout.core.errors import DatasetError
from teascout.core.images import find_files


def is_class_folders(path: Path) -> bool:
    """Photos in two or more folders, and no label or description file among them."""
    if not path.is_dir() or any(path.glob("*.y*ml")) or any(path.glob("*/**/[!.]*.txt")):
        return False
    return len(_photos_by_class(path)) > 1


def read_class_folders(root: Path) -> Dataset:
    """The class folders lie in `root`, or in its `train`, `val` and `test`."""
    places = {
        split: root / name
        for split, spellings in SPLIT_NAMES.items()
        for name in spellings
        if (root / name).is_dir()
    }
    found = {split: _photos_by_class(place) for split, place in (places or {"train": root}).items()}
    names = sorted({name for by_class in found.values() for name in by_class})
    if len(names) < 2:
        raise DatasetError(f"{root} has neither a data.yaml nor a folder for each class")
    whole = np.array([[0, 0, 1, 1]], np.float32)
    splits = {
        split: [
            LabelledPhoto(path, whole, np.array([names.index(name)]), boxed=False)
            for name, paths in by_class.items()
            for path in paths
        ]
        for split, by_class in found.items()
    }
    return Dataset(root, tuple(names), splits)


def _photos_by_class(root: Path) -> dict[str, list[Path]]:
    folders = sorted(folder for folder in root.glob("[!.]*") if folder.is_dir())
    return {folder.name: photos for folder in folders if (photos := find_files(folder))}
