"""A folder a class, each picture showing one leaf."""

from pathlib import Path

import numpy as np

from teascout.core.dataset import Dataset, LabelledPhoto
from teascout.core.images import find_files


def is_class_folders(path: Path) -> bool:
    """Photos in two or more folders, and no label or description file among them."""
    if not path.is_dir() or any(path.glob("*.y*ml")) or any(path.glob("*/**/[!.]*.txt")):
        return False
    return len(_photos_by_class(path)) > 1


def read_class_folders(root: Path) -> Dataset:
    by_class = _photos_by_class(root)
    whole = np.array([[0, 0, 1, 1]], np.float32)
    photos = [
        LabelledPhoto(path, whole, np.array([label]), boxed=False)
        for label, paths in enumerate(by_class.values())
        for path in paths
    ]
    return Dataset(root, tuple(by_class), {"train": photos})


def _photos_by_class(root: Path) -> dict[str, list[Path]]:
    folders = sorted(folder for folder in root.glob("[!.]*") if folder.is_dir())
    return {folder.name: photos for folder in folders if (photos := find_files(folder))}
