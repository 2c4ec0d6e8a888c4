"""All that the daemon sees to between frames: its helpers, its health, and telling of both."""

import time
from contextlib import ExitStack
from typing import TYPE_CHECKING

from teascout.core.errors import TeascoutError
from teascout.edge.config import Config
from teascout.edge.daemon.feeds import CameraFeed, Feed
from teascout.edge.daemon.heat import Heat
from teascout.edge.daemon.model import RunningModel
from teascout.edge.daemon.page import PageProcess
from teascout.edge.daemon.schedule import SuspendHook
from teascout.edge.daemon.vitals import Vitals
from teascout.edge.link import Link, Snapshot
from teascout.edge.status import Status, StatusFile
from teascout.edge.systemd.notify import Notifier
from teascout.log.schema import BY_PHONE
from teascout.log.writer import LogWriter

if TYPE_CHECKING:
    from teascout.edge.alerts.alerter import Alerter

_EVERY_S = 1.0


class Upkeep:
    def __init__(self, config: Config, log: LogWriter, feeds: list[Feed]) -> None:
        self._config, self._log, self._feeds = config, log, feeds
        self._live = any(feed.source.live for feed in feeds)
        self._due_s = 0.0
        self._has_gps_time = False
        self.wakes_s: float | None = None  # uptime, while the cameras are off
        self.heat = Heat(config.schedule.hot_celsius)
        self.notifier = Notifier()
        self.link = Link(config.data_dir, self._view_of, self._offer_time)
        self._page = PageProcess(config)
        self._hook = SuspendHook(config.schedule.suspend_command)
        self._status = StatusFile(config.data_dir)
        self._alerter: Alerter | None = None

    def __enter__(self) -> "Upkeep":
        config, log = self._config, self._log
        with ExitStack() as stack:
            self.notifier.status("building engines")
            self._status.write(Status.of(log, "starting"))
            stack.callback(lambda: self._status.write(Status.of(log, "stopped")))
            self._vitals = stack.enter_context(Vitals(log, self._live))
            if config.alerts:
                from teascout.edge.alerts import alerter  # which brings the whole report

                cameras = [feed.name for feed in self._feeds if isinstance(feed, CameraFeed)]
                self._alerter = stack.enter_context(
                    alerter.Alerter(config.alerts, config.outbreak_files(), log, cameras)
                )
            try:
                self.link.open()
            except OSError as error:
                log.event("page", f"the web page can show no live picture: {error}")
            stack.callback(self.link.close)
            stack.callback(self._page.stop)
            self._page.poll()  # it can say that engines are being built
            stack.callback(self._hook.stop)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, _: object) -> None:
        self._stack.__exit__(kind, error, None)

    def turn(self, model: RunningModel) -> None:
        """Feed the watchdog, and do the rest if it is due."""
        self.notifier.progress()
        self.link.turned()
        if time.monotonic() < self._due_s:
            return
        self._due_s = time.monotonic() + _EVERY_S
        self._tell("heat", self.heat.poll())
        self._tell("suspend", self._hook.poll())
        self._tell("page", self._page.poll())
        if self._live:  # a file is judged by one model
            model.poll()
        for feed in self._feeds:
            self._see_to(feed)
        status = self._present_status(model)
        if self._status.write(status):
            self.notifier.status(status.headline())
        self._vitals.note(status)
        if self._alerter:
            self._alerter.poll(status)

    def hurry(self, look: bool = False) -> None:
        if self._alerter:
            self._alerter.hurry(look)

    @property
    def has_alerts_in_hand(self) -> bool:
        return self._alerter is not None and self._alerter.busy

    def suspend(self, seconds: float) -> None:
        self._tell("suspend", self._hook.start(seconds))

    def wake(self) -> None:
        self.wakes_s = None
        self._hook.stop()

    def _present_status(self, model: RunningModel) -> Status:
        wakes_s = self.wakes_s and self._log.clock.epoch_s + self.wakes_s
        return Status.of(
            self._log,
            "sleeping" if wakes_s else "running",
            wakes_s=wakes_s,
            model=model.id,
            backend=str(model.scout.choice),
            notes=model.scout.choice.notes,
            celsius=self.heat.celsius,
            hot=self.heat.hot,
            cameras=[feed.status() for feed in self._feeds],
            **(self._alerter.status_fields() if self._alerter else {}),
        )

    def _see_to(self, feed: Feed) -> None:
        health = feed.source.health()
        for event in feed.source.events():
            self._log.event(event.kind, f"{event.kind}: {event.detail}", feed.name)
        if health.state == "stuck":
            raise TeascoutError(f"{feed.name} is stuck ({health.detail}); start teascout again")
        if feed.receiver and (time_s := feed.receiver.utc_now_s()) is not None:
            self._has_gps_time = True
            self._log.clock.offer(time_s, "GPS")

    def _view_of(self, camera: str) -> Snapshot | None:
        return next((feed.view for feed in self._feeds if feed.name == camera), None)

    def _offer_time(self, time_s: float) -> None:
        if not self._has_gps_time:  # which no phone betters
            self._log.clock.offer(time_s, BY_PHONE)

    def _tell(self, kind: str, news: str | None) -> None:
        if news:
            self._log.event(kind, news)
