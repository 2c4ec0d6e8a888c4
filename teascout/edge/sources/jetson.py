"""A Jetson's own hardware: its CSI cameras and its video decoder."""

from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

from teascout.core.progress import logger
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
    """The CPU's reader finds out whether the camera is there, and stays if the hardware fails."""

    def __init__(self, hardware: Driver, software: Driver) -> None:
        self._hardware, self._software = hardware, software
        self._chosen: Driver | None = None

    def __call__(self, timeout_s: float) -> Generator[Frame, None, None]:
        if self._chosen is None:
            with closing(self._software(timeout_s)) as frames:
                if next(frames, None) is None:
                    return
            self._chosen = self._software
            with suppress(CameraFault), closing(self._hardware(timeout_s)) as frames:
                self._chosen = self._hardware if next(frames, None) else self._software
            if self._chosen is self._software:
                logger.warning("the Jetson's decoder cannot read an RTSP camera, so the CPU does")
        yield from self._chosen(timeout_s)


def accelerated(url: str, software: Driver) -> Driver:
    """The driver for an RTSP address on this machine."""
    if RELEASE_FILE.exists():
        with suppress(SourceError):  # `doctor` tells of what GStreamer lacks
            return HardwareFirst(GstCamera(rtsp_pipeline(url)), software)
    return software
