"""Scenes: groups of photos that show the same leaves, and must stay on one side of a split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from teascout.core.dataset import Dataset, LabelledPhoto
from teascout.core.images import read_bgr
from teascout.core.preprocess import resize
from teascout.core.progress import track

VAL_FOLDS = 5
MIN_LIKENESS = 0.8
_THUMBNAIL_PX = 16


def look_alikes(photos: Sequence[LabelledPhoto]) -> np.ndarray:
    """Pairs of indices, (pairs, 2), of photos whose thumbnails correlate."""
    layouts = np.stack([_layout(photo) for photo in track(photos, "comparing photos")])
    pairs = [
        (index, other)
        for index, layout in enumerate(layouts)
        for other in np.flatnonzero(layouts[:index] @ layout > MIN_LIKENESS)
    ]
    return np.array(pairs, int).reshape(-1, 2)


def _layout(photo: LabelledPhoto) -> np.ndarray:
    """Where the light and colour lie, as a unit vector."""
    side = _THUMBNAIL_PX
    lab = cv2.cvtColor(resize(read_bgr(photo.path), side, side), cv2.COLOR_BGR2LAB).astype(
        np.float32
    )
    layout = (lab - cv2.GaussianBlur(lab, (0, 0), side / 5)).ravel()
    return layout / (np.linalg.norm(layout) + 1e-6)


def with_scenes_and_val(dataset: Dataset) -> Dataset:
    splits = {name: _with_scenes(photos, name) for name, photos in dataset.splits.items()}
    if "train" in splits and "val" not in splits:
        held = folds_by_scene(splits["train"], VAL_FOLDS) == VAL_FOLDS - 1
        photos = list(zip(splits["train"], held, strict=True))
        splits["train"] = [photo for photo, out in photos if not out]
        splits["val"] = [photo for photo, out in photos if out]
    return replace(dataset, splits=splits)


def _with_scenes(photos: list[LabelledPhoto], split: str) -> list[LabelledPhoto]:
    """Photos that have no scene share one with each look-alike, and with its look-alikes."""
    unknown = [photo for photo in photos if not photo.scene]
    if not unknown:
        return photos
    groups = np.arange(len(unknown))
    for first, second in look_alikes(unknown):
        if groups[first] != groups[second]:
            groups[groups == groups[first]] = groups[second]
    scenes = dict(zip(unknown, groups, strict=True))
    return [p if p.scene else replace(p, scene=f"{split} look-alikes {scenes[p]}") for p in photos]


def folds_by_scene(photos: Sequence[LabelledPhoto], folds: int) -> np.ndarray:
    """Each photo's fold. Scenes stay whole and classes are spread; the last fold fills last."""
    leaves: dict[str, Counter[int]] = {}
    for photo in photos:
        leaves.setdefault(photo.scene, Counter()).update(photo.classes.tolist() or [-1])
    scenes = list(leaves)
    shuffled = [scenes[index] for index in np.random.default_rng(0).permutation(len(scenes))]
    loads: list[Counter[int]] = [Counter() for _ in range(folds)]
    fold_of = {}
    for scene in sorted(shuffled, key=lambda scene: -leaves[scene].total()):
        main = leaves[scene].most_common(1)[0][0]
        fold_of[scene] = min(range(folds), key=lambda k: (loads[k][main], loads[k].total()))
        loads[fold_of[scene]] += leaves[scene]
    return np.array([fold_of[photo.scene] for photo in photos])


def leaks(dataset: Dataset) -> list[tuple[LabelledPhoto, LabelledPhoto]]:
    """Look-alikes that lie in different splits, which would flatter every figure."""
    listed = [(split, photo) for split, photos in dataset.splits.items() for photo in photos]
    pairs = look_alikes([photo for _, photo in listed])
    return [(listed[a][1], listed[b][1]) for a, b in pairs if listed[a][0] != listed[b][0]]
