"""The frames that people have reviewed, and how they divide into scenes and splits."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from teascout.bundle.files import STARTER
from teascout.core.errors import ImageError
from teascout.core.geo import offsets_m
from teascout.core.preprocess import crop, resize
from teascout.inference.scout import Scout
from teascout.log.database import named_rows
from teascout.log.labels import Labels
from teascout.log.models import LoggedModel
from teascout.log.pictures import frame_name, stored
from teascout.log.schema import BOX, BY_FILE, CORRECTED, Fields, holding
from teascout.media.images import read_bgr
from teascout.media.look_alikes import scenes
from teascout.media.thumbnails import LOOK_BYTES, look_of
from teascout.survey.stops import stops

SHARES = {"train": 0.7, "val": 0.15, "test": 0.15}

_BURST_S = 10.0
# Of the starter's mean patch of two whole photos. About 99% of those that follow each other on one
# bush are this alike, and a quarter of those on two: joining too many only makes a scene larger.
_SAME_BUSH, _PATCH_CHANNELS = 0.94, 384


@dataclass(frozen=True, eq=False)
class Reviewed:
    row: Fields  # of `frames`
    model: LoggedModel
    leaves: list[Fields]  # of `leaves`, with `corrected`, `corrected_s` and that `correction`'s id
    data_dir: Path

    @property
    def id(self) -> str:
        return f"{self.row['run']}-{self.row['sequence']}"

    @property
    def corrected(self) -> list[Fields]:
        return [leaf for leaf in self.leaves if leaf["corrected"]]

    @property
    def tracks(self) -> list[str]:
        return [leaf["track"] for leaf in self.leaves if leaf["track"]]

    def image_bgr(self) -> np.ndarray | None:
        return _decoded(stored(self.data_dir, frame_name(self.row["run"], self.row["sequence"])))

    def crop_bgr(self, leaf: Fields) -> np.ndarray | None:
        """From the whole frame, if only that is left."""
        if (own := _decoded(stored(self.data_dir, leaf["crop"]))) is not None:
            return own
        if (image := self.image_bgr()) is None:
            return None
        numbers = [one["number"] for one in self.leaves]
        return crop(image, self.boxes_xyxy(image.shape[1::-1])[numbers.index(leaf["number"])])

    def boxes_xyxy(self, size_wh: Sequence[int]) -> np.ndarray:
        """Of `leaves`, in a copy of the frame that has this size."""
        scale = np.tile(np.divide(size_wh, (self.row["width"], self.row["height"])), 2)
        return np.reshape([[leaf[side] for side in BOX] for leaf in self.leaves], (-1, 4)) * scale


def reviewed_frames(db: sqlite3.Connection, data_dir: Path) -> list[Reviewed]:
    """With one spelling of each class."""
    labels, found = Labels(db), []
    frames = named_rows(
        db,
        "SELECT * FROM frames WHERE key IN (SELECT frame_key FROM corrections WHERE NOT undone)"
        " ORDER BY device, sequence, run",
    )
    query = (
        f"SELECT *, {CORRECTED} AS corrected, {holding('time_s')} AS corrected_s,"
        f" {holding('id')} AS correction FROM leaves l WHERE frame_key = ?"
    )
    for frame in frames:
        leaves = named_rows(db, query, frame["key"])
        for leaf in leaves:
            leaf["corrected"] = leaf["corrected"] and labels.spelt(leaf["corrected"])
        found.append(Reviewed(frame, labels.models[frame["model"]], leaves, data_dir))
    return found


def correction_ids(db: sqlite3.Connection) -> set[str]:
    """Of every correction, whether or not it holds."""
    return {one for (one,) in db.execute("SELECT id FROM corrections")}


def latest_correction_ids(db: sqlite3.Connection) -> set[str]:
    """Of each leaf's last correction, undone or not."""
    query = "SELECT id, max(time_s) FROM corrections GROUP BY frame_key, number"
    return {one for one, _ in db.execute(query)}


def latest_classes(db: sqlite3.Connection) -> list[str]:
    """Of the model that judged the newest frame."""
    newest = db.execute("SELECT model FROM frames ORDER BY time_s DESC LIMIT 1").fetchone()
    return Labels(db).models[newest[0]].classes if newest else []


def scenes_of(frames: list[Reviewed]) -> list[int]:
    """Frames share a scene, numbered by its first, if anything suggests the same leaves."""
    if not frames:
        return []
    dated = _dated(frames)
    pairs = [*_same_place(frames), *_same_moment(frames, dated), *_same_bush(frames, dated)]
    return scenes([*map(_look, frames)], pairs).tolist()


def splits_of(frames: list[Reviewed], numbers: list[int]) -> dict[int, str]:
    """Each scene's split: the one that most lacks the first label given in that scene.

    Scenes are dealt in the order of reviewing, so that later reviews move none of them, and a
    model is not tested on what an earlier data set taught it.
    """
    given = sorted(
        (leaf["corrected_s"], scene, leaf["corrected"])
        for frame, scene in zip(frames, numbers, strict=True)
        for leaf in frame.corrected
    )
    splits: dict[int, str] = {}
    dealt: Counter[tuple[str, str]] = Counter()
    for scene, label in dict.fromkeys((scene, label) for _, scene, label in given):
        load = {split: (dealt[label, split] + 0.5) / share for split, share in SHARES.items()}
        dealt[label, splits.setdefault(scene, min(load, key=load.__getitem__))] += 1
    return splits


def _decoded(picture: Path | None) -> np.ndarray | None:
    with suppress(ImageError):  # cut off by a power cut
        return read_bgr(picture) if picture else None
    return None


def _look(frame: Reviewed) -> bytes:
    """A blank one resembles no other."""
    if len(frame.row["look"] or b"") == LOOK_BYTES:
        return frame.row["look"]
    image = frame.image_bgr()
    return bytes(LOOK_BYTES) if image is None else look_of(image)


def _same_place(frames: list[Reviewed]) -> Iterator[tuple[int, int]]:
    """By a tracked leaf, or by a stop."""
    members: dict[str | int, list[int]] = defaultdict(list)
    for index, frame in enumerate(frames):
        for track in frame.tracks:
            members[track].append(index)
    if placed := [i for i, frame in enumerate(frames) if frame.row["latitude"] is not None]:
        lon_lat = np.array(
            [(frames[i].row["longitude"], frames[i].row["latitude"]) for i in placed]
        )
        numbers = stops(offsets_m(lon_lat, lon_lat[0, 1], lon_lat[0, 0]))
        for index, stop in zip(placed, numbers.tolist(), strict=True):
            members[stop].append(index)
    for indices in members.values():
        yield from pairwise(indices)


def _dated(frames: list[Reviewed]) -> set[int]:
    """A photo that bears no time has that of its scanning, or the one that a phone gave to all
    that were chosen with it. Unlike EXIF's, these have a fraction.
    """
    stated = Counter(frame.row["time_s"] for frame in frames if frame.row["dated_by"] == BY_FILE)

    def is_dated(frame: Reviewed) -> bool:
        time_s = frame.row["time_s"]
        return bool(frame.tracks or frame.row["frame"] or time_s % 1 == 0 or stated[time_s] == 1)

    return {index for index, frame in enumerate(frames) if is_dated(frame)}


def _same_moment(frames: list[Reviewed], dated: set[int]) -> Iterator[tuple[int, int]]:
    timed = sorted(
        ((frame.row["device"], frame.row["camera"]), frame.row["time_s"], index)
        for index, frame in enumerate(frames)
        if index in dated
    )
    for (camera, time_s, index), (next_camera, next_s, following) in pairwise(timed):
        if camera == next_camera and next_s - time_s <= _BURST_S:
            yield index, following


def _same_bush(frames: list[Reviewed], dated: set[int]) -> Iterator[tuple[int, int]]:
    """Photos with no time or place, each with the next. The trunk knows a bush from any side."""
    bare = [i for i, f in enumerate(frames) if i not in dated and f.row["latitude"] is None]
    if len(bare) < 2:
        return
    scout = Scout(STARTER, lanes=None)
    side_px = scout.bundle.manifest.crop_px

    def gist(index: int) -> np.ndarray:
        if (image := frames[index].image_bgr()) is None:
            return np.zeros(_PATCH_CHANNELS)
        patch = scout.runner.describe(resize(image, side_px, side_px)[None])[0, -_PATCH_CHANNELS:]
        return patch / np.linalg.norm(patch)

    for pair, (one, following) in zip(pairwise(bare), pairwise(scout.map(gist, bare)), strict=True):
        if one @ following > _SAME_BUSH:
            yield pair
