"""The API's device: its status, its clock and its cameras' pictures. docs/api.md describes it."""

import time
from contextlib import suppress
from typing import Annotated

from flask import Blueprint, abort
from pydantic import AfterValidator

from teascout.core.errors import TeascoutError
from teascout.edge.link import NoDaemon, offer_time, quiet_s
from teascout.edge.status import Status, read_status
from teascout.edge.web.queries import Query, asked, sent
from teascout.edge.web.site import site
from teascout.edge.web.words import plain
from teascout.log import writer
from teascout.log.clock import clock_of
from teascout.log.schema import Fields

routes = Blueprint("api", __name__, url_prefix="/api")

_CLOCK_WAIT_S = 5.0  # for the daemon to take up a time, and report it
_SAME_TIME_S = 3.0
_HAS_BETTER_TIME = "the device keeps the time that it has from the network, GPS or its own clock"


def is_plausible(time_s: float) -> bool:
    return 1.7e9 < time_s < 4.1e9  # 2023 to 2099; milliseconds are not


def _checked_time(time_s: float) -> float:
    if not is_plausible(time_s):
        raise ValueError("that time cannot be right; put this phone's date right first")
    return time_s


class _LiveQuery(Query):
    camera: str | None = None
    held: float | None = None


class _TimeBody(Query):
    time_s: Annotated[float, AfterValidator(_checked_time)]


@routes.get("/status")
def status() -> Fields:
    return _described(read_status(site().data_dir))


@routes.get("/time")
def get_time() -> Fields:
    if daemon := running_daemon():
        return {"now_s": daemon.now_s(), "clock_trusted": daemon.clock_trusted}
    clock = clock_of(site().data_dir)
    return {"now_s": clock.now_s(), "clock_trusted": clock.trusted}


@routes.post("/time")
def set_time() -> Fields:
    time_s, began_s = sent(_TimeBody).time_s, time.monotonic()

    def agrees(now_s: float) -> bool:
        return abs(now_s - time_s - (time.monotonic() - began_s)) < _SAME_TIME_S

    if not running_daemon():
        if not agrees(writer.set_time(site().data_dir, time_s).now_s()):
            abort(409, _HAS_BETTER_TIME)
        return get_time()
    offer_time(site().data_dir, time_s)
    while time.monotonic() - began_s < _CLOCK_WAIT_S:
        now = read_status(site().data_dir)
        if now.clock_trusted and agrees(now.now_s()):
            return _described(now)
        time.sleep(0.1)
    if now.clock_trusted:
        abort(409, _HAS_BETTER_TIME)
    abort(503, "the device is busy, and will take the time when it is ready")


@routes.get("/live")
def live() -> Fields:
    query = asked(_LiveQuery)
    camera = query.camera or _first_camera()
    if (shown := site().viewfinder.look(camera)) is None:
        abort(404, f"{camera} has given no picture yet")
    return {name: shown[name] for name in ("id", "age_s")} if shown["id"] == query.held else shown


def running_daemon() -> Status | None:
    with suppress(TeascoutError):
        if (found := read_status(site().data_dir)).state != "stopped":
            return found
    return None


def _described(status: Status) -> Fields:
    data_dir, quiet = site().data_dir, None
    with suppress(NoDaemon):
        quiet = round(quiet_s(data_dir), 1)
    words = {"problems": status.problems, "notes": status.notes}
    return status.model_dump() | {
        "now_s": status.now_s(),
        "quiet_s": quiet,
        "plain": {name: [plain(line, data_dir) for line in words[name]] for name in words},
    }


def _first_camera() -> str:
    if (daemon := running_daemon()) and daemon.cameras:
        return daemon.cameras[0].name
    raise NoDaemon("no camera is running")
