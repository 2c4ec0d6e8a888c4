"""The JSON API. docs/api.md describes it."""

import shutil
import time
from contextlib import suppress
from typing import Any

from flask import Blueprint, abort, request
from pydantic import Field

from teascout.core.errors import TeascoutError
from teascout.edge.link import NoDaemon, offer_time
from teascout.edge.status import Status, read_status
from teascout.edge.web.access import MAX_UPLOAD_BYTES
from teascout.edge.web.queries import Query, asked, sent
from teascout.edge.web.site import site

routes = Blueprint("api", __name__, url_prefix="/api")

Json = dict[str, Any]

_CLOCK_WAIT_S = 5.0  # for the daemon to take up a time, and report it
_SAME_TIME_S = 3.0


class _LiveQuery(Query):
    camera: str | None = None
    held: float | None = None


class _TimeBody(Query):
    time_s: float = Field(gt=1.7e9, lt=4.1e9)  # 2023 to 2099; milliseconds are refused


class _ScanQuery(Query):
    name: str = Field("photo", max_length=255)


@routes.get("/status")
def status() -> Json:
    return _with_time(read_status(site().data_dir))


@routes.post("/time")
def set_time() -> Json:
    time_s, began_s = sent(_TimeBody).time_s, time.monotonic()
    offer_time(site().data_dir, time_s)
    while (passed_s := time.monotonic() - began_s) < _CLOCK_WAIT_S:
        now = read_status(site().data_dir)
        if now.clock_trusted and abs(now.now_s() - time_s - passed_s) < _SAME_TIME_S:
            return _with_time(now)
        time.sleep(0.1)
    if now.clock_trusted:
        abort(409, "the device keeps the time that it has from the network, GPS or its own clock")
    abort(503, "the device is busy, and will take the time when it is ready")


@routes.get("/live")
def live() -> Json:
    query = asked(_LiveQuery)
    camera = query.camera or _first_camera()
    if (shown := site().viewfinder.look(camera)) is None:
        abort(404, f"{camera} has given no picture yet")
    return {name: shown[name] for name in ("id", "age_s")} if shown["id"] == query.held else shown


@routes.post("/scan")
def scan() -> Json:
    name = asked(_ScanQuery).name
    request.max_content_length = MAX_UPLOAD_BYTES
    with site().workshop() as folder:
        photo = folder / "upload"  # the sender's name for it never reaches the disk
        with photo.open("wb") as file:
            shutil.copyfileobj(request.stream, file)
        return site().examiner.examine(photo, name)


def _with_time(status: Status) -> Json:
    return status.model_dump() | {"now_s": status.now_s()}


def _first_camera() -> str:
    with suppress(TeascoutError, IndexError):
        return read_status(site().data_dir).cameras[0].name
    raise NoDaemon("no camera is running")
