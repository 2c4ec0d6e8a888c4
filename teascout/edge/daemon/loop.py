"""The camera loop. One thread does all the judging, so the watchdog is fed only by real turns."""

import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing

from teascout.core.progress import track
from teascout.core.settings import SettingsError
from teascout.edge.config import Config
from teascout.edge.daemon.feeds import CameraFeed, Feed, FilesFeed
from teascout.edge.daemon.model import RunningModel
from teascout.edge.daemon.schedule import Timetable
from teascout.edge.daemon.upkeep import Upkeep
from teascout.edge.positions import open_positions
from teascout.edge.positions.receiver import Receiver
from teascout.edge.sources import FileSource, open_source
from teascout.log.clock import Clock, system_synchronised
from teascout.log.writer import COMMIT_EVERY_S, LogWriter

_TURN_S = 0.25  # the longest wait, and so the longest before a stop is noticed
_FIRST_FRAME_S = 60.0  # a burst gives up on a camera after this long


class Daemon:
    """Entering it takes the log and builds the engines; `run` then works until it is stopped."""

    def __init__(self, config: Config, clock: Clock | None = None) -> None:
        if not config.cameras:
            raise SettingsError("give --source, or a config with a [[camera]]; try --source sim:")
        self._config, self._schedule = config, config.schedule
        self._clock = clock or Clock(lambda: config.trust_clock or system_synchronised())
        self._wake = threading.Event()
        self._sources = [open_source(camera.source, wake=self._wake) for camera in config.cameras]
        pairs = zip(config.cameras, self._sources, strict=True)
        name, count = Counter(c.name or s.name for c, s in pairs).most_common(1)[0]
        if count > 1:
            raise SettingsError(f"two cameras are named '{name}'; give each a name of its own")
        self._live = any(source.live for source in self._sources)
        self._timetable = Timetable(self._schedule, self._clock)
        self._stopping = False

    def __enter__(self) -> "Daemon":
        config = self._config
        with ExitStack() as stack:
            writer = LogWriter(config.data_dir, None, self._clock, self._live, name=config.name)
            self.log = stack.enter_context(writer)
            receivers: dict[str | None, Receiver] = {}
            self.feeds: list[Feed] = []
            for camera, source in zip(config.cameras, self._sources, strict=True):
                if (where := camera.position) is not None and where not in receivers:
                    receivers[where] = stack.enter_context(closing(open_positions(where)))
                kind = FilesFeed if isinstance(source, FileSource) else CameraFeed
                repeat_s = config.repeat_minutes * 60
                self.feeds.append(kind(camera, source, receivers.get(where), self.log, repeat_s))
            self._cameras = [feed for feed in self.feeds if isinstance(feed, CameraFeed)]
            self._upkeep = stack.enter_context(Upkeep(config, self.log, self.feeds))
            self.model = RunningModel(config, self.log, lanes=1 if self._live else None)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, _: object) -> None:
        self._stack.__exit__(kind, error, None)

    def stop(self, *_: object) -> None:
        """Safe in a signal handler, where taking a lock would not be."""
        self._stopping = True

    def run(self, until: Callable[[], bool] = lambda: False) -> None:
        self._until = until
        self._upkeep.notifier.ready()
        folders = [feed for feed in self.feeds if feed not in self._cameras]
        with ExitStack() as stack:
            for feed in self.feeds:
                stack.callback(feed.close)
            for folder in folders:
                folder.open()
            if self._live:
                self._steps = [stack.enter_context(closing(self._steps_of(f))) for f in folders]
                while self._turn():
                    self._sleep()
                    self._burst()
            else:
                self._work_through(folders)
            self._upkeep.notifier.stopping()

    def _work_through(self, folders: list[Feed]) -> None:
        for folder in folders:
            for _ in track(folder.work(self.model), folder.name):
                if not self._turn():
                    return
        self._upkeep.hurry(look=True)
        while self._upkeep.has_alerts_in_hand and self._turn():
            time.sleep(_TURN_S)

    def _sleep(self) -> None:
        """Until the cameras are due. Folders ignore the schedule."""
        suspend_s = time.monotonic() + 4 * COMMIT_EVERY_S  # when the burst is on the disk
        self._upkeep.hurry()
        while (wait_s := self._timetable.wait_s()) and self._turn():
            self._upkeep.wakes_s = self._clock.uptime_s() + wait_s
            began_s, watched = time.monotonic(), self._aim(self._cameras)
            has_files = self._serve_folders(time.monotonic() - began_s)
            self._pause(self._upkeep.heat.rest_s(time.monotonic() - began_s))
            if has_files:
                continue
            if time.monotonic() >= suspend_s and not (watched or self._upkeep.has_alerts_in_hand):
                suspend_s = float("inf")
                self._upkeep.suspend(wait_s)
            time.sleep(min(wait_s, _TURN_S if watched else 1.0))
        self._upkeep.wake()

    def _aim(self, cameras: list[CameraFeed]) -> bool:
        """Wake the sleeping cameras that someone looks through; whether there are any."""
        watched = [self._upkeep.link.is_watched(camera.name) for camera in cameras]
        for camera, is_watched in zip(cameras, watched, strict=True):
            camera.aim(self.model, is_watched)
        return any(watched)

    def _burst(self) -> None:
        """Without an interval, a burst lasts as long as the daylight."""
        if self._stopping:
            return
        self._timetable.begin_burst()
        began_s, active = self._clock.uptime_s(), list(self._cameras)
        for camera in active:
            camera.open()
        due_s, fps = 0.0, self._schedule.max_fps
        while (active or not self._cameras) and self._turn():
            self._wake.clear()
            turn_s, has_frames = time.monotonic(), False
            if turn_s >= due_s and (has_frames := self._serve_cameras(active)) and fps:
                due_s = turn_s + 1 / fps
            self._aim([camera for camera in self._cameras if camera not in active])
            if self._serve_folders(time.monotonic() - turn_s) or has_frames:
                self._pause(self._upkeep.heat.rest_s(time.monotonic() - turn_s))
            elif due_s > turn_s:
                time.sleep(min(due_s - turn_s, _TURN_S))
            else:
                self._wake.wait(_TURN_S)
            for camera in [camera for camera in active if self._is_over(camera, began_s)]:
                camera.close()
                active.remove(camera)

    def _is_over(self, camera: CameraFeed, began_s: float) -> bool:
        if not self._schedule.every_minutes:
            return not self._timetable.is_daylight(self._clock.now_s())
        if camera.first_frame_s is None:
            return self._clock.uptime_s() - began_s >= _FIRST_FRAME_S
        return self._clock.uptime_s() - camera.first_frame_s >= self._schedule.burst_seconds

    def _serve_cameras(self, cameras: list[CameraFeed]) -> bool:
        """A frame from each; whether any had one."""
        return bool([self._turn() for camera in cameras for _ in camera.work(self.model)])

    def _serve_folders(self, seconds: float) -> bool:
        """A picture from each, and more for as long as the cameras took; whether any had one."""
        end_s, busy, worked = time.monotonic() + seconds, self._steps, False
        while busy := [steps for steps in busy if next(steps)]:
            worked = True
            if time.monotonic() >= end_s:
                break
        return worked

    def _steps_of(self, folder: Feed) -> Generator[bool, None, None]:
        """Whether there was a picture, for ever. A video waits here while cameras have a turn."""
        while True:
            idle = True
            for _ in folder.work(self.model):
                idle = False
                yield True
            if idle:
                yield False

    def _pause(self, seconds: float) -> None:
        end_s = time.monotonic() + seconds
        while (left_s := end_s - time.monotonic()) > 0 and self._turn():
            time.sleep(min(left_s, _TURN_S))

    def _turn(self) -> bool:
        """False once it is time to stop."""
        self._upkeep.turn(self.model)
        if self._until():
            self.stop()
        return not self._stopping


def run_daemon(config: Config) -> list[Feed]:
    """Work until the sources end, or SIGTERM or Ctrl-C comes; return the feeds for their counts."""
    with Daemon(config) as daemon:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, daemon.stop)
        daemon.run()
    return daemon.feeds
