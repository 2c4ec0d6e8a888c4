"""One leaf, over the frames that show it, and its reading from the best of them."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from teascout.inference.decision import in_doubt
from teascout.inference.evidence import Evidence
from teascout.inference.pipeline import Pipeline, Sightings

Origin = TypeVar("Origin")  # whatever the caller wants to know later about a frame

_KEPT_LOOKS = 2


@dataclass(frozen=True, eq=False)
class Glimpse(Generic[Origin]):
    """A leaf as one frame shows it. It has not been read."""

    found: Sightings  # the frame's
    index: int  # in those
    cutting_bgr: np.ndarray
    legibility: float
    whole: bool  # the picture's edge does not cut it
    clarity: float  # by its size, sharpness and score
    origin: Origin

    @property
    def rank(self) -> tuple[bool, bool, float]:
        return self.legibility >= 1, self.whole, self.clarity


@dataclass(frozen=True, eq=False)
class Settled(Generic[Origin]):
    """A leaf that is ready to be logged, with its best look's box."""

    track: str
    evidence: Evidence
    origin: Origin


@dataclass(eq=False)
class Track(Generic[Origin]):
    box_xyxy: np.ndarray  # where it should be in the frame that was last searched
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    logged_s: float | None = None
    missed: int = 0  # searches since it was last detected
    # The rest count from when it was last logged.
    hits: int = 0  # searches that detected it
    misses: int = 0  # and those that had it in view, and did not
    whole_looks: int = 0
    looks: list[Glimpse[Origin]] = field(default_factory=list)  # the best first
    first_look_s: float = 0.0
    first_box_xyxy: np.ndarray = field(default_factory=lambda: np.zeros(4))

    @property
    def is_credible(self) -> bool:
        """A leaf that is more often missed than detected is a flicker."""
        return bool(self.looks) and self.hits >= self.misses

    def add(self, look: Glimpse[Origin], time_s: float) -> None:
        if not self.looks:
            self.first_look_s, self.first_box_xyxy = time_s, self.box_xyxy
        self.hits, self.whole_looks = self.hits + 1, self.whole_looks + look.whole
        ranked = sorted([*self.looks, look], key=lambda look: look.rank, reverse=True)
        self.looks = ranked[:_KEPT_LOOKS]

    def forget_looks(self) -> None:
        self.looks, self.hits, self.misses, self.whole_looks = [], 0, 0, 0


def read(tracks: Sequence[Track[Origin]], pipeline: Pipeline) -> list[Settled[Origin]]:
    """Read each leaf at its best look, and at a second as good only if that leaves doubt."""
    if not tracks:
        return []
    best = [track.looks[0] for track in tracks]
    found = Sightings.joined([look.found[np.array([look.index])] for look in best])
    shown = np.array([look.legibility for look in best])
    evidence = pipeline.read(found, [look.cutting_bgr for look in best], shown)
    seconds = {
        row: look.cutting_bgr
        for row in np.flatnonzero(in_doubt(evidence, pipeline.manifest)).tolist()
        for look in tracks[row].looks[1:]
        if look.rank[:2] == best[row].rank[:2]
    }
    votes, _, novelty = pipeline.vote(list(seconds.values()))
    for pooled, second in ((evidence.votes, votes), (evidence.novelty, novelty)):
        pooled[list(seconds)] = (pooled[list(seconds)] + second) / 2
    return [
        Settled(track.id, evidence[np.array([row])], look.origin)
        for row, (track, look) in enumerate(zip(tracks, best, strict=True))
    ]
