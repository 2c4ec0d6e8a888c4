"""One camera's frames to log entries: tracked leaves, and tallies of the frames between them."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from teascout.core.geo import Pose, offsets_m
from teascout.core.results import Leaf, Result
from teascout.inference.decision import decide
from teascout.inference.evidence import Evidence
from teascout.inference.pipeline import Sightings
from teascout.inference.quality import flaw
from teascout.inference.scout import Scout
from teascout.inference.tracking.motion import thumbnail
from teascout.inference.tracking.track import Settled
from teascout.inference.tracking.tracker import PROMPT_S, Tracker
from teascout.survey.crops import crop_jpeg
from teascout.survey.ground import place, too_far
from teascout.survey.log import Entry

TALLY_EVERY_S = 60.0
TALLY_EVERY_M = 5.0


@dataclass(frozen=True, eq=False)
class Searched:
    """A frame after the work that needs no other frame, which lanes can do side by side."""

    image_bgr: np.ndarray
    shot: Entry  # the frame's circumstances, with no leaves yet
    found: tuple[np.ndarray, Sightings] | None  # a thumbnail and the leaves, if it is assessed


def search(
    scout: Scout, image_bgr: np.ndarray, source: str, frame: int, pose: Pose | None
) -> Searched:
    height, width = image_bgr.shape[:2]
    min_leaf_px = scout.bundle.manifest.thresholds.min_leaf_px
    reason = too_far(pose, width, height, min_leaf_px) or flaw(image_bgr)
    result = Result(source, frame, width, height, reason=reason, pose=pose)
    shot = Entry(result, scout.bundle, str(scout.choice))
    if reason:
        return Searched(image_bgr, shot, None)
    with scout.runner() as runner:
        sightings = scout.pipeline.locate(runner, image_bgr)
    return Searched(image_bgr, shot, (thumbnail(image_bgr), sightings))


class Recorder:
    """Whenever it returns entries, their counts take in every frame that it has been given."""

    def __init__(self, repeat_s: float) -> None:
        self.tracker: Tracker[Entry] = Tracker(repeat_s)
        self._counts: Counter[str] = Counter()  # by kind of reason; "" is assessed
        self._latest: dict[str, Entry] = {}
        self._written: dict[str, tuple[float, Pose | None]] = {}
        self._assessed_s = 0.0
        self._images: dict[Entry, np.ndarray] = {}  # of the shots that may yet be logged
        self.names: dict[str, dict[str, Any]] = {}  # what was logged of each track still known

    def take(self, scout: Scout, frame: Searched, shot: Entry, time_s: float) -> list[Entry]:
        """`shot` is the frame's own, with whatever the caller has added to it."""

        def classify(sightings: Sightings) -> Evidence:
            with scout.runner() as runner:
                return scout.pipeline.classify(runner, frame.image_bgr, sightings)

        if frame.found:
            self._assessed_s = time_s
            self._images = {best: self._images[best] for best in self.tracker.best_shots()}
            self._images[shot] = frame.image_bgr
            settled = self.tracker.update(time_s, frame.image_bgr, *frame.found, classify, shot)
        else:
            settled = self._given_up(time_s)
        kind = (shot.result.reason or "").partition(":")[0]
        self._counts[kind] += 1
        self._latest[kind] = shot
        return self._entries(settled, time_s) if settled or self._is_due(kind, time_s) else []

    def idle(self, time_s: float) -> list[Entry]:
        """What is due although no frame has come."""
        settled = self._given_up(time_s)
        due = any(self._is_due(kind, time_s) for kind in self._counts)
        return self._entries(settled, time_s) if settled or due else []

    def flush(self, time_s: float) -> list[Entry]:
        entries = self._entries(self.tracker.flush(time_s), time_s)
        self._images.clear()
        return entries

    def in_view(self) -> list[dict[str, Any]]:
        """The leaves of the latest assessed frame; those not yet logged have only a box.

        A box may lie beyond the picture's edge.
        """
        return [
            self.names.get(track.id, {}) | {"box": track.box_xyxy.tolist()}
            for track in self.tracker.tracks
            if not track.missed
        ]

    def forget_tallies(self) -> None:
        """For frames that are replayed, and so were counted before."""
        self._counts.clear()

    def _given_up(self, time_s: float) -> list[Settled[Entry]]:
        return self.tracker.flush(time_s) if time_s - self._assessed_s > PROMPT_S else []

    def _is_due(self, kind: str, time_s: float) -> bool:
        if kind not in self._written:
            return True
        (then_s, there), here = self._written[kind], self._latest[kind].result.pose
        if time_s - then_s >= TALLY_EVERY_S:
            return True
        if here is None or there is None:
            return here is not there
        lon_lat = np.array([here.longitude, here.latitude])
        return np.hypot(*offsets_m(lon_lat, there.latitude, there.longitude)) >= TALLY_EVERY_M

    def _entries(self, settled: list[Settled[Entry]], time_s: float) -> list[Entry]:
        by_shot: dict[Entry, list[Settled[Entry]]] = {}
        for leaf in settled:
            by_shot.setdefault(leaf.shot, []).append(leaf)
        entries = [
            _with_leaves(shot, leaves, self._images[shot]) for shot, leaves in by_shot.items()
        ]
        for entry in entries:
            self.names.update(zip(entry.tracks, map(Leaf.record, entry.result.leaves), strict=True))
        self.names = {t.id: self.names[t.id] for t in self.tracker.tracks if t.id in self.names}
        for kind, count in self._counts.items():
            if by_shot and not kind:  # no row of its own, to spare the disk
                entries[0] = replace(entries[0], count=count)
            else:
                entries.append(replace(self._latest[kind], count=count))
            self._written[kind] = time_s, self._latest[kind].result.pose
        self._counts.clear()
        return entries


def _with_leaves(shot: Entry, settled: list[Settled[Entry]], image_bgr: np.ndarray) -> Entry:
    leaves = decide(Evidence.joined([leaf.evidence for leaf in settled]), shot.model.manifest)
    return replace(
        shot,
        result=place(replace(shot.result, leaves=leaves), shot.result.pose),
        count=0,
        image_bgr=image_bgr,
        tracks=tuple(leaf.track for leaf in settled),
        crops_jpeg=tuple(crop_jpeg(leaf.crop_bgr) for leaf in settled),
    )
