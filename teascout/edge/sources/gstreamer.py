"""GStreamer pipelines.

They run through GStreamer's own bindings: OpenCV's reader is missing from its wheels, hides the
cause of a failure, and prints the pipeline with its passwords.
"""

import re
import time
from collections.abc import Generator
from typing import Any

import av
import numpy as np

from teascout.edge.sources.base import SourceError
from teascout.edge.sources.live import CameraFault, captured
from teascout.edge.sources.passwords import without_passwords
from teascout.media.decoded import Converter, Decoded
from teascout.media.frames import Frame

# Cameras and decoders mostly give one of these, and then videoconvert has nothing to do.
# PyAV 17 misreads NV12 of any other height.
_FORMATS = "video/x-raw,format=NV12,width=[2,32768,2],height=[4,32768,4];video/x-raw,format=BGRx"
_SINK = f'videoconvert ! appsink name=teascout max-buffers=1 drop=true caps="{_FORMATS}"'
_OWN_SINK = re.compile(r"!\s*appsink\b[^!]*$")  # as pipelines written for OpenCV end
_POLL_NS = 100_000_000
# GStreamer's colour matrices and full range, and FFmpeg's numbers for them.
_MATRICES = {"bt709": 1, "bt2020": 9, "bt2020-10": 9, "3": 1, "6": 9}
_BT601, _LIMITED, _FULL = 5, 1, 2


def load_gstreamer() -> Any:
    try:
        import gi

        gi.require_version("Gst", "1.0")
        from gi.repository import Gst
    except (ImportError, ValueError):
        raise SourceError(
            "csi: and gst: need `apt install python3-gi gir1.2-gstreamer-1.0 "
            "gstreamer1.0-plugins-base`, and a virtual environment made with --system-site-packages"
        ) from None
    Gst.init([])
    return Gst


class GstCamera:
    def __init__(self, pipeline: str) -> None:
        self._gst = load_gstreamer()
        self._description = f"{_OWN_SINK.sub('', pipeline)} ! {_SINK}"
        self._build()  # a misspelt pipeline fails now, not for ever in the background

    def __call__(self, timeout_s: float) -> Generator[Frame, None, None]:
        gst, pipeline = self._gst, self._build()
        sink, bus = pipeline.get_by_name("teascout"), pipeline.get_bus()
        try:
            pipeline.set_state(gst.State.PLAYING)
            heard_s, converter = time.monotonic(), Converter()
            while time.monotonic() - heard_s < timeout_s:
                sample = sink.emit("try-pull-sample", _POLL_NS)
                # This also discards the other messages, which would pile up.
                message = bus.pop_filtered(gst.MessageType.ERROR | gst.MessageType.EOS)
                # A decoder that joins between key frames gives grey or smeared ones at first.
                if sample and not sample.get_buffer().get_flags() & gst.BufferFlags.CORRUPTED:
                    yield captured(Decoded(_frame_of(sample), converter))
                    heard_s = time.monotonic()
                if message and message.type == gst.MessageType.EOS:
                    return
                if message:
                    cause = message.parse_error()[0].message
                    raise CameraFault("lost", f"{message.src.get_name()}: {cause}")
            raise CameraFault("stalled", f"no picture for {timeout_s:g} s")
        finally:
            pipeline.set_state(gst.State.NULL)

    def _build(self) -> Any:
        from gi.repository import GLib

        gst = self._gst
        try:
            return gst.parse_launch_full(self._description, None, gst.ParseFlags.FATAL_ERRORS)
        except GLib.Error as error:
            # Only what names an element or property is kept: a value may be a password.
            cause = re.sub(r' to ".*', "", without_passwords(error.message), flags=re.DOTALL)
            raise SourceError(f"GStreamer cannot build the pipeline: {cause}") from None


def _frame_of(sample: Any) -> av.VideoFrame:
    """A copy, since the pipeline stops if its few buffers are kept."""
    caps, buffer = sample.get_caps().get_structure(0), sample.get_buffer()
    width, height = caps.get_value("width"), caps.get_value("height")
    data = np.frombuffer(buffer.extract_dup(0, buffer.get_size()), np.uint8)
    if caps.get_value("format") == "BGRx":
        pixels = data[: height * width * 4].reshape(height, width, 4)
        return av.VideoFrame.from_numpy_buffer(pixels, "bgra")
    rows, stride = height * 3 // 2, width + -width % 4
    planes = data[: rows * stride].reshape(rows, stride)[:, :width]
    frame = av.VideoFrame.from_numpy_buffer(planes, "nv12")
    # It is a name, or else range:matrix:transfer:primaries. Unstated, it goes by the size.
    named = caps.get_string("colorimetry") or ("bt709" if height > 576 else "bt601")
    levels, matrix = named.split(":")[:2] if ":" in named else ("", named)
    frame.colorspace = _MATRICES.get(matrix, _BT601)
    frame.color_range = _FULL if levels == "1" else _LIMITED
    return frame
