"""Writing reviewed frames as a YOLO data set, in the layout that CVAT imports."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml

from teascout.core.class_names import label_key
from teascout.core.errors import DatasetError, ImageError
from teascout.core.images import encode_jpeg, read_bgr
from teascout.core.progress import track
from teascout.core.results import Result
from teascout.survey.formats import printable
from teascout.survey.lessons import Lesson, painted_out, unsettled, windows
from teascout.survey.reading import open_log
from teascout.survey.reviewed import (
    SHARES,
    Reviewed,
    latest_classes,
    reviewed_frames,
    scenes_of,
    splits_of,
)
from teascout.survey.schema import NOT_A_LEAF, Row

FEW_LEAVES = 20

Judge = Callable[[np.ndarray], Result]


@dataclass
class Written:
    names: list[str]
    without_frame: int  # reviewed leaves
    photos: int = 0
    scenes: int = 0
    painted: int = 0
    leaves: Counter[tuple[str, str]] = field(default_factory=Counter)  # by class and split

    def __str__(self) -> str:
        lines = [
            f"{self.photos:,} photos of {self.scenes:,} scenes",
            "",
            "train    val   test  class",
        ]
        for name in self.names:
            lines.append("  ".join([*(f"{self.leaves[name, s]:5}" for s in SHARES), name]))
        if notes := list(self._notes()):
            lines += ["", *notes]
        return "\n".join(map(printable, lines))

    def _notes(self) -> Iterator[str]:
        if self.painted:
            yield f"{self.painted:,} unreviewed leaves that may be sick are painted out."
        if self.without_frame:
            yield f"{self.without_frame:,} reviewed leaves are left out: their frame was not kept."
        for name in self.names:
            train, val, test = (self.leaves[name, split] for split in SHARES)
            if train + val + test and (train < FEW_LEAVES or not val):
                yield f"{name} has too few leaves to learn and check; review more, in other places."


def write_dataset(data_dir: Path, folder: Path, judge: Judge | None) -> Written:
    """`judge` finds the suspects in a camera's frames; with None, nothing is painted out."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise DatasetError(f"{folder} is not empty, and may hold edited labels; name a new folder")
    with open_log(data_dir) as db:
        reviewed, latest = reviewed_frames(db, data_dir), latest_classes(db)
    frames = list(filter(_has_picture, track(reviewed, "checking frames")))
    if not frames:
        remedy = "no reviewed leaf's frame was kept" if reviewed else "no leaf has been reviewed"
        raise DatasetError(f"in {data_dir}, {remedy}; review new leaves with `teascout serve`")
    scenes = scenes_of(frames)
    splits, names = splits_of(frames, scenes), _class_names(latest, frames)
    lost = sum(len(f.corrected) for f in reviewed) - sum(len(f.corrected) for f in frames)
    written = Written(list(names.values()), lost, scenes=len(splits))
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder) as work:  # so that Ctrl-C leaves it empty
        root, listing = Path(work), [("image", "scene")]
        for frame, scene in track(zip(frames, scenes, strict=True), "writing", len(frames)):
            for number, lesson in enumerate(windows(_lesson(frame, judge, written))):
                name = f"{splits[scene]}/{frame.row['run']}-{frame.row['sequence']}-{number}"
                classes = [list(names).index(label_key(label)) for label in lesson.labels]
                _write_photo(root, name, lesson, classes)
                listing.append((f"images/{name}.jpg", f"scene-{scene}"))
                written.leaves.update((written.names[index], splits[scene]) for index in classes)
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


def _has_picture(frame: Reviewed) -> bool:
    try:
        return bool(frame.corrected and frame.picture and read_bgr(frame.picture).size)
    except ImageError:  # cut off by a power cut
        return False


def _class_names(latest: list[str], frames: list[Reviewed]) -> dict[str, str]:
    """The models' classes, then the new ones, by key: two devices may spell one name two ways.

    A class is listed even if it has no leaf here, or fine-tuning would drop it.
    """
    given = {leaf["corrected"] for frame in frames for leaf in frame.corrected} - {NOT_A_LEAF}
    names: dict[str, str] = {}
    for name in [*latest, *(name for frame in frames for name in frame.classes), *sorted(given)]:
        names.setdefault(label_key(name), name)
    return names


def _lesson(frame: Reviewed, judge: Judge | None, written: Written) -> Lesson:
    assert frame.picture
    image = read_bgr(frame.picture)
    scale = np.tile(np.divide(image.shape[1::-1], (frame.row["width"], frame.row["height"])), 2)

    def boxes(leaves: list[Row]) -> np.ndarray:
        sides = [[leaf[side] for side in ("x1", "y1", "x2", "y2")] for leaf in leaves]
        return np.reshape(sides, (-1, 4)) * scale

    def may_be_sick(guess: str, reason: str | None) -> bool:
        return reason == "unfamiliar" or (guess != frame.row["healthy"] and reason != "unreadable")

    lesson = Lesson(image, boxes(frame.corrected), [leaf["corrected"] for leaf in frame.corrected])
    if not judge:
        return lesson
    unreviewed = [leaf for leaf in frame.leaves if not leaf["corrected"]]
    suspects = boxes([leaf for leaf in unreviewed if may_be_sick(leaf["guess"], leaf["reason"])])
    if frame.tracks:  # a camera logs each leaf with one frame, so this one shows others too
        seen = [leaf.box for leaf in judge(image).leaves if may_be_sick(leaf.guess, leaf.reason)]
        known = np.vstack([lesson.boxes_xyxy, suspects])
        suspects = np.vstack([suspects, unsettled(np.reshape(seen, (-1, 4)), known)])
    written.painted += len(suspects)
    return painted_out(lesson, suspects)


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
