"""A Jetson's own hardware: its CSI cameras and its video decoder."""

from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

from teascout.edge.sources.base import SourceError
from teascout.edge.sources.gstreamer import GstCamera
from teascout.edge.sources.live import CameraFault, Driver
from teascout.media.frames import Frame

RELEASE_FILE = Path("/etc/nv_tegra_release")

_TO_MEMORY = "nvvidconv ! video/x-raw,format=BGRx"  # this conversion is the hardware's too
_ARGUS_TRIES = 3


def csi_pipeline(sensor: int, size: tuple[int, int]) -> str:
    """Argus picks the sensor's mode by these caps, and fails on a rate that the mode lacks."""
    width, height = size
    fps = 30 if width * height <= 1920 * 1080 else 14  # an IMX708's full size has no more
    mode = f"format=NV12,width={width},height={height},framerate={fps}/1"
    return f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),{mode} ! {_TO_MEMORY}"


def rtsp_pipeline(url: str) -> str:
    """On a Jetson, decodebin's first choice for H.264 and H.265 is nvv4l2decoder."""
    location = quote(url, safe="%/:?&=@#;,+$![]~*()")
    return (
        f'rtspsrc location="{location}" protocols=tcp latency=200'
        f" ! application/x-rtp,media=video ! decodebin ! {_TO_MEMORY}"
    )


class ArgusCamera:
    """A process connects to nvargus-daemon only once, so it must end if that daemon restarts.

    A camera that has given this process no picture is merely lost, or each start would end so.
    """

    def __init__(self, camera: Driver) -> None:
        self._camera = camera
        self._failures: int | None = None  # since the last picture

    def __call__(self, timeout_s: float) -> Generator[Frame, None, None]:
        if (self._failures or 0) >= _ARGUS_TRIES:
            raise CameraFault("stuck", "it stays lost, as it does if nvargus-daemon restarts")
        if self._failures is not None:
            self._failures += 1
        with closing(self._camera(timeout_s)) as frames:
            for frame in frames:
                self._failures = 0
                yield frame


class HardwareFirst:
    """Takes turns with the CPU's reader until either gives a picture, and then keeps to that."""

    def __init__(self, hardware: Driver, software: Driver) -> None:
        self._drivers = [hardware, software]

    def __call__(self, timeout_s: float) -> Generator[Frame, None, None]:
        driver = self._drivers[0]
        self._drivers.reverse()
        with closing(driver(timeout_s)) as frames:
            for frame in frames:
                self._drivers = [driver]
                yield frame


def accelerated(url: str, software: Driver) -> Driver:
    """The driver for an RTSP address on this machine."""
    if RELEASE_FILE.exists():
        with suppress(SourceError):  # `doctor` tells of what GStreamer lacks
            return HardwareFirst(GstCamera(rtsp_pipeline(url)), software)
    return software
