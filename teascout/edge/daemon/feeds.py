"""A source joined to the model and the log: a live camera, or files."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from teascout.core.errors import ImageError, LogError
from teascout.core.geo import UNKNOWN_POSE, Pose
from teascout.edge.config import Camera
from teascout.edge.daemon.model import RunningModel
from teascout.edge.files import FileLogger
from teascout.edge.link import Snapshot
from teascout.edge.positions.receiver import Receiver
from teascout.edge.recorder import Recorder
from teascout.edge.sources import FileSource, LiveSource
from teascout.edge.sources.base import Source
from teascout.edge.status import CameraStatus
from teascout.inference.judging import Judged
from teascout.inference.scout import Scout
from teascout.log.writer import Entry, LogWriter
from teascout.media.frames import Frame
from teascout.media.inputs import without_own


class Feed:
    source: Source

    def __init__(
        self,
        camera: Camera,
        source: Any,
        receiver: Receiver | None,
        log: LogWriter,
        repeat_s: float,
    ) -> None:
        self.name = camera.name or source.name
        self.source, self.receiver = source, receiver
        self.frames = 0
        self.skipped = 0  # files
        self.labels: Counter[str] = Counter()  # of the leaves logged
        self.unassessed: Counter[str] = Counter()
        self.last_reason: str | None = None
        self._snapshot: Callable[[], Snapshot] | None = None  # replaced whole
        self._camera, self._log = camera, log
        self._recorder = Recorder(repeat_s)
        self._stated = Pose(
            camera.latitude, camera.longitude, camera.height_m, focal_35mm=camera.focal_35mm
        )

    @property
    def view(self) -> Snapshot | None:
        """Any thread may ask."""
        snapshot = self._snapshot
        return snapshot() if snapshot else None

    def work(self, model: RunningModel) -> Iterator[None]:
        """Judge and log what has arrived, yielding after each picture."""
        raise NotImplementedError

    def open(self) -> None:
        self.source.open()

    def close(self) -> None:
        self.source.close()

    def status(self) -> CameraStatus:
        health, fixed = self.source.health(), "fixed" if self._stated.place else "none"
        return CameraStatus(
            name=self.name,
            state=health.state,
            detail=health.detail,
            frames=self.frames,
            not_assessed=self.unassessed,
            last_reason=self.last_reason,
            leaves=self.labels.total(),
            dropped=health.dropped,
            reconnects=health.reconnects,
            position=self.receiver.describe() if self.receiver else fixed,
        )

    def summary(self) -> str:
        counts = [f"{self.frames} frames", f"{self.labels.total()} leaves logged"]
        counts += [f"{count} frames not assessed ({why})" for why, count in self.unassessed.items()]
        counts += [f"{self.skipped} files skipped"] * bool(self.skipped)
        return f"{', '.join(counts)} from {self.name}"

    def _count(self, judged: Judged) -> None:
        self.frames, self.last_reason = self.frames + 1, judged.result.reason
        if flaw := judged.result.flaw:
            self.unassessed[flaw.value] += 1

    def _show(
        self, scout: Scout, judged: Judged, tracked_by: Recorder | None, logged: bool = True
    ) -> None:
        """Keeps a reference and no more: whoever looks pays for the picture."""
        result, min_leaf_px = judged.result, scout.bundle.manifest.thresholds.min_leaf_px
        tracked = tracked_by.in_view() if tracked_by and result.assessed else None
        made_s = time.monotonic()

        def snapshot() -> Snapshot:
            leaves = tracked() if tracked else [leaf.record() for leaf in result.leaves]
            image_bgr = judged.frame.image_bgr
            return Snapshot(image_bgr, leaves, result.reason, min_leaf_px, logged, made_s)

        self._snapshot = snapshot


class CameraFeed(Feed):
    source: LiveSource
    first_frame_s: float | None = None  # uptime, in this burst
    _scout: Scout | None = None

    def open(self) -> None:
        if self._scout is None:
            self._restore()
        self.first_frame_s = None
        super().open()

    def work(self, model: RunningModel) -> Iterator[None]:
        try:
            judged = self._take(model.scout)
        except LogError:
            raise
        except Exception as error:
            model.failed(error)
            return
        if judged:
            if judged.result.assessed:
                model.worked()
            self._count(judged)
            self._show(model.scout, judged, self._recorder)
            yield

    def _take(self, scout: Scout) -> Judged | None:
        now_s = self._log.clock.uptime_s()
        if scout is not self._scout:  # the leaves in hand are for the model that found them
            self._scout = scout
            self._save(self._recorder.flush(now_s))
        if (frame := self.source.read(0)) is None:
            self._save(self._recorder.idle(now_s))
            return None
        self.first_frame_s = self.first_frame_s or now_s
        at_s = self._log.clock.uptime_s() - (time.monotonic() - frame.monotonic_s)
        frame, named = self._placed(frame), {"camera": self.name, "uptime_s": at_s}
        self._save(self._recorder.take(scout, frame, at_s, self._stated, **named))
        return self._recorder.latest

    def aim(self, model: RunningModel, watched: bool) -> None:
        """Between bursts: show frames to someone who aims the camera, and log none of them."""
        if not watched:
            self.source.close()
            return
        self.source.open()
        if frame := self.source.read(0):
            try:
                judged = model.scout.judge(self._placed(frame), self._stated)
            except Exception as error:
                model.failed(error)
                return
            if judged.result.assessed:
                model.worked()
            self._show(model.scout, judged, None, logged=False)

    def close(self) -> None:
        self._save(self._recorder.flush(self._log.clock.uptime_s()))
        super().close()

    def _placed(self, frame: Frame) -> Frame:
        pose = self.receiver.pose_at(frame.monotonic_s) if self.receiver else None
        return replace(frame, source=self.source.name, pose=pose or UNKNOWN_POSE)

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
        self._log.record(*entries, state=state)
        self.labels.update(leaf.label for entry in entries for leaf in entry.result.leaves)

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


class FilesFeed(Feed):
    """Photos and videos, logged as `scan` logs them. A receiver's place now is not theirs."""

    source: FileSource

    def work(self, model: RunningModel) -> Iterator[None]:
        if not (files := self.source.read()):
            return
        scout, name = model.scout, self._camera.name or ""
        logger = FileLogger(self._log, name, self._stated)
        logger.labels = self.labels
        for judged in logger.take(scout, without_own(files), classify=False):
            if isinstance(judged, ImageError):
                self.skipped += 1
                self._log.event("skipped", str(judged), name)
            elif judged:
                self._count(judged)
                self._show(scout, judged, logger.recorder)
            yield
