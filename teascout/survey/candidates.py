"""What a leaf is worth to a reviewer: how much it would teach, and how well it can be seen."""

import math
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from pydantic_core import from_json

from teascout.core.errors import ImageError
from teascout.core.preprocess import resize
from teascout.core.results import DAMAGED
from teascout.log.labels import Labels
from teascout.log.pictures import stored
from teascout.media.images import read_small_bgr
from teascout.media.thumbnails import layout

_GAINS = {"unfamiliar": 1.0, DAMAGED: 1.0, "ambiguous": 0.8, "detectors disagree": 0.8}
_DISEASE_GAIN, _HEALTHY_GAIN = 0.7, 0.25  # of a spot check

_MAIN_SHARE = 0.1  # of a picture's area: the photographer aimed at a leaf that covers this
_MIN_SCORE = 0.5  # under it, most boxes hold a twig, a gap or a corner of a leaf
_AMPLE_PX = 200
_EDGE_PX = 2
_SIDE_PX, _MARGIN_PX = 128, 24  # detail is measured in the middle, clear of the leaf's outline
_AMPLE_DETAIL = 14.0  # the spread of the Laplacian, in grey levels
_LAB_BINS, _LAB_RANGES = [6, 12, 12], [0, 256, 80, 176, 104, 200]
_KEPT_LOOKS = 3000  # 6 kB each


class Look(NamedTuple):
    """A crop in brief. Two are alike as far as the products of their unit vectors near 1."""

    layout: np.ndarray
    colours: np.ndarray
    sharpness: float  # above 0, and at most 1


class Candidate(NamedTuple):
    frame_key: int
    number: int
    label: str
    guess: str
    reason: str | None
    score: float
    opinions: str
    votes: str
    track: str | None
    crop: str | None
    area_px: float
    share: float  # of the picture's area
    cut: bool  # by the picture's edge

    @classmethod
    def of(cls, row: tuple, labels: Labels) -> "Candidate":
        """From a leaf's place and COLUMNS."""
        return cls._make((*row[:2], labels.spelt(row[2]), labels.spelt(row[3]), *row[4:]))

    @property
    def why(self) -> str:
        if self.reason:
            return self.reason
        if self.label == DAMAGED:  # a person may know the cause
            return DAMAGED
        named = {opinion["label"] for opinion in from_json(self.opinions).values()}
        return "detectors disagree" if len(named) > 1 else "spot check"

    @property
    def clarity(self) -> float:
        """From the record alone: a sure, large and whole leaf, best the picture's main one."""
        size = min(1, math.sqrt(max(0, self.area_px)) / _AMPLE_PX)
        main = min(1, self.share / _MAIN_SHARE)
        return self.score**2 * size * (1 + main) / (2 if self.cut and main < 1 else 1)

    def gain(self, healthy: Iterable[str | None]) -> float:
        """What an answer would teach. `healthy` has the models' names for health."""
        return _GAINS.get(self.why, _HEALTHY_GAIN if self.label in healthy else _DISEASE_GAIN)

    def likeness(self, votes: dict[str, float]) -> float:
        """0 to 1, by how far the model's votes on two leaves agree."""
        own = from_json(self.votes)
        return sum(math.sqrt(share * own.get(name, 0)) for name, share in votes.items())

    def look(self, data_dir: Path) -> Look | None:
        with suppress(ImageError):  # evicted just now, or cut off
            if path := stored(data_dir, self.crop):
                return _look(path)
        return None


_AREA = "(l.x2 - l.x1) * (l.y2 - l.y1)"
_SHARE = f"{_AREA} / (f.width * f.height)"
COLUMNS = (
    *(f"l.{name}" for name in Candidate._fields[2:-3]),
    _AREA,
    _SHARE,
    f"min(l.x1, l.y1, f.width - l.x2, f.height - l.y2) < {_EDGE_PX}",
)
# What is too small or blurred for the model is so for a person too.
CAN_BE_JUDGED = (
    "l.reason IS NOT 'unreadable' AND l.crop NOT NULL"
    f" AND (l.score >= {_MIN_SCORE} OR {_SHARE} >= {_MAIN_SHARE})"
)


def candidate_at(
    db: sqlite3.Connection, place: tuple[int, int], labels: Labels
) -> Candidate | None:
    """None for a simulated leaf that real records now hide."""
    row = db.execute(
        f"SELECT l.frame_key, l.number, {', '.join(COLUMNS)} FROM frames f"
        " JOIN leaves l ON l.frame_key = f.key WHERE f.key = ? AND l.number = ?",
        place,
    ).fetchone()
    return row and Candidate.of(row, labels)


@lru_cache(_KEPT_LOOKS)  # a crop never changes
def _look(crop: Path) -> Look:
    lab = cv2.cvtColor(
        resize(read_small_bgr(crop, 2 * _SIDE_PX), _SIDE_PX, _SIDE_PX), cv2.COLOR_BGR2LAB
    )
    counts = cv2.calcHist([lab], [0, 1, 2], None, _LAB_BINS, _LAB_RANGES).ravel()
    middle = lab[_MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX, 0]
    detail = float(cv2.Laplacian(middle, cv2.CV_32F).std())
    sharpness = min(1, (detail + 1) / _AMPLE_DETAIL)
    return Look(layout(crop), np.sqrt(counts / max(1, counts.sum())), sharpness)
