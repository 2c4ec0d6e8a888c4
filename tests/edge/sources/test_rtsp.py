import gc
import shutil
import time
from dataclasses import replace

import pytest

from teascout.edge.sources import open_source
from teascout.edge.sources.live import CameraFault
from teascout.edge.sources.rtsp import Delay
from teascout.media.decoded import Converter
from tests.edge.sources.helpers import PATIENT, assert_red, card, event, next_frame, noise, until
from tests.edge.sources.rtsp_server import PASSWORD, RtspServer


@pytest.fixture
def server(tmp_path):
    if not shutil.which("mediamtx"):
        pytest.skip("needs mediamtx: run .ci/system-packages")
    with RtspServer(tmp_path, lambda _: noise()) as running:
        yield running


@pytest.fixture
def leftovers():
    """The faults still in memory. Each holds pictures, and the daemon seldom collects cycles."""
    gc.collect()
    gc.disable()
    yield lambda: sum(type(each) is CameraFault for each in gc.get_objects())
    gc.enable()


def test_a_server_that_freezes_restarts_and_changes_size_is_followed(server, capfd, leftovers):
    with open_source(server.url, patience=replace(PATIENT, stall_s=2)) as source:
        assert source.name == f"rtsp://{server.address}/row"
        assert next_frame(source).image_bgr.shape == (48, 64, 3)

        server.freeze()
        until(lambda: source.health().state == "stalled")
        reconnects = source.health().reconnects
        until(lambda: source.health().reconnects >= reconnects + 2)
        assert source.health().state == "stalled"
        source.read(0)
        server.thaw()
        next_frame(source)

        server.stop()
        until(lambda: source.health().state == "lost")
        source.read(0)
        server.picture = lambda _: card()
        server.start()
        frame = next_frame(source)
        assert frame.image_bgr.shape == (240, 320, 3)
        assert_red(frame.image_bgr)
        events = source.events()
        assert leftovers() <= 1
    assert {"stalled", "lost", "recovered", "resized"} <= {each.kind for each in events}
    assert "s3cr" not in f"{events} {source.health()} {capfd.readouterr()}"


def test_a_picture_that_freezes_behind_the_encoder_is_noticed(server):
    stuck = noise()
    server.picture = lambda _: stuck
    with open_source(server.url, patience=replace(PATIENT, frozen_s=1.2)) as source:
        event(source, "frozen")
        server.picture = lambda _: noise()
        event(source, "recovered")


def test_frames_that_are_dropped_are_never_converted(server, monkeypatch):
    converted, convert = [], Converter.bgr
    monkeypatch.setattr(Converter, "bgr", lambda *args: converted.append(1) or convert(*args))
    with open_source(server.url, patience=PATIENT) as source:
        until(lambda: source.health().dropped >= 3)
        assert next_frame(source).image_bgr.shape == (48, 64, 3)
    assert len(converted) == 1


def test_a_silent_server_gives_one_warning_and_no_old_picture(server):
    with open_source(server.url, patience=replace(PATIENT, stall_s=1.5)) as source:
        next_frame(source)
        server.freeze()
        frozen_s = time.monotonic()
        source.events()
        event(source, "stalled")
        assert (last := source.read(0)) is None or last.monotonic_s < frozen_s + 1.4


def test_a_wrong_password_is_named_but_not_shown(server, capfd):
    with open_source(server.url.replace(PASSWORD, "hunter2"), patience=PATIENT) as source:
        until(lambda: "refuses this user name and password" in source.health().detail)
        assert "hunter2" not in f"{source.name} {source.events()} {capfd.readouterr()}"


def test_delay_shows_a_backlog_but_not_a_slow_clock():
    backlog, slow_clock = Delay(), Delay()
    for second in range(86_400):
        assert slow_clock.of(second * (1 - 1e-4), 500 + second) < 0.01
    late_s = [backlog.of(second / 2, 500 + second) for second in range(21)]
    assert late_s[-1] == pytest.approx(10, abs=0.1)
