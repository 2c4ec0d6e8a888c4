"""Scenes: groups of photos that show the same leaves, and must stay on one side of a split."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from teascout.core.progress import logger
from teascout.datasets.dataset import Dataset, LabelledPhoto
from teascout.media.look_alikes import NEAR_COPY, earlier_look_alikes, scenes
from teascout.media.thumbnails import layouts, looks_of

SPLIT_FOLDS = 6

_ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]{20,}")  # the original's name, then a hash


def _roboflow_copies(photos: Sequence[Path]) -> Iterator[tuple[int, int]]:
    """Each with the first of its photo. Flipped and rotated, they have other looks."""
    firsts: dict[str, int] = {}
    for index, photo in enumerate(photos):
        if copy := _ROBOFLOW_COPY.fullmatch(photo.stem):
            yield index, firsts.setdefault(copy[1], index)


def grouped(photos: Sequence[Path], also: Iterable[tuple[int, int]] = ()) -> np.ndarray:
    """Each photo's group, shared with its near copies and theirs, and with `also`'s pairs."""
    return scenes(looks_of(photos), [*_roboflow_copies(photos), *also], near_copies=True)


def with_scenes_and_splits(dataset: Dataset) -> Dataset:
    """Where train is all there is, it gives up a `test` as well as a `val`: `val` is fitted on."""
    splits = {name: _with_scenes(photos, name) for name, photos in dataset.splits.items()}
    if "train" in splits and "val" not in splits:
        photos, wanted = splits["train"], ["val"] if "test" in splits else ["val", "test"]
        roles = np.array([*["train"] * (SPLIT_FOLDS - len(wanted)), *wanted])
        role_of = roles[folds_by_scene(photos, SPLIT_FOLDS)]
        for name in ("train", *wanted):
            splits[name] = list(compress(photos, role_of == name))
        shares = " and ".join(f"{len(splits[name])} become {name}" for name in wanted)
        logger.info(f"{dataset.root} has no val split; of {len(photos)} photos, {shares}")
    return replace(dataset, splits=splits)


def _with_scenes(photos: list[LabelledPhoto], split: str) -> list[LabelledPhoto]:
    unknown = [photo for photo in photos if not photo.scene]
    if not unknown:
        return photos
    groups = dict(zip(unknown, grouped([photo.path for photo in unknown]), strict=True))
    return [p if p.scene else replace(p, scene=f"{split} look-alikes {groups[p]}") for p in photos]


def folds_by_scene(photos: Sequence[LabelledPhoto], folds: int) -> np.ndarray:
    """Each photo's fold. Scenes stay whole and classes are spread; the last fold fills last."""
    leaves: dict[str, Counter[int]] = {}
    for photo in photos:
        leaves.setdefault(photo.scene, Counter()).update(photo.classes.tolist() or [-1])
    names = list(leaves)
    shuffled = [names[index] for index in np.random.default_rng(0).permutation(len(names))]
    loads: list[Counter[int]] = [Counter() for _ in range(folds)]
    fold_of = {}
    for scene in sorted(shuffled, key=lambda scene: -leaves[scene].total()):
        main = leaves[scene].most_common(1)[0][0]
        fold_of[scene] = min(range(folds), key=lambda k: (loads[k][main], loads[k].total()))
        loads[fold_of[scene]] += leaves[scene]
    return np.array([fold_of[photo.scene] for photo in photos])


def leaks(dataset: Dataset) -> list[tuple[LabelledPhoto, LabelledPhoto]]:
    """Photos with a look-alike in another split, which would flatter every figure; one each."""
    photos = [photo for split in dataset.splits.values() for photo in split]
    sizes = [len(split) for split in dataset.splits.values()]
    split_starts = np.repeat(np.cumsum([0, *sizes[:-1]]), sizes)
    paths = [photo.path for photo in photos]
    alike = earlier_look_alikes(layouts(looks_of(paths)), NEAR_COPY)
    pairs = [*_roboflow_copies(paths), *((index, int(others[0])) for index, others in alike)]
    across = {index: first for index, first in pairs if first < split_starts[index]}
    return [(photos[index], photos[across[index]]) for index in sorted(across)]
