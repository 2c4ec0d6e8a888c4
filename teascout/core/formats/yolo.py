"""YOLO data sets: a YAML file, folders of photos, and a label file beside each photo."""

from pathlib import Path

import numpy as np
import yaml

from teascout.core.boxes import corners
from teascout.core.dataset import Dataset, LabelledPhoto
from teascout.core.errors import DatasetError
from teascout.core.images import find_files

OVERSHOOT = 0.01  # labelling tools round a hair past the edge


def read_yolo(path: Path) -> Dataset:
    description = path / "data.yaml" if path.is_dir() else path
    if not description.exists():
        raise DatasetError(f"{path} has no data.yaml")
    config = yaml.safe_load(description.read_bytes())
    listed = config["names"]
    names = tuple(map(str, [listed[i] for i in range(len(listed))]))
    root = description.parent
    splits = {
        split: [_read_photo(photo, len(names)) for photo in find_files(root / config[split])]
        for split in ("train", "val", "test")
        if config.get(split)
    }
    return Dataset(root, names, splits)


def _read_photo(photo: Path, class_count: int) -> LabelledPhoto:
    labels = photo.parent.parent / "labels" / f"{photo.stem}.txt"
    lines = labels.read_text(encoding="utf-8-sig").splitlines() if labels.exists() else []
    rows = np.array([line.split() for line in lines if line.strip()], np.float64).reshape(-1, 5)
    boxes = corners(rows[:, 1:]).clip(0, 1).astype(np.float32)
    return LabelledPhoto(photo, boxes, rows[:, 0].astype(np.int64))
