"""A source joined to the model and the log: a live camera, a video, or files."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from teascout.core.errors import ImageError
from teascout.core.geo import Pose
from teascout.core.results import Result
from teascout.edge.config import Camera
from teascout.edge.daemon.link import View
from teascout.edge.daemon.model import RunningModel
from teascout.edge.daemon.recorder import Recorder, Searched, search
from teascout.edge.files import fingerprint, judge_files, without_own
from teascout.edge.positions import Positions
from teascout.edge.sources import FileSource, Frame, FrameSource
from teascout.edge.sources.base import Source
from teascout.edge.sources.recorded import VideoFile
from teascout.inference.scout import Scout
from teascout.survey.captures import video_captures
from teascout.survey.ground import judge_from
from teascout.survey.log import Entry, LogWriter

_REPLAYED_FRAMES = 300  # before the place where a video resumes, to know its leaves again


class Feed:
    source: Source

    def __init__(
        self, camera: Camera, source: Any, positions: Positions, log: LogWriter, repeat_s: float
    ) -> None:
        self.name = camera.name or source.name
        self.source, self.positions = source, positions
        self.frames = 0
        self.skipped = 0  # files
        self.labels: Counter[str] = Counter()  # of the leaves logged
        self.unassessed: Counter[str] = Counter()
        self.last_reason: str | None = None
        self.view: View | None = None  # replaced whole, so that any thread may read it
        self._camera, self._log = camera, log
        self._recorder = Recorder(repeat_s)

    def work(self, model: RunningModel) -> Iterator[None]:
        """Judge and log what has arrived, yielding after each picture."""
        raise NotImplementedError

    def open(self) -> None:
        self.source.open()

    def close(self) -> None:
        self.source.close()

    def summary(self) -> str:
        counts = [f"{self.frames} frames", f"{self.labels.total()} leaves logged"]
        counts += [f"{count} frames not assessed ({why})" for why, count in self.unassessed.items()]
        counts += [f"{self.skipped} files skipped"] * bool(self.skipped)
        return f"{', '.join(counts)} from {self.name}"

    def _record(self, entries: list[Entry], state: dict[str, str] | None = None) -> None:
        self._log.record(*entries, state=state)
        self.labels.update(leaf.label for entry in entries for leaf in entry.result.leaves)

    def _count(self, reason: str | None) -> None:
        self.frames, self.last_reason = self.frames + 1, reason
        if reason:
            self.unassessed[reason.partition(":")[0]] += 1

    def _show(
        self, scout: Scout, image_bgr: np.ndarray, result: Result, logged: bool = True
    ) -> None:
        """Keeps a reference and no more: whoever looks pays for the picture."""
        leaves = [leaf.record() for leaf in result.leaves]
        min_leaf_px = scout.bundle.manifest.thresholds.min_leaf_px
        self.view = View(image_bgr, leaves, result.reason, min_leaf_px, logged)

    def _show_tracked(self, scout: Scout, frame: Searched) -> None:
        leaves = self._recorder.in_view() if frame.found else []
        min_leaf_px = scout.bundle.manifest.thresholds.min_leaf_px
        self.view = View(frame.image_bgr, leaves, frame.shot.result.reason, min_leaf_px)

    def _skip(self, error: ImageError) -> None:
        self.skipped += 1
        self._log.event("skipped", str(error), self._camera.name or "")

    def _pose(self, pose: Pose | None) -> Pose | None:
        """With what the config knows of the lens and the height."""
        if pose is None:
            return None
        focal_35mm = self._camera.focal_35mm or pose.focal_35mm
        return replace(pose, focal_35mm=focal_35mm).with_distance(self._camera.height_m)

    def _fixed_pose(self) -> Pose | None:
        """For files: where a receiver is now says nothing of where they were taken."""
        return None if self._camera.position else self.positions.pose_at(0)


class CameraFeed(Feed):
    source: FrameSource
    first_frame_s: float | None = None  # uptime, in this burst
    _scout: Scout | None = None

    def open(self) -> None:
        if self._scout is None:
            self._restore()
        self.first_frame_s = None
        super().open()

    def work(self, model: RunningModel) -> Iterator[None]:
        now_s = self._log.clock.uptime_s()
        if model.scout is not self._scout:  # two models' votes cannot be pooled
            self._save(self._recorder.flush(now_s))
            self._scout = model.scout
        if (frame := self.source.read(0)) is None:
            self._save(self._recorder.idle(now_s))
            return
        self.first_frame_s = self.first_frame_s or now_s
        captured_s = self._log.clock.uptime_s() - (time.monotonic() - frame.monotonic_s)
        pose = self._pose(self.positions.pose_at(frame.monotonic_s))
        try:
            searched = search(model.scout, frame.image_bgr, self.source.name, frame.number, pose)
            shot = replace(searched.shot, camera=self.name, uptime_s=captured_s)
            entries = self._recorder.take(model.scout, searched, shot, captured_s)
        except Exception as error:
            model.failed(error)
            return
        if searched.found:
            model.worked()
        self._count(shot.result.reason)
        self._save(entries)
        self._show_tracked(model.scout, searched)
        yield

    def aim(self, model: RunningModel, watched: bool) -> None:
        """Between bursts: show frames to someone who aims the camera, and log none of them."""
        if not watched:
            self.source.close()
            return
        self.source.open()
        if frame := self.source.read(0):
            pose = self._pose(self.positions.pose_at(frame.monotonic_s))
            try:
                result = judge_from(model.scout, frame.image_bgr, self.name, frame.number, pose)
            except Exception as error:
                model.failed(error)
                return
            if result.assessed:
                model.worked()
            self._show(model.scout, frame.image_bgr, result, logged=False)

    def close(self) -> None:
        self._save(self._recorder.flush(self._log.clock.uptime_s()))
        super().close()

    def _save(self, entries: list[Entry]) -> None:
        """The leaves in view go into the same commit, so that a restart knows which are logged."""
        if not entries:
            return
        clock, state = self._log.clock, None
        if any(entry.tracks for entry in entries):
            memory = self._recorder.tracker.remembered(clock.uptime_s())
            known = {"view": memory, "names": self._recorder.names}
            when = {"boot": clock.boot, "uptime_s": clock.uptime_s(), "time_s": clock.now_s()}
            state = {f"camera {self.name}": json.dumps(when | known)}
        self._record(entries, state)

    def _restore(self) -> None:
        if (text := self._log.recall(f"camera {self.name}")) is None:
            return
        saved, clock = json.loads(text), self._log.clock
        if saved["boot"] == clock.boot:
            passed_s = clock.uptime_s() - saved["uptime_s"]
        else:  # a clock that went back hides how long the unit was off; it may have been days
            passed_s = clock.now_s() - saved["time_s"]
        if passed_s >= 0:
            self._recorder.tracker.restore(saved["view"], clock.uptime_s() - passed_s)
            self._recorder.names = saved.get("names", {})  # release 0.1.0 saved none


class VideoFeed(Feed):
    """Every frame, several in flight. A video that was interrupted resumes."""

    source: VideoFile

    def work(self, model: RunningModel) -> Iterator[None]:
        try:
            yield from self._play(model.scout)
        except ImageError as error:
            self._skip(error)

    def _play(self, scout: Scout) -> Iterator[None]:
        mark = fingerprint(self.source.path)
        key = f"video {mark}"
        progress, done = self._log.recall(key), len(self._log.logged_frames(mark))
        if progress == "done":
            return
        captures = video_captures(self.source.path)

        def judge(job: tuple[float, Frame]) -> tuple[float, Searched, Entry]:
            at_s, frame = job
            capture = captures(at_s)
            pose = self._pose(capture.pose or self._fixed_pose())
            searched = search(scout, frame.image_bgr, self.source.name, frame.number, pose)
            named = self._camera.name or ""
            shot = replace(searched.shot, camera=named, time_s=capture.time_s, fingerprint=mark)
            return at_s, searched, shot

        at_s = 0.0
        for at_s, searched, shot in scout.map(judge, self._frames(done - _REPLAYED_FRAMES)):
            entries = self._recorder.take(scout, searched, shot, at_s)
            self._show_tracked(scout, searched)
            if shot.result.frame >= done:
                progress = "begun"
                self._count(shot.result.reason)
                self._record(entries, {key: progress} if entries else None)
            else:
                self._recorder.forget_tallies()
            yield
        if progress:  # or `scan` has logged the whole video
            self._record(self._recorder.flush(at_s), None if self.skipped else {key: "done"})

    def _frames(self, first: int) -> Iterator[tuple[float, Frame]]:
        """Damage ends the video here, so that the frames in flight are still logged."""
        began_s = None
        try:
            while frame := self.source.read(0):
                began_s = began_s or frame.monotonic_s
                if frame.number >= first:
                    yield frame.monotonic_s - began_s, frame
        except ImageError as error:
            self._skip(error)


class FilesFeed(Feed):
    """Independent pictures, judged exactly as `scan` judges them."""

    source: FileSource

    def work(self, model: RunningModel) -> Iterator[None]:
        if not (files := self.source.read(0)):
            return
        photos = without_own(files)
        scout = model.scout
        for judged in judge_files(scout, photos, self._log.logged_frames, self._camera.height_m):
            if isinstance(judged, ImageError):
                self._skip(judged)
            else:
                result = replace(judged.result, pose=judged.result.pose or self._fixed_pose())
                self._count(result.reason)
                self._show(scout, judged.image_bgr, result)
                self._record([replace(judged, result=result).entry(scout, self._camera.name or "")])
            yield
