"""The live picture, its hints and the clock, through the link to a running daemon."""

import base64
import json
import socket
import sys
import time

import cv2
import numpy as np
import pytest

from teascout.edge import link
from teascout.edge.web import api, live
from teascout.inference.quality import flaw
from teascout.log.clock import Clock
from teascout.simulation.row import TeaRow
from teascout.survey.reading import leaf_records
from tests.edge.web.units import CAMERA, eventually, running

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the link is Linux's")

DEFAULTS = Clock.__init__.__defaults__[1:]  # all but whether the system has network time


@pytest.fixture
def data_dir(tmp_path):
    """With no real records, which would hide the drawn row's."""
    return tmp_path


def view_when(client, condition=lambda view: True):
    def look():
        reply = client.get("/api/live")
        return reply.status_code == 200 and condition(reply.json) and reply.json

    return eventually(look)


def is_named(view):
    return any("label" in leaf for leaf in view["leaves"])


def test_the_picture_names_its_leaves_as_the_log_does_also_after_a_restart(client, data_dir, scout):
    with running(scout, data_dir):
        view = view_when(client, is_named)
    logged = {(r["label"], r["confidence"]) for r in leaf_records(data_dir) if "track" in r}
    assert {(x["label"], x["confidence"]) for x in view["leaves"] if "label" in x} <= logged
    jpeg = np.frombuffer(base64.b64decode(view["picture"].partition(",")[2]), np.uint8)
    assert cv2.imdecode(jpeg, cv2.IMREAD_COLOR).shape == (view["height"], view["width"], 3)
    assert view["hints"]["exposure"]["verdict"] == "good"
    assert client.get("/api/live?camera=other").status_code == 503
    with running(scout, data_dir, schedule={"max_fps": 0.01}):  # one frame: too few to log a leaf
        assert is_named(view_when(client, lambda new: new["id"] != view["id"]))
        held = view_when(client)["id"]
        assert client.get(f"/api/live?held={held}").json.keys() == {"id", "age_s"}
        assert client.get("/api/live?camera=other").status_code == 404


def test_a_viewer_wakes_a_sleeping_camera_and_nothing_is_logged(
    client, data_dir, scout, monkeypatch
):
    monkeypatch.setattr(link, "_WATCHED_S", 1.0)
    with running(scout, data_dir, schedule={"every_minutes": 60, "burst_seconds": 0.1}) as daemon:
        (feed,) = daemon.feeds
        eventually(lambda: feed.frames and feed.source.health().state == "closed")
        counts = feed.frames, feed.labels.total()
        assert is_named(view_when(client, lambda view: not view["logged"]))
        eventually(lambda: feed.source.health().state == "closed")
    assert (feed.frames, feed.labels.total()) == counts


def test_callers_that_stall_or_babble_stop_neither_the_loop_nor_other_viewers(
    client, data_dir, scout, monkeypatch
):
    monkeypatch.setattr(link, "_PATIENCE_S", 1000)
    asking = json.dumps({"camera": CAMERA, "held_s": None}).encode() + b"\n"
    with running(scout, data_dir, schedule={}) as daemon:
        (feed,) = daemon.feeds
        eventually(lambda: feed.view)
        for words in (asking, b"", b"[1]\n", b"\xff" * 20_000):  # the first never reads its pixels
            with socket.socket(socket.AF_UNIX) as caller:
                caller.connect(link._address(data_dir))
                caller.sendall(words)
                eventually(lambda then=feed.frames: feed.frames >= then + 2)
        assert view_when(client)["leaves"]


def test_viewers_share_one_fetch_and_boxes_are_cut_to_the_picture(client, monkeypatch):
    calls = []

    def fetch(*_):
        calls.append(1)
        boxes = [{"box": [-30, 0, 200, 90]}, {"box": [-90, 0, -5, 90]}]
        return link.Snapshot(TeaRow().view(0).image_bgr, boxes, None, 96)

    monkeypatch.setattr(live, "fetch_view", fetch)
    monkeypatch.setattr(live, "_REFRESH_S", 1000)
    views = [client.get("/api/live?camera=a").json for _ in range(3)]
    assert len(calls) == 1
    assert views[2]["leaves"] == [{"box": [0, 0, 200, 90]}]


def test_a_phone_sets_the_time_and_dates_what_was_logged_before(client, data_dir, scout):
    with running(scout, data_dir) as daemon:
        eventually(lambda: daemon.feeds[0].labels)
        assert not client.get("/api/status").json["clock_trusted"]
        assert client.post("/api/time", json={"time_s": time.time() * 1000}).status_code == 400
        for ahead_s in (3600, 7200):  # a slip can be mended
            status = client.post("/api/time", json={"time_s": time.time() + ahead_s}).json
            assert status["clock_trusted"]
            assert status["now_s"] == pytest.approx(time.time() + ahead_s, abs=300)
    assert all(record["clock_trusted"] for record in leaf_records(data_dir))


def test_a_phone_sets_the_time_where_no_daemon_runs(client, monkeypatch):
    for synchronised, ahead_s, status in ((False, 9e5, 200), (False, 5e5, 200), (True, 7e5, 409)):
        monkeypatch.setattr(Clock.__init__, "__defaults__", (lambda s=synchronised: s, *DEFAULTS))
        reply = client.post("/api/time", json={"time_s": time.time() + ahead_s})
        assert reply.status_code == status
        now_s = time.time() + ahead_s * (status == 200)
        assert client.get("/api/time").json["now_s"] == pytest.approx(now_s, abs=300)


def test_a_phone_does_not_override_a_better_clock(client, data_dir, scout, monkeypatch):
    monkeypatch.setattr(api, "_CLOCK_WAIT_S", 1.0)
    with running(scout, data_dir, synchronised=True) as daemon:
        assert client.post("/api/time", json={"time_s": time.time()}).status_code == 409
        assert daemon.log.clock.now_s() < time.time() - 80_000


def test_hints_follow_the_picture():
    sharp = TeaRow().view(0).image_bgr
    blurs = [cv2.GaussianBlur(sharp, (0, 0), sigma) for sigma in (0.1, 2, 4, 12)]
    hints = [live.sharpness_hint(image, flaw(image)) for image in blurs]
    assert [hint.value for hint in hints] == sorted({hint.value for hint in hints}, reverse=True)
    assert (hints[0].verdict, hints[-1].verdict) == ("good", "bad")
    sky = sharp.copy()
    sky[: len(sky) // 4] = 255
    lights = {"Well": sharp, "Too dark": sharp // 10, "Glare": sky, "Too bright": sharp | 250}
    lights["No colour"] = sharp[..., [1, 1, 1]].copy()
    for advice, image in lights.items():
        assert live.exposure_hint(image, flaw(image)).advice.startswith(advice)
    for side, verdict in ((80, "bad"), (120, "fair"), (200, "good")):
        assert live.size_hint(np.array([[0, 0, side, 40]]), 96, None).verdict == verdict
    assert live.size_hint(np.empty((0, 4)), 96, None).verdict == "bad"
