"""Cameras on a USB port or a Raspberry Pi's ribbon cable."""

import io
import os
from collections.abc import Generator
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from teascout.edge.sources.base import SourceError
from teascout.edge.sources.live import CameraFault, captured
from teascout.media.frames import Frame

_CONTINUOUS = 2  # libcamera's AfModeContinuous


class _Jpeg:
    """A USB camera's `LazyPixels`."""

    def __init__(self, content: bytes) -> None:
        self._content = np.frombuffer(content, np.uint8)
        self.size = Image.open(io.BytesIO(content), formats=["JPEG"]).size
        self.digest = hash(content[len(content) // 2 :])  # a header may hold a clock

    @cached_property
    def bgr(self) -> np.ndarray:
        """Black, and so not assessed, if it was damaged on the wire."""
        pixels = cv2.imdecode(self._content, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
        return np.zeros((*self.size[::-1], 3), np.uint8) if pixels is None else pixels

    @cached_property
    def grey(self) -> np.ndarray:
        return cv2.cvtColor(self.bgr, cv2.COLOR_BGR2GRAY)


class UsbCamera:
    def __init__(self, device: Path, size: tuple[int, int]) -> None:
        self._device, self._size = device, size

    def __call__(self, _timeout_s: float) -> Generator[Frame, None, None]:
        """OpenCV's V4L2 reader has its own limit of 10 s for a picture."""
        if not self._device.exists():
            raise CameraFault("lost", f"{self._device} is not plugged in")
        if not os.access(self._device, os.R_OK | os.W_OK):
            raise CameraFault("lost", f"{self._device} is open only to the group video")
        capture = cv2.VideoCapture(str(self._device), cv2.CAP_V4L2)
        try:
            if not capture.isOpened():
                raise CameraFault("lost", f"{self._device} is in use, or is not a camera")
            # USB 2 carries large pictures only compressed. A driver picks its nearest mode.
            capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter_fourcc(*"MJPG"))
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, self._size[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, self._size[1])
            capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)  # most frames are dropped unread
            while (data := capture.read()[1]) is not None:
                if data.shape[2:] == (3,):
                    yield captured(data)
                    continue
                try:
                    picture = _Jpeg(data.tobytes())
                except OSError:  # this camera has no JPEG, or none that Pillow reads
                    capture.set(cv2.CAP_PROP_CONVERT_RGB, 1)
                    continue
                yield captured(picture)
        finally:
            capture.release()
        if self._device.exists():
            raise CameraFault("stalled", f"{self._device} sends no pictures")
        raise CameraFault("lost", f"{self._device} was unplugged")


class PiCamera:
    def __init__(self, number: int, size: tuple[int, int]) -> None:
        if not find_spec("picamera2"):
            raise SourceError(
                "picamera: needs `apt install python3-picamera2`, "
                "and a virtual environment made with --system-site-packages"
            )
        self._number, self._size = number, size

    def __call__(self, timeout_s: float) -> Generator[Frame, None, None]:
        from concurrent.futures import TimeoutError

        from picamera2 import Picamera2

        if self._number >= len(Picamera2.global_camera_info()):
            raise CameraFault("lost", f"camera {self._number} is not connected")
        camera = Picamera2(self._number)
        try:
            # libcamera names formats by the order of bits in a word: its RGB888 is B, G, R.
            stream = {"format": "RGB888", "size": self._size}
            camera.configure(camera.create_video_configuration(main=stream))
            if "AfMode" in camera.camera_controls:  # it is off unless asked for
                camera.set_controls({"AfMode": _CONTINUOUS})
            camera.start()
            while True:
                job = camera.capture_array("main", wait=False)
                yield captured(camera.wait(job, timeout=timeout_s))
        except TimeoutError:
            camera.cancel_all_and_flush()  # else closing queues behind the capture that hangs
            raise CameraFault("stalled", f"no picture for {timeout_s:g} s") from None
        finally:
            camera.close()
