"""Writing reviewed frames as a YOLO data set, in the layout that CVAT imports."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml

from teascout.core.class_names import MINOR, NOT_LEAF, UNJUDGED, label_key
from teascout.core.errors import DatasetError
from teascout.core.progress import track
from teascout.core.results import Result
from teascout.core.text import printable
from teascout.core.words import counted
from teascout.log.database import open_log
from teascout.log.schema import NOT_A_LEAF
from teascout.media.images import encode_jpeg
from teascout.survey.lessons import Lesson, windows, with_others
from teascout.survey.reviewed import (
    SHARES,
    Reviewed,
    latest_classes,
    reviewed_frames,
    scenes_of,
    splits_of,
)

FEW_LEAVES = 20

Judge = Callable[[np.ndarray], Result]


@dataclass
class WrittenDataset:
    names: list[str]
    without_picture: int  # reviewed leaves
    photos: int = 0
    scenes: int = 0
    leaves: Counter[tuple[str, str]] = field(default_factory=Counter)  # by class and split

    def __str__(self) -> str:
        lines = [
            f"{counted(self.photos, 'photo')} of {counted(self.scenes, 'scene')}",
            "",
            "train    val   test  class",
        ]
        for name in self.names:
            lines.append("  ".join([*(f"{self.leaves[name, s]:5}" for s in SHARES), name]))
        if notes := list(self._notes()):
            lines += ["", *notes]
        return "\n".join(map(printable, lines))

    def _notes(self) -> Iterator[str]:
        if UNJUDGED in self.names:
            yield f"{UNJUDGED} boxes are leaves that nobody reviewed, or that an edge cuts."
        if self.without_picture:
            yield f"{self.without_picture:,} reviewed leaves are left out: no picture was kept."
        for name in self.names:
            train, val, test = (self.leaves[name, split] for split in SHARES)
            too_few = train + val + test and (train < FEW_LEAVES or not val)
            if label_key(name) == MINOR:
                yield f"{name} is no class to training; if it is a disease, give it another name."
            elif too_few and name not in (UNJUDGED, NOT_LEAF):
                yield f"{name} has too few leaves to learn and check; review more, in other places."


def write_dataset(data_dir: Path, folder: Path, judge: Judge | None) -> WrittenDataset:
    """`judge` finds the other leaves of a camera's frames; with None, only reviewed ones count."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise DatasetError(f"{folder} is not empty, and may hold edited labels; name a new folder")
    with open_log(data_dir) as db:
        reviewed, latest = reviewed_frames(db, data_dir), latest_classes(db)
    pictured = [_pictured(frame) for frame in track(reviewed, "checking frames")]
    frames = list(compress(reviewed, pictured))
    if not frames:
        remedy = "no reviewed leaf's picture was kept" if reviewed else "no leaf has been reviewed"
        raise DatasetError(f"in {data_dir}, {remedy}; review new leaves with `teascout serve`")
    scenes = scenes_of(frames)
    splits, names = splits_of(frames, scenes), _class_names(latest, frames)
    lost = sum(len(frame.corrected) for frame in reviewed) - sum(pictured)
    written = WrittenDataset(names, lost, scenes=len(splits))
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder) as work:  # so that Ctrl-C leaves it empty
        root, listing = Path(work), [("image", "scene")]
        for frame, scene in track(zip(frames, scenes, strict=True), "writing", len(frames)):
            for number, lesson in enumerate(_lessons(frame, judge)):
                name = f"{splits[scene]}/{frame.id}-{number}"
                names += sorted({*lesson.labels} - {*names})  # UNJUDGED, where it is first needed
                classes = [names.index(label) for label in lesson.labels]
                _write_photo(root, name, lesson, classes)
                listing.append((f"images/{name}.jpg", f"scene-{scene}"))
                written.leaves.update((label, splits[scene]) for label in lesson.labels)
                written.photos += 1
        with (root / "scenes.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(listing)
        places = {split: f"images/{split}" for split in SHARES if split in splits.values()}
        config = {"path": "./", **places, "names": dict(enumerate(written.names))}
        yaml_bytes = yaml.safe_dump(config, sort_keys=False, allow_unicode=True, encoding="utf-8")
        (root / "data.yaml").write_bytes(yaml_bytes)
        for part in list(root.iterdir()):
            part.rename(folder / part.name)
    return written


def _pictured(frame: Reviewed) -> int:
    """How many of its reviewed leaves have a picture."""
    return sum(frame.crop_bgr(leaf) is not None for leaf in frame.corrected)


def _class_names(latest: list[str], frames: list[Reviewed]) -> list[str]:
    """The models' classes, then the new ones.

    A class is listed even if it has no leaf here, or fine-tuning would drop it.
    """
    given = {_taught(leaf["corrected"]) for frame in frames for leaf in frame.corrected}
    classes = (name for frame in frames for name in frame.model.classes)
    return list(dict.fromkeys([*latest, *classes, *sorted(given)]))


def _taught(corrected: str | None) -> str:
    return NOT_LEAF if corrected == NOT_A_LEAF else corrected or UNJUDGED


def _lessons(frame: Reviewed, judge: Judge | None) -> Iterator[Lesson]:
    """Where the whole frame was not kept, each reviewed leaf's crop is a photo of its own."""
    if (image := frame.image_bgr()) is not None:
        yield from windows(_whole(frame, image, judge))
        return
    for leaf in frame.corrected:
        if (crop_bgr := frame.crop_bgr(leaf)) is not None:
            box = np.array([[0, 0, *crop_bgr.shape[1::-1]]], float)
            yield Lesson(crop_bgr, box, [_taught(leaf["corrected"])])


def _whole(frame: Reviewed, image: np.ndarray, judge: Judge | None) -> Lesson:
    labels = [_taught(leaf["corrected"]) for leaf in frame.leaves]
    kept = [index for index, label in enumerate(labels) if judge or label != UNJUDGED]
    lesson = Lesson(image, frame.boxes_xyxy(image.shape[1::-1])[kept], [labels[i] for i in kept])
    if judge and frame.tracks:  # a camera logs each leaf with one frame, so this one shows others
        return with_others(lesson, np.reshape([leaf.box for leaf in judge(image).leaves], (-1, 4)))
    return lesson


def _write_photo(root: Path, name: str, lesson: Lesson, classes: list[int]) -> None:
    corners = lesson.boxes_xyxy.reshape(-1, 2, 2) / lesson.image_bgr.shape[1::-1]
    boxes_xywh = np.hstack([corners.mean(1), corners[:, 1] - corners[:, 0]])
    lines = (
        "{} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(index, *box)
        for index, box in zip(classes, boxes_xywh.tolist(), strict=True)
    )
    for path, content in (
        (root / "images" / f"{name}.jpg", encode_jpeg(lesson.image_bgr, 95)),
        (root / "labels" / f"{name}.txt", "".join(lines).encode()),
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
