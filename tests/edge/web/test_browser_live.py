"""Live, in each browser, beside a running daemon with one good camera and one dead one."""

import socket
import sys
import threading
import time

import pytest

from teascout.edge.link import quiet_s
from teascout.edge.status import read_status
from teascout.edge.web import api
from tests.edge.web import units
from tests.edge.web.phones import DESKTOP
from tests.edge.web.units import CAMERA, STILL, eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the link is Linux's")

BURSTS = {"every_minutes": 60, "burst_seconds": 0.1}


@pytest.fixture
def data_dir(tmp_path):
    return tmp_path


def test_aiming_the_clock_and_no_unearned_tick(phone, client, data_dir, scout, monkeypatch):
    phone.visit("/live")
    phone.sees("#health", "This machine watches no camera")
    with units.running(scout, data_dir, schedule=BURSTS) as daemon:
        eventually(lambda: read_status(data_dir).state == "sleeping")
        client.post("/api/time", json={"time_s": time.time() - 3600})  # from a wrong phone
        phone.visit("/")
        phone.sees("#view-note", "for aiming")
        phone.sees("#view .box span")
        phone.counts("#hints li", 3)
        phone.sees("#health .good", f"Camera {CAMERA}")
        phone.sees("#health", "differs from this phone")
        phone.until(lambda: time.strftime("%H:%M") in phone.text("#set-time"))
        phone.look("live")
        phone.tap("#set-time")
        phone.sees("#health .good", "The clock is set")
        phone.resize(DESKTOP)
        phone.look("live")

        phone.run("window.now = window.Date.now; window.Date.now = () => window.now() + 601_000")
        phone.sees("#health", "Paused")
        assert not phone.all(".good")
        phone.run("window.Date.now = window.now")
        phone.sees("#health .good", "Resting")

        phone.wifi.drop()
        phone.sees("#health", "does not answer")
        phone.sees("#view.stale")
        assert not phone.all(".good")
        phone.wifi.restore()

        freed = threading.Event()
        daemon.feeds[0].aim = lambda *_: freed.wait()
        monkeypatch.setattr(api, "quiet_s", lambda folder: 10 * quiet_s(folder))  # to wait less
        try:
            phone.sees("#health", "does not respond")
            phone.counts(".good", 0)
            phone.look("live-hung")
        finally:
            freed.set()


def test_a_dead_camera_shows_its_own_state_and_leaves_the_good_one_to_aim(phone, data_dir, scout):
    with socket.socket() as absent:  # bound, and not listening
        absent.bind(("127.0.0.1", 0))
        dead = {"source": f"rtsp://127.0.0.1:{absent.getsockname()[1]}/row", "name": "dead"}
        cameras = [{"source": STILL, "name": CAMERA}, dead]
        with units.running(scout, data_dir, camera=cameras, schedule=BURSTS):
            phone.visit("/live")
            phone.sees("#view-note", "for aiming")
            assert read_status(data_dir).state == "running"  # the burst still waits for the other
            phone.sees("#health .bad", "is lost")
            assert "Working" not in phone.text("#health")
            phone.select("#camera", "dead")
            phone.sees("#view-note", "No live picture")
            assert not phone.all("#view img, #hints")
            phone.look("live-dead")
            phone.select("#camera", CAMERA)
            phone.sees("#view:not(.stale) img")
