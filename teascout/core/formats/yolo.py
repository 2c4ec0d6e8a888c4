"""YOLO data sets: class names, folders or lists of photos, and a label file for each photo."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml

from teascout.core.boxes import corners, enclosing
from teascout.core.dataset import SPLIT_NAMES, Dataset, LabelledPhoto
from teascout.core.errors import DatasetError
from teascout.core.images import find_files

OVERSHOOT = 0.02  # labelling tools round a hair past the edge


def read_yolo(path: Path) -> Dataset:
    """Read from a YAML file, or a folder that holds one or a plain list of class names."""
    description = _description_in(path) if path.is_dir() else path
    root = description.parent
    if description.suffix.lower() in (".yaml", ".yml"):
        config = _read_yaml(description)
    else:
        config = {"names": [line for line in _lines(description) if line.strip()], "train": "."}
    names = _names(config.get("names"), description)
    splits = {}
    for split, keys in SPLIT_NAMES.items():
        listed: str | list[str] = next((config[key] for key in keys if config.get(key)), [])
        bases = [root / config.get("path", ""), root]
        places = [
            _locate(place, bases) for place in ([listed] if isinstance(listed, str) else listed)
        ]
        if None in places and split != "test":  # exports often list a test split that they lack
            raise DatasetError(f"{description}: its {split} photos are not at {listed}")
        photos = [photo for place in places if place for photo in _photos_at(place, bases)]
        if photos:
            splits[split] = [_read_photo(photo, len(names)) for photo in photos]
    return Dataset(root, names, splits)


def _description_in(folder: Path) -> Path:
    for pattern in ("data.yaml", "[!.]*.yaml", "[!.]*.yml", "classes.txt", "obj.names"):
        found = sorted(folder.glob(pattern))
        if len(found) > 1:
            raise DatasetError(f"{folder} has several YAML files; name the one to use")
        if found:
            return found[0]
    raise DatasetError(f"{folder} has no data.yaml or classes.txt to name its classes")


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise DatasetError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        # Every value stays text: a class may be called `no` or `007`.
        config = yaml.load(path.read_bytes(), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise DatasetError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(config, dict):
        raise DatasetError(f"{path} must give `names`, and where the photos are under `train`")
    return config


def _names(listed: Any, description: Path) -> tuple[str, ...]:
    if isinstance(listed, dict):
        listed = [listed.get(str(index)) for index in range(len(listed))]
    if not (isinstance(listed, list) and listed and all(isinstance(n, str) for n in listed)):
        raise DatasetError(f"{description}: `names` must list the classes, or number them from 0")
    return tuple(name.strip() for name in listed)


def _locate(listed: str, bases: list[Path]) -> Path | None:
    """For what lies beside the file, Roboflow writes `../train/...` and CVAT `data/...`."""
    written = listed.strip().replace("\\", "/")
    for relative in (written.removeprefix("../"), written, written.removeprefix("data/")):
        for base in bases:
            if (base / relative).exists():
                return base / relative
    return None


def _photos_at(place: Path, bases: list[Path]) -> list[Path]:
    if place.is_dir():
        return find_files(place)
    photos = []
    for number, line in enumerate(_lines(place), 1):
        if line.strip():
            photo = _locate(line, [place.parent, *bases])
            if photo is None:
                raise DatasetError(f"{place}, line {number}: there is no photo at {line.strip()}")
            photos.append(photo)
    return photos


def _read_photo(photo: Path, class_count: int) -> LabelledPhoto:
    """A photo without a label file, or with an empty one, shows no leaves."""
    candidates = [photo.with_suffix(".txt")]
    if images := next((folder for folder in photo.parents if folder.name == "images"), None):
        candidates.insert(0, images.with_name("labels") / candidates[0].relative_to(images))
    file = next(filter(Path.exists, candidates), None)
    rows = []
    for number, line in enumerate(_lines(file) if file else [], 1):
        try:
            rows += [parse_label(line, class_count)] if line.strip() else []
        except ValueError as error:
            raise DatasetError(f"{file}, line {number}: {error}") from None
    table = np.array(list(dict.fromkeys(rows))).reshape(-1, 5)
    return LabelledPhoto(photo, table[:, 1:].astype(np.float32), table[:, 0].astype(np.int64))


def parse_label(line: str, class_count: int) -> tuple[float, ...]:
    """`class x y w h`, or a class and a polygon, to class, x1, y1, x2, y2."""
    try:
        label, *numbers = map(float, line.split())
    except ValueError:
        raise ValueError(f"expected numbers such as `0 0.5 0.5 0.2 0.3`, not `{line}`") from None
    values = np.array(numbers)
    if label not in range(class_count):
        raise ValueError(f"class {label:g} is not one of the {class_count} named, counted from 0")
    if len(values) < 4 or len(values) % 2:
        raise ValueError("expected a class and then x, y, width, height, or a polygon's points")
    if not ((values >= -OVERSHOOT) & (values <= 1 + OVERSHOOT)).all():
        raise ValueError("coordinates must be fractions of the photo, from 0 to 1")
    box = (corners(values) if len(values) == 4 else enclosing(values.reshape(-1, 2))).clip(0, 1)
    if (box[2:] <= box[:2]).any():
        raise ValueError("the box has no area")
    return (label, *box.tolist())
