"""One pass over a video, of which a log may have any part already.

Tracking gives the same entries each time, so the frames that are logged are tracked again, and
only the entries that fall due at other frames are kept.
"""

from collections.abc import Generator, Iterator
from dataclasses import replace
from math import inf
from pathlib import Path

import numpy as np

from teascout.core.geo import Pose
from teascout.edge.recorder import Recorder
from teascout.inference.ground import too_far
from teascout.inference.judging import Judged
from teascout.inference.scout import Scout
from teascout.log.scanned import Span
from teascout.log.writer import Entry
from teascout.media.frames import Frame
from teascout.media.inputs import pictures_in


class Replay:
    """`cuts` are the lengths of copies that were logged to their end, with the leaves in hand."""

    def __init__(
        self, scout: Scout, video: Path, stated: Pose, spans: list[Span], cuts: set[int]
    ) -> None:
        if stated.height_m is None and spans:  # a scan that was interrupted goes on as it began
            stated = replace(stated, height_m=spans[-1].stated_m)
        self.recorder = Recorder(repeat_s=inf)
        self.frames = 0  # read so far
        self.damage: str | None = None
        self._scout, self._video, self._stated, self._cuts = scout, video, stated, cuts
        self._logged = np.zeros(max((span.reached for span in spans), default=0), bool)
        self._far = [s for s in spans if s.too_far and s.stated_m != stated.height_m]
        self._near_before = self._logged.copy()  # by a scan with another height
        for span in spans:
            if span not in self._far:
                self._logged[span.since : span.reached] = True
                self._near_before[span.since : span.reached] |= span.stated_m != stated.height_m
        self._since = self._reached = 0
        self._time_s = 0.0
        self._due: list[Entry] = []

    def is_logged(self, ending: tuple[int, str | None] | None) -> Generator[None, None, bool]:
        """Whether the log lacks nothing. With the video's `ending` known, it is not even opened."""
        if ending and ending[0] <= len(self._logged) and self._logged[: ending[0]].all():
            self.frames, self.damage = ending
            return True
        if not len(self._logged):
            return False
        for frame in self._frames():
            if not (self._has(frame) or self._is_settled(frame)):
                return False
            yield
        return True

    def steps(self, classify: bool) -> Iterator[tuple[Judged | None, list[Entry]]]:
        """Each frame, if it is new, and the entries of the one before.

        The last frame's wait for `last_entries`, so that no kill leaves a video seeming whole.
        """

        def with_leaves(frame: Frame) -> tuple[Frame, Judged | None]:
            is_new = classify and not (self._has(frame) or self._is_settled(frame))
            return frame, self._scout.judge(frame, self._stated) if is_new else None

        for frame, judged in (self._scout.map if classify else map)(with_leaves, self._frames()):
            if self._is_settled(frame):
                yield None, []
                continue
            due, self._due = self._spanned(self._due), []
            self._reached, self._time_s = frame.number + 1, frame.monotonic_s
            entries = self.recorder.take(self._scout, frame, self._time_s, self._stated)
            if self._has(frame):
                if self._reached in self._cuts:
                    self.recorder.flush(self._time_s)
                self.recorder.forget_tallies()
                self._since = self._reached
                yield None, due
            else:
                self._due = entries
                yield judged or self.recorder.latest, due

    def last_entries(self) -> list[Entry]:
        if self._since == self._reached:
            return []
        return self._spanned(self._due + self.recorder.flush(self._time_s))

    def _spanned(self, entries: list[Entry]) -> list[Entry]:
        span = self._since, self._reached
        if entries:
            self._since = self._reached
        return [replace(entry, span=span) for entry in entries]

    def _frames(self) -> Iterator[Frame]:
        self.frames, self.damage = 0, None
        for frame in pictures_in(self._video):
            if isinstance(frame, Frame):
                self.frames += 1
                yield frame
            else:
                self.damage = str(frame).removeprefix(f"{self._video}: ")

    def _has(self, frame: Frame) -> bool:
        return frame.number < len(self._logged) and bool(self._logged[frame.number])

    def _is_settled(self, frame: Frame) -> bool:
        """By a scan with another height, from which it was near enough or no further."""
        if frame.number < len(self._logged) and self._near_before[frame.number]:
            return True
        min_leaf_px = self._scout.bundle.manifest.thresholds.min_leaf_px
        poses = (
            frame.pose.with_stated(replace(self._stated, height_m=span.stated_m))
            for span in self._far
            if span.since <= frame.number < span.reached
        )
        return any(
            then == frame.pose.with_stated(self._stated)
            or not too_far(then, frame.width, frame.height, min_leaf_px)
            for then in poses
        )
