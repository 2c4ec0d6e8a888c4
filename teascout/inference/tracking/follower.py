"""A camera's frames in, each leaf out once. No frame is searched or leaf read without need."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from teascout.core.results import Result
from teascout.inference.judging import judge, unsearched
from teascout.inference.pipeline import Pipeline, Sightings
from teascout.inference.tracking.motion import thumbnail
from teascout.inference.tracking.pacing import Pacer
from teascout.inference.tracking.track import Settled
from teascout.inference.tracking.tracker import Tracker
from teascout.media.frames import Frame

Note = TypeVar("Note")  # whatever the caller wants to know later about a frame


@dataclass(frozen=True, eq=False)
class Shot(Generic[Note]):
    frame: Frame
    result: Result  # with no leaves
    time_s: float
    note: Note


class Follower(Generic[Note]):
    """A frame that shows what an assessed one has just shown is assessed with it."""

    def __init__(self, repeat_s: float) -> None:
        self.tracker: Tracker[Shot[Note]] = Tracker(repeat_s)
        self._pipeline: Pipeline | None = None
        self._pacer: Pacer | None = None  # None until a frame is searched, and after a flush
        self._passed: Shot[Note] | None = None  # the frame last followed, unless it was searched
        self._flawed = False

    def take(
        self, pipeline: Pipeline, frame: Frame, time_s: float, note: Note
    ) -> tuple[Shot[Note], list[Settled[Shot[Note]]]]:
        """The frame's shot, and the leaves to log now. Flush before a change of pipeline."""
        self._pipeline, tracker = pipeline, self.tracker
        result, size = unsearched(frame, pipeline.manifest), (frame.width, frame.height)
        follows = False
        if result.assessed and not self._flawed:
            small = thumbnail(frame.grey)
            follows = tracker.follow(size, small)
            if follows and self._pacer and not self._pacer.is_due(time_s, small, tracker.moved):
                self._passed = Shot(frame, result, time_s, note)
                return self._passed, []
        if follows:
            self._passed = None
        judged = judge(frame, pipeline, classify=False)
        shot, found = Shot(frame, judged.result, time_s, note), judged.found
        was_flawed, self._flawed = self._flawed, found is None
        if found is None:
            return shot, []
        settled = self._search_passed() if was_flawed else []
        if was_flawed:
            small = thumbnail(frame.grey)
            follows = tracker.follow(size, small)
        if not follows:
            settled += self.flush(time_s)
            tracker.begin(size, small)
        return shot, settled + self._see(shot, small, found)

    def flush(self, time_s: float) -> list[Settled[Shot[Note]]]:
        """The leaves that still wait, when no more frames will come for a while."""
        if self._pipeline is None:
            return []
        settled = self._search_passed() + self.tracker.flush(time_s, self._pipeline)
        self._pacer = None
        return settled

    def _search_passed(self) -> list[Settled[Shot[Note]]]:
        """What came into view since the last search must not be lost when the view ends."""
        shot, self._passed = self._passed, None
        moved = self._pacer and self._pacer.has_moved(self.tracker.moved)
        if not (shot and moved and self._pipeline):
            return []
        found = judge(shot.frame, self._pipeline, classify=False).found
        return [] if found is None else self._see(shot, thumbnail(shot.frame.grey), found)

    def _see(
        self, shot: Shot[Note], small: np.ndarray, found: Sightings
    ) -> list[Settled[Shot[Note]]]:
        assert self._pipeline
        self._pacer = self._pacer or Pacer(shot.time_s)
        self._pacer.searched(shot.time_s, small)
        return self.tracker.see(shot.time_s, shot.frame.image_bgr, found, shot, self._pipeline)
