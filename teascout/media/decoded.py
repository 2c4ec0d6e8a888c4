"""FFmpeg's frames as a player shows them: upright, with square pixels, in ordinary colours."""

import re
import threading
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, SupportsFloat

import cv2
import numpy as np

from teascout.media.colours import WIDE_PRIMARIES, to_srgb

if TYPE_CHECKING:
    from av import VideoFrame
    from av.filter import Graph

_HDR_TRANSFERS = (16, 18)  # PQ and HLG, which phones record by default; ITU-T H.273 numbers them
_LUMA_FIRST = re.compile(r"yuv[aj]?4\d\dp(\d+le)?|nv12|nv21|gray")  # in a plane of its own
_MAX_STRETCH = 4  # a pixel that is said to be wider or taller than this is a slip in the header


class Converter:
    """One for each stream, since FFmpeg's tables are slow to build. Threads may share it."""

    def __init__(self, pixel_aspect: SupportsFloat | None = None) -> None:
        from av.video.reformatter import VideoReformatter

        aspect = float(pixel_aspect or 1)
        self.aspect = aspect if 1 / _MAX_STRETCH <= aspect <= _MAX_STRETCH else 1.0
        self._reformatter = VideoReformatter()
        self._tone_mapper = lru_cache(maxsize=1)(_tone_mapper)
        self._in_use = threading.Lock()

    def bgr(self, frame: "VideoFrame") -> np.ndarray:
        with self._in_use:
            if frame.color_trc not in _HDR_TRANSFERS:
                bgr = self._reformatter.reformat(frame, format="bgr24", threads=1).to_ndarray()
                return to_srgb(bgr, WIDE_PRIMARIES.get(frame.color_primaries))
            coding = frame.format.name, frame.colorspace, frame.color_range
            graph = self._tone_mapper(frame.width, frame.height, *coding)
            graph.vpush(frame)
            return graph.vpull().to_ndarray()


class Decoded:
    """A frame's `LazyPixels`."""

    def __init__(self, frame: "VideoFrame", converter: Converter) -> None:
        self._frame, self._converter = frame, converter
        self._turns = round(frame.rotation / 90) % 4
        # Stretched and never squeezed, so that no detail is lost.
        wider, taller = max(1, converter.aspect), max(1, 1 / converter.aspect)
        self._stretched = round(frame.width * wider), round(frame.height * taller)
        self.size = self._stretched[::-1] if self._turns % 2 else self._stretched

    @cached_property
    def bgr(self) -> np.ndarray:
        return np.ascontiguousarray(self._as_shown(self._converter.bgr(self._frame)))

    @cached_property
    def grey(self) -> np.ndarray:
        frame = self._frame
        if not _LUMA_FIRST.fullmatch(frame.format.name):
            return cv2.cvtColor(self.bgr, cv2.COLOR_BGR2GRAY)
        bits = frame.format.components[0].bits
        rows = np.frombuffer(frame.planes[0], np.uint8 if bits == 8 else np.uint16)
        plane = rows.reshape(frame.height, -1)[:, : frame.width]
        if bits > 8:
            plane = cv2.convertScaleAbs(plane, alpha=2.0 ** (8 - bits))
        return self._as_shown(plane)

    @property
    def digest(self) -> int:
        rows = np.frombuffer(self._frame.planes[0], np.uint8).reshape(self._frame.height, -1)
        return hash(rows[::8, : self._frame.width].tobytes())

    def _as_shown(self, stored: np.ndarray) -> np.ndarray:
        if self._frame.interlaced_frame:  # its two fields are of two moments, which would comb
            stored = stored[::2]
        if stored.shape[1::-1] != self._stretched:
            stored = cv2.resize(stored, self._stretched, interpolation=cv2.INTER_CUBIC)
        # OpenCV counts quarter turns clockwise from 0; FFmpeg counts them the other way.
        return cv2.rotate(stored, 3 - self._turns) if self._turns else stored


def _tone_mapper(width: int, height: int, pixels: str, matrix: int, levels: int) -> "Graph":
    """From HDR, which looks washed out if read as it is, to ordinary BGR."""
    from av.filter import Graph

    graph = Graph()
    source = f"video_size={width}x{height}:pix_fmt={pixels}:colorspace={matrix}:range={levels}"
    graph.link_nodes(
        graph.add("buffer", f"{source}:time_base=1"),
        graph.add("format", "gbrp16le"),  # straight from YUV, greens come out dull
        graph.add("scale", "out_transfer=bt709:out_primaries=bt709"),
        graph.add("format", "bgr24"),
        graph.add("buffersink"),
    ).configure()
    return graph
