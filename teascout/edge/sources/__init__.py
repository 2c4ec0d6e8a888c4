"""Where pictures come from: cameras, videos and folders, each named by one string."""

import os
import re
import threading
from pathlib import Path

from teascout.edge.sources.base import FileSource, SourceError
from teascout.edge.sources.live import Driver, LiveSource, Patience
from teascout.edge.sources.passwords import public_name

_FORMS = "a folder, a video, watch:DIR, sim:, usb:0, csi:0, picamera:0, rtsp://... or gst:PIPELINE"
_ATTACHED = re.compile(r"(\d{0,3}|/[^,]+?)\s*(?:,\s*([1-9]\d{1,3})\s*[xX]\s*([1-9]\d{1,3}))?")
_DEFAULT_SIZE = (1280, 720)
_SETTLE_S = 1.5  # for a sensor that was just powered to find its exposure and white balance


def open_source(
    spec: str, *, wake: threading.Event | None = None, patience: Patience | None = None
) -> LiveSource | FileSource:
    """The source that `spec` names, checked but closed. A camera sets `wake` at each frame."""
    spec, patience = spec.strip(), patience or Patience()
    kind, colon, rest = spec.partition(":")
    kind, rest = kind.lower() if colon else "", rest.strip()
    if kind == "sim":
        from teascout.edge.sources.simulated import SimOptions, SimulatedCamera

        simulated = SimulatedCamera(SimOptions.parse(rest))
        return LiveSource(f"sim:{rest}", simulated, patience, wake, may_repeat=True)
    if kind in ("rtsp", "rtsps"):
        from teascout.edge.sources.jetson import accelerated
        from teascout.edge.sources.rtsp import RtspCamera

        network = RtspCamera(spec)
        return LiveSource(network.name, accelerated(network.url, network), patience, wake)
    if kind == "gst":
        return LiveSource(f"gst:{public_name(rest)}", _pipeline(rest), patience, wake)
    if kind in ("usb", "csi", "picamera"):
        return LiveSource(f"{kind}:{rest}", _attached(kind, rest), patience, wake, _SETTLE_S)
    if kind == "watch" and rest:
        from teascout.edge.sources.watch import WatchedFolder

        return WatchedFolder(_path(rest))
    return _recorded(spec)


def _attached(kind: str, text: str) -> Driver:
    from teascout.edge.sources.attached import PiCamera, UsbCamera
    from teascout.edge.sources.jetson import csi_pipeline

    match = _ATTACHED.fullmatch(text)
    if not match or (text.startswith("/") and kind != "usb"):
        raise SourceError(f"{kind}: takes a number and perhaps a size, as in {kind}:0,1920x1080")
    which = match[1] or "0"
    size = (int(match[2]), int(match[3])) if match[2] else _DEFAULT_SIZE
    if kind == "usb":
        return UsbCamera(Path(f"/dev/video{which}" if which.isdigit() else which), size)
    if kind == "csi":
        return _pipeline(csi_pipeline(int(which), size))
    return PiCamera(int(which), size)


def _pipeline(description: str) -> Driver:
    from teascout.edge.sources.gstreamer import GstCamera
    from teascout.edge.sources.jetson import ArgusCamera

    camera = GstCamera(description)
    return ArgusCamera(camera) if "nvarguscamerasrc" in description else camera


def _recorded(spec: str) -> FileSource:
    from teascout.edge.sources.recorded import Folder

    if spec and os.path.exists(path := _path(spec)):  # noqa: PTH110
        return Folder(path)
    # A misspelt address still holds a password, or a token in its path.
    is_address = re.search(r"[@=?]|\w\w:/|:\d+/|^[\w-]+(\.[\w-]+)+/", spec)
    shown = re.sub(r"(?s)([:=/]).*", r"\1...", spec) if is_address else spec
    raise SourceError(f"no such source as '{shown}'; give {_FORMS}")


def _path(text: str) -> Path:
    # Path's own methods raise for an unknown ~user or an overlong name.
    return Path(os.path.expanduser(text))  # noqa: PTH111
