"""Reading video files as upright BGR frames."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from teascout.core.errors import ImageError
from teascout.core.machine import cores
from teascout.media.decoded import Converter, Decoded

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".mov", ".qt", ".m4v", ".3gp", ".3g2", ".avi", ".divx", ".mkv", ".webm", ".ogv"}
    | {".ts", ".mts", ".m2ts", ".m2t", ".mpg", ".mpeg", ".m2v", ".vob", ".mod", ".tod", ".dv"}
    | {".wmv", ".asf", ".flv", ".f4v", ".mxf", ".y4m", ".dav"}
    | {".h264", ".264", ".avc", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"}  # bare streams
)
MAX_FRAME_PIXELS = 40_000_000  # above 8K

_BARE_FPS = 25  # FFmpeg's guess too, where a stream states no rate
_ODD_MATRICES = {8, *range(10, 18)}  # YCgCo, ICtCp and others that FFmpeg cannot turn into RGB
_MAX_THREADS = 4  # each holds a frame
_MISSING_S = 0.5  # whole files end a little before their stated length


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def decode_video(path: Path) -> Iterator[tuple[float, Decoded]]:
    """Each frame, not yet converted, with its time in seconds from the start.

    A file that is cut off gives the frames that it has, and then raises ImageError.
    """
    with _opened(path) as container:
        stream = _video_stream(container, path)
        converter = Converter(stream.sample_aspect_ratio)
        period_s, first_s, at_s = 1 / float(stream.guessed_rate or _BARE_FPS), None, -1.0
        for frame in _frames(container, stream, path):
            # A bare stream has no times, and a broadcast's begin anywhere and may begin again.
            if first_s is None or frame.time is None or frame.time - first_s <= at_s:
                at_s = 0.0 if first_s is None else at_s + period_s
                first_s = (frame.time or 0.0) - at_s
            else:
                at_s = frame.time - first_s
            yield at_s, Decoded(frame, converter)


def tags_of(path: Path) -> dict[str, str]:
    """The file's metadata and its video stream's, by names in lower case; none if it is damaged."""
    with suppress(ImageError), _opened(path) as container:
        tags = _video_stream(container, path).metadata | container.metadata
        return {name.lower(): value for name, value in tags.items()}
    return {}


def inner_subtitles(path: Path) -> list[tuple[float, str]]:
    """The texts of the file's first subtitle track, each with the second at which it starts."""
    from av.stream import Discard

    cues = []
    with suppress(ImageError), _opened(path) as container:
        for track in container.streams.subtitles[:1]:
            for stream in container.streams:
                stream.discard = Discard.default if stream is track else Discard.all
            for packet in container.demux(track):
                # An MP4's text follows two bytes of length, and an empty one ends a cue.
                text = bytes(packet)[2 * ("mp4" in container.format.name) :].decode("latin-1")
                if text and packet.pts is not None and packet.time_base:
                    cues.append((float(packet.pts * packet.time_base), text))
    return cues


@contextmanager
def _opened(path: Path) -> Iterator["InputContainer"]:
    import av

    # A playlist under a video's name would otherwise make FFmpeg open whatever it lists.
    options = {"protocol_whitelist": "none", "max_pixels": str(MAX_FRAME_PIXELS)}
    # Titles need not be UTF-8. From version 19, PyAV allows for that unasked.
    lenient: dict[str, Any] = {}
    if int(av.__version__.split(".")[0]) < 19:
        lenient["metadata_errors"] = "replace"
    try:
        if not stat.S_ISREG(path.stat().st_mode):  # to open a pipe would wait for ever
            raise ImageError(f"{path}: cannot be read as video (not a file)")
        with (
            path.open("rb") as file,
            av.open(file, mode="r", options=options, **lenient) as container,
        ):
            yield container
    except (av.FFmpegError, OSError) as error:
        raise ImageError(f"{path}: cannot be read as video ({error.strerror})") from error


def _video_stream(container: "InputContainer", path: Path) -> "VideoStream":
    if not container.streams.video:
        raise ImageError(f"{path}: holds no video")
    stream = container.streams.video[0]
    if (codec := stream.codec_context) is None:
        raise ImageError(f"{path}: its codec is unknown; convert it to H.264")
    if codec.width * codec.height > MAX_FRAME_PIXELS:
        raise ImageError(f"{path}: frames are over the limit of {MAX_FRAME_PIXELS // 10**6} MP")
    if codec.colorspace in _ODD_MATRICES:
        raise ImageError(f"{path}: its colours are coded in a rare way; convert it to BT.709")
    codec.options["max_pixels"] = str(MAX_FRAME_PIXELS)
    # The next frames are decoded while this one is judged.
    codec.thread_type, codec.thread_count = "AUTO", min(cores(), _MAX_THREADS)
    return stream


def _frames(
    container: "InputContainer", stream: "VideoStream", path: Path
) -> Iterator["VideoFrame"]:
    frames, reached_s, slack_s, damaged = 0, 0.0, _MISSING_S, False
    for packet in container.demux(stream, *container.streams.audio):
        if packet.pts is not None and packet.time_base:
            lasts_s = float((packet.duration or 0) * packet.time_base)
            reached_s = max(reached_s, float(packet.pts * packet.time_base) + lasts_s)
            slack_s = max(slack_s, 1.5 * lasts_s)
        damaged |= packet.is_corrupt
        if packet.stream is stream and not packet.is_corrupt:
            for frame in stream.decode(packet):
                frames += 1
                yield frame
    if damaged or not frames or reached_s + slack_s < _stated_s(container, stream):
        raise ImageError(f"{path}: cut off or damaged, with {frames} frames read; copy it again")


def _stated_s(container: "InputContainer", stream: "VideoStream") -> float:
    """The length in the header, or 0. Matroska states only that of the longest stream."""
    # FFmpeg shortens an AVI's duration to what is left of the file, but not its count of frames.
    ticks = stream.frames if container.format.name == "avi" else stream.duration
    if ticks and stream.time_base:
        return float(ticks * stream.time_base)
    return (container.duration or 0) / 1e6
