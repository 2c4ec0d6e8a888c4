"""Reading video files as upright BGR frames."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from teascout.core.errors import ImageError
from teascout.core.machine import cores
from teascout.media.decoded import Converter, Decoded
from teascout.media.images import PHOTO_SUFFIXES
from teascout.media.listing import files_under

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".mov", ".m4v", ".3gp", ".avi", ".mkv", ".webm", ".ts", ".mts", ".m2ts"}
)
MAX_FRAME_PIXELS = 40_000_000  # above 8K

_MAX_THREADS = 4  # each holds a frame
_MISSING_S = 0.5  # whole files end a little before their stated length


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def find_media(folder: Path) -> list[Path]:
    """Photos and videos at any depth, less each Live Photo's clip, which repeats its leaves."""
    files = files_under(folder, PHOTO_SUFFIXES | VIDEO_SUFFIXES)
    clips = [file for file in files if file.suffix.lower() == ".mov"]
    stills = {file.with_suffix("") for file in files if not is_video(file)} if clips else ()
    repeats = {
        clip
        for clip in clips
        if clip.with_suffix("") in stills
        and "com.apple.quicktime.content.identifier" in _metadata(clip)
    }
    return [file for file in files if file not in repeats] if repeats else files


def read_video(path: Path) -> Iterator[tuple[float, np.ndarray]]:
    """As `decode_video`, with every frame converted to BGR."""
    return ((offset_s, pixels.bgr) for offset_s, pixels in decode_video(path))


def decode_video(path: Path) -> Iterator[tuple[float, Decoded]]:
    """Each frame, not yet converted, with its time in seconds from the start.

    A file that is cut off gives the frames that it has, and then raises ImageError.
    """
    with _opened(path) as container:
        stream = _video_stream(container, path)
        converter = Converter(stream.sample_aspect_ratio)
        for frame in _frames(container, stream, path):
            yield frame.time or 0.0, Decoded(frame, converter)


def recorded_s(path: Path) -> float | None:
    """When the recording was made, in seconds since 1970 UTC, if the file says."""
    with suppress(KeyError, ValueError):
        made = datetime.fromisoformat(_metadata(path)["creation_time"].replace("Z", "+00:00"))
        return made.timestamp() if made.year > 1970 else None
    return None


def _metadata(path: Path) -> dict[str, str]:
    with suppress(ImageError), _opened(path) as container:
        return dict(container.metadata)
    return {}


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
