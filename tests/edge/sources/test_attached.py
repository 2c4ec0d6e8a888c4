"""There is no camera here, so the drivers are fakes that behave as their manuals say."""

import sys
import time
from concurrent.futures import TimeoutError
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import cv2
import pytest

from teascout.edge.sources import open_source
from tests.edge.sources.helpers import PATIENT, assert_red, card, event, next_frame, until


@pytest.fixture(autouse=True)
def _no_settling(monkeypatch):
    monkeypatch.setattr("teascout.edge.sources._SETTLE_S", 0)


@pytest.mark.parametrize("layout", ["MJPG", "YUYV"])
def test_a_usb_camera_is_awaited_unplugged_and_plugged_in_again(tmp_path, monkeypatch, layout):
    held = []

    class VideoCapture:
        def __init__(self, device, _api):
            self.device, self.settings = Path(device), {}
            self.isOpened, self.set = self.device.exists, self.settings.__setitem__
            self.release = held.pop
            held.append(self)

        def read(self):
            time.sleep(0.005)
            size = self.settings[cv2.CAP_PROP_FRAME_WIDTH], self.settings[cv2.CAP_PROP_FRAME_HEIGHT]
            data = card(*size)
            if not self.settings.get(cv2.CAP_PROP_CONVERT_RGB, 1):
                data = cv2.imencode(".jpg", data)[1][None] if layout == "MJPG" else data[..., :2]
            return (True, data) if self.device.exists() else (False, None)

    monkeypatch.setattr(cv2, "VideoCapture", VideoCapture)
    device = tmp_path / "video0"
    with open_source(f"usb:{device},160x120", patience=PATIENT) as source:
        assert "not plugged in" in event(source, "lost").detail
        for _ in range(2):
            device.touch()
            frame = next_frame(source)
            assert frame.image_bgr.shape == (120, 160, 3)
            assert_red(frame.image_bgr)
            device.unlink()
            until(lambda: source.health().state == "lost")
            source.read(0)
    until(lambda: not held)


def test_real_opencv_refuses_what_is_no_camera(tmp_path):
    (tmp_path / "video0").touch()
    with open_source(f"usb:{tmp_path}/video0", patience=PATIENT) as source:
        assert "is not a camera" in event(source, "lost").detail


@pytest.mark.parametrize("controls", [{}, {"AfMode": (0, 2, 0)}])
def test_a_pi_camera_focuses_gives_red_as_red_and_survives_a_loose_cable(monkeypatch, controls):
    cable, calls, asked = SimpleNamespace(loose=False), [], {}

    class Picamera2:
        global_camera_info = staticmethod(lambda: [{"Num": 0}])

        def __init__(self, _number):
            self.camera_controls, self.set_controls = controls, asked.update
            self.start, self.create_video_configuration = lambda: None, lambda main: main
            self.cancel_all_and_flush = lambda: calls.append("cancel")
            self.close = lambda: calls.append("close")

        def configure(self, main):
            image = card(*main["size"])
            self.array = {"RGB888": image, "BGR888": image[..., ::-1]}[main["format"]]

        def capture_array(self, _name, wait):
            return self.array

        def wait(self, job, timeout):
            time.sleep(0.005)
            if cable.loose:
                raise TimeoutError
            return job

    module = SimpleNamespace(Picamera2=Picamera2, __spec__=ModuleSpec("picamera2", None))
    monkeypatch.setitem(sys.modules, "picamera2", module)
    with open_source("picamera:0,160x120", patience=PATIENT) as source:
        assert_red(next_frame(source).image_bgr)
        assert asked == dict.fromkeys(controls, 2)
        cable.loose = True
        event(source, "stalled")
        assert calls[:2] == ["cancel", "close"]
        cable.loose = False
        event(source, "recovered")
