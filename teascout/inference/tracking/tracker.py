"""Matching each search's leaves to those already known, and deciding when each is logged."""

import base64
from itertools import compress
from typing import Any, Generic

import cv2
import numpy as np

from teascout.core.boxes import MIN_IOU, areas, intersections, ious, match_best_first
from teascout.core.preprocess import crop
from teascout.inference.legibility import legibility
from teascout.inference.pipeline import Pipeline, Sightings
from teascout.inference.tracking.motion import Odometer, carried
from teascout.inference.tracking.track import Glimpse, Origin, Settled, Track, read
from teascout.media.images import encode_jpeg

ENOUGH_LOOKS = 3  # at the whole of a leaf
PROMPT_S = 2.0  # a leaf waits this long for them
_ENTERING_S = 10.0  # or this long, while a moving camera brings it into full view
_FLICKER_MISSES = 3
_MATCH_IOU = 0.2  # loose, for wind
_MIN_INSIDE = 0.7  # of the smaller box: a detector may box part of a leaf, and then all of it
_IN_VIEW = 0.9  # of a box, for a search to count as having missed it
_EDGE_SHARE = 0.01
_SWAY_SHARE = 0.05  # of the picture; a leaf that travels further is passing, not swaying
_KEPT_BEYOND_VIEW = 0.5  # of the picture's size, since a hovering drone swings back


class Tracker(Generic[Origin]):
    """For one camera. Times are seconds on any clock that never jumps."""

    def __init__(self, repeat_s: float) -> None:
        self.tracks: list[Track[Origin]] = []
        self.detected: dict[str, np.ndarray] = {}  # the last search's boxes, by track
        self.moved = np.eye(3)  # since the last search, in the thumbnails' pixels
        self._repeat_s = repeat_s
        self._size = np.zeros(2)  # width and height
        self._odometer: Odometer | None = None
        self._searched_xyxy = np.zeros((0, 4))  # where the latest searches' pictures now lie

    def follow(self, size: tuple[int, int], thumbnail: np.ndarray) -> bool:
        """Go with the camera to this frame. False, with nothing changed, for another scene."""
        if not (self._odometer and size == tuple(self._size)):
            return False
        if (motion := self._odometer.step(thumbnail)) is not None:
            self.moved = motion @ self.moved
        return motion is not None

    def begin(self, size: tuple[int, int], thumbnail: np.ndarray) -> None:
        """Start on another scene. What still waits is lost, so `flush` first."""
        self.tracks, self.moved, self._searched_xyxy = [], np.eye(3), np.zeros((0, 4))
        self._size, self._odometer = np.array(size), Odometer(thumbnail)

    def see(
        self,
        time_s: float,
        image_bgr: np.ndarray,
        found: Sightings,
        origin: Origin,
        pipeline: Pipeline,
    ) -> list[Settled[Origin]]:
        """Take in a search of the frame last followed; return the leaves to log now."""
        for track, box in zip(self.tracks, self.boxes(), strict=True):
            track.box_xyxy = box
        searched = carried(self._searched_xyxy, self.moved_px())
        self._searched_xyxy = np.vstack([searched[2 - ENOUGH_LOOKS :], [0, 0, *self._size]])
        self.moved = np.eye(3)
        owners = self._match(found.leaves.boxes_xyxy, searched, time_s)
        self.detected = {track.id: track.box_xyxy for track in owners}
        due = np.flatnonzero([self._is_due(track, time_s) for track in owners])
        boxes, scores = found.leaves.boxes_xyxy[due], found.leaves.scores[due]
        cuttings = [crop(image_bgr, box) for box in boxes]
        shown, sharpness = legibility(cuttings, boxes, pipeline.manifest.thresholds)
        whole, clarity = ~self._cut_sides(boxes).any(1), scores * areas(boxes) ** 0.5
        clarity *= 0.1 + sharpness  # which is 0 for a small leaf
        for row, index in enumerate(due.tolist()):
            look = Glimpse(
                found, index, cuttings[row], shown[row], whole[row], clarity[row], origin
            )
            owners[index].add(look, time_s)

        gone = ~self._reaches(0)
        ready = gone | np.array([self._is_ready(track, time_s) for track in self.tracks], bool)
        settled = self._settled(list(compress(self.tracks, ready)), time_s, pipeline)
        for track, is_gone in zip(self.tracks, gone, strict=True):
            if is_gone or track.missed >= _FLICKER_MISSES:
                track.forget_looks()
        self.tracks = [
            track
            for track in compress(self.tracks, self._reaches(_KEPT_BEYOND_VIEW))
            if track.looks or not self._is_due(track, time_s) or track.missed < _FLICKER_MISSES
        ]
        return settled

    def flush(self, time_s: float, pipeline: Pipeline) -> list[Settled[Origin]]:
        """The leaves that still wait for looks, when no more frames will come for a while."""
        self._searched_xyxy = np.zeros((0, 4))
        try:
            return self._settled(self.tracks, time_s, pipeline)
        finally:  # a model that has failed is not asked again
            for track in self.tracks:
                track.forget_looks()

    def boxes(self) -> np.ndarray:
        """Where each track should be in the frame last followed."""
        boxes = np.array([track.box_xyxy for track in self.tracks]).reshape(-1, 4)
        return carried(boxes, self.moved_px())

    def remembered(self, time_s: float) -> dict[str, Any] | None:
        """The scene and its logged leaves, as JSON values, for `restore` after a restart."""
        if self._odometer is None:
            return None
        return {
            "size": self._size.tolist(),
            "scene": base64.b64encode(encode_jpeg(self._odometer.latest, 50)).decode(),
            "leaves": [
                [track.id, box, round(time_s - track.logged_s)]
                for track, box in zip(self.tracks, self.boxes().round().tolist(), strict=True)
                if track.logged_s is not None
            ],
        }

    def restore(self, memory: dict[str, Any], then_s: float) -> None:
        """`then_s` is when `memory` was taken, on the present clock."""
        scene = np.frombuffer(base64.b64decode(memory["scene"]), np.uint8)
        self.begin(memory["size"], cv2.imdecode(scene, cv2.IMREAD_GRAYSCALE))
        self.tracks = [
            Track(np.array(box), name, then_s - age_s) for name, box, age_s in memory["leaves"]
        ]

    def moved_px(self) -> np.ndarray:
        """`moved`, in the picture's pixels."""
        motion = self.moved.copy()
        if self._odometer:
            motion[:2, 2] *= self._size / self._odometer.latest.shape[::-1]
        return motion

    def _settled(
        self, tracks: list[Track[Origin]], time_s: float, pipeline: Pipeline
    ) -> list[Settled[Origin]]:
        """A second box on a leaf begins a track of its own, which must not log the leaf again."""
        tracks = sorted((t for t in tracks if t.is_credible), key=lambda track: -track.hits)
        logged = [track for track in self.tracks if not self._is_due(track, time_s)]
        boxes = np.reshape([track.box_xyxy for track in (*logged, *tracks)], (-1, 4))
        same = ious(boxes[len(logged) :], boxes) >= MIN_IOU
        counted = np.arange(len(boxes)) < len(logged)
        for row, overlaps in enumerate(same, len(logged)):
            counted[row] = not (overlaps & counted).any()
        settled = read(list(compress(tracks, counted[len(logged) :])), pipeline)
        for track in tracks:
            track.logged_s = time_s
            track.forget_looks()
        return settled

    def _match(
        self, boxes_xyxy: np.ndarray, searched_xyxy: np.ndarray, time_s: float
    ) -> list[Track[Origin]]:
        """The track of each box, best overlaps first; a box that fits none begins a new one."""
        # A leaf goes on past the picture's edge; without that, its slivers would never match.
        beyond, known = _SWAY_SHARE * self._size.max(), self.boxes()
        seen = boxes_xyxy + self._cut_sides(boxes_xyxy) * (-beyond, -beyond, beyond, beyond)
        expected = np.clip(known, -beyond, np.tile(self._size, 2) + beyond)
        overlaps = ious(seen, expected)
        smaller = np.minimum(areas(seen)[:, None], areas(expected))
        inside = intersections(seen, expected) > _MIN_INSIDE * smaller
        columns = match_best_first(overlaps, (overlaps >= _MATCH_IOU) | inside)
        missed = _shown_in(known, np.array([[-beyond, -beyond, *self._size + beyond]]))[:, 0]
        missed[columns[columns >= 0]] = False
        for track in compress(self.tracks, missed):
            track.missed += 1
            track.misses += self._is_due(track, time_s)
        earlier_misses = _shown_in(boxes_xyxy, searched_xyxy).sum(1).tolist()
        owners = []
        for box, column, misses in zip(seen, columns.tolist(), earlier_misses, strict=True):
            if column < 0:
                self.tracks.append(Track(box, misses=misses))
            owners.append(track := self.tracks[column])
            track.box_xyxy, track.missed = box, 0
        return owners

    def _reaches(self, beyond: float) -> np.ndarray:
        """Which tracks reach into the picture, with a margin of this share of its size."""
        margin = self._size * beyond
        return intersections(self.boxes(), np.array([[*-margin, *self._size + margin]]))[:, 0] > 0

    def _cut_sides(self, boxes_xyxy: np.ndarray) -> np.ndarray:
        """Which of each box's four sides lie on the picture's edge."""
        margin = _EDGE_SHARE * self._size.max()
        return np.hstack([boxes_xyxy[:, :2] <= margin, boxes_xyxy[:, 2:] >= self._size - margin])

    def _is_due(self, track: Track[Origin], time_s: float) -> bool:
        return track.logged_s is None or time_s - track.logged_s >= self._repeat_s

    def _is_ready(self, track: Track[Origin], time_s: float) -> bool:
        if track.hits < 2 or track.whole_looks >= ENOUGH_LOOKS:
            return track.hits >= 2
        moving = (
            np.abs(track.box_xyxy - track.first_box_xyxy).max() > _SWAY_SHARE * self._size.max()
        )
        wait_s = _ENTERING_S if moving and not track.whole_looks else PROMPT_S
        return time_s - track.first_look_s >= wait_s


def _shown_in(boxes_xyxy: np.ndarray, pictures_xyxy: np.ndarray) -> np.ndarray:
    return intersections(boxes_xyxy, pictures_xyxy) > _IN_VIEW * areas(boxes_xyxy)[:, None]
