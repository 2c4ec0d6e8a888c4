"""Twelve reviewed photos of a disease that the starter lacks: what does `learn` make of them?

python -m benchmarks.learning FOLDER [--only TEXT]

Needs the real photos in TEASCOUT_DATA. It scans, corrects each photo's main leaf and nothing else,
learns, and scans other photos. The publishers' labels stand in for a person's taps. FOLDER must be
new. The bundles in it have seen test photos, so they serve for nothing else.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from teascout import Scout
from teascout.bundle.store import resolve_model
from teascout.core.boxes import MIN_IOU, areas, ious, most_prominent
from teascout.datasets.loading import load_dataset
from teascout.log.schema import Fields
from teascout.survey.browsing import Filter, leaf_page
from teascout.survey.corrections import correct

REVIEWED = 12


@dataclass(frozen=True, eq=False)
class Photo:
    path: Path
    box_xyxy: np.ndarray | None = None  # of its main leaf, as fractions; None for a leaf on paper

    def main_leaf(self, leaves: Sequence[Fields], width: int, height: int) -> Fields | None:
        if not leaves:
            return None
        boxes, scores = (np.array([leaf[key] for leaf in leaves]) for key in ("box", "score"))
        if self.box_xyxy is None:
            return leaves[most_prominent(boxes, scores)[0]]
        overlaps = ious(self.box_xyxy[None] * [width, height, width, height], boxes)[0]
        return leaves[overlaps.argmax()] if overlaps.max() >= MIN_IOU else None


@dataclass(frozen=True, eq=False)
class Disease:
    name: str
    taught: list[Photo]
    others: list[Photo]
    healthy: list[Photo]  # of the same source


def teascout(*words: object) -> str:
    command = [sys.executable, "-m", "teascout", *map(str, words)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    return sys.exit(done.stderr) if done.returncode else done.stdout


def boxed(root: Path, splits: Sequence[str], name: str) -> list[Photo]:
    dataset, photos = load_dataset(root), []
    for photo in (photo for split in splits for photo in dataset.split(split)):
        if len(own := photo.boxes_xyxy[photo.classes == dataset.names.index(name)]):
            photos.append(Photo(photo.path, own[areas(own).argmax()]))
    return sorted(photos, key=lambda photo: photo.path)


def split(name: str, photos: list[Photo], healthy: list[Photo], shuffled: bool = True) -> Disease:
    """Photos of one bush follow each other, so unshuffled, the others show other bushes."""
    order = np.random.default_rng(0).permutation(len(photos)) if shuffled else range(len(photos))
    dealt = [photos[index] for index in order]
    return Disease(name, dealt[:REVIEWED], dealt[REVIEWED:], healthy)


def teach(disease: Disease, data_dir: Path) -> None:
    (walk := data_dir.with_name(f"{data_dir.name}, photos of {disease.name}")).mkdir(parents=True)
    for photo in disease.taught:
        shutil.copy(photo.path, walk)
    teascout("scan", walk, "--data-dir", data_dir)
    logged = leaf_page(data_dir, Filter(), limit=10**6)
    for photo in disease.taught:
        own = [leaf for leaf in logged if Path(leaf["source"]).name == photo.path.name]
        if own and (leaf := photo.main_leaf(own, own[0]["width"], own[0]["height"])):
            correct(data_dir, leaf["id"], disease.name)
    started, before = time.perf_counter(), os.times()
    print(teascout("learn", "--data-dir", data_dir), end="")
    cpu_s = sum(os.times()[2:4]) - sum(before[2:4])
    print(f"learn took {time.perf_counter() - started:.1f} s, and {cpu_s:.1f} s of CPU")


def answers(scout: Scout, photos: list[Photo]) -> Counter[str]:
    said: Counter[str] = Counter()
    for photo, result in zip(photos, scout.scan(photo.path for photo in photos), strict=True):
        leaf = photo.main_leaf(result.record()["leaves"], result.width, result.height)
        said[leaf["label"] if leaf else "not found"] += 1
    return said


def show(diseases: Sequence[Disease], data_dir: Path) -> None:
    scout = Scout(resolve_model(None, data_dir), lanes=None)
    for disease in diseases:
        said, control = answers(scout, disease.others), answers(scout, disease.healthy)
        print(f"{disease.name}: names {said[disease.name] / said.total():.0%} of {dict(said)}")
        print(f"  healthy leaves of the same source: {dict(control)}")


def show_old_classes(data: Path, model: object) -> None:
    field, rows = (
        json.loads(teascout("evaluate", data / name, "--model", model, "--json"))
        for name in ("tea-field", "tea-rows")
    )
    print(f"tea-field recall {field['recall']:.3f}, tea-rows f1 {rows['health']['f1']:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="run the trials whose title has this text")
    given, data = parser.parse_args(), Path(os.environ["TEASCOUT_DATA"]).resolve()
    red, clean_on_paper = (
        [Photo(path) for path in sorted((data / "tea-sickness-larger" / name).iterdir())]
        for name in ("red leaf spot", "healthy")
    )
    clean = boxed(data / "tea-field", ("val", "test"), "healthy")
    names = "black_rot", "white_spot"
    unseen = {name: boxed(data / "tea-field-unseen", ("test",), name) for name in names}
    three = [split("red leaf spot", red, clean_on_paper)]
    three += [split(name, photos, clean) for name, photos in unseen.items()]
    trials = {"the starter": [], **{f"{disease.name} alone": [disease] for disease in three}}
    trials |= {f"{n} on other bushes": [split(n, p, clean, False)] for n, p in unseen.items()}
    trials["three rounds"] = three
    for title, diseases in trials.items():
        if given.only not in title:
            continue
        print(f"\n== {title}")
        data_dir, model = given.folder / title, given.folder / f"{title}.zip"
        data_dir.mkdir(parents=True)
        for taught, disease in enumerate(diseases, 1):
            teach(disease, data_dir)
            show(diseases[:taught], data_dir)
        if not diseases:
            show(three, data_dir)
        teascout("model", "save", model, "--data-dir", data_dir)
        show_old_classes(data, model)


if __name__ == "__main__":
    main()
