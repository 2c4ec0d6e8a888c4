"""Reading video files as upright BGR frames."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np

from teascout.core.errors import ImageError

VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".ts", ".mts"})


def read_video(path: Path) -> Iterator[tuple[float, np.ndarray]]:
    """Each frame, with its time in seconds from the start."""
    import av

    try:
        with path.open("rb") as file, av.open(file, mode="r") as container:
            if not container.streams.video:
                raise ImageError(f"{path}: holds no video")
            for frame in container.decode(video=0):
                upright = np.rot90(frame.to_ndarray(format="bgr24"), round(frame.rotation / 90))
                yield frame.time or 0.0, np.ascontiguousarray(upright)
    except (av.FFmpegError, OSError) as error:
        raise ImageError(f"{path}: cannot be read as video ({error.strerror})") from error


def recorded_s(path: Path) -> float | None:
    """When the recording was made, in seconds since 1970 UTC, if the file says."""
    import av

    with (
        suppress(av.FFmpegError, OSError, KeyError, ValueError),
        path.open("rb") as file,
        av.open(file, mode="r") as container,
    ):
        made = datetime.fromisoformat(container.metadata["creation_time"].replace("Z", "+00:00"))
        return made.timestamp() if made.year > 1970 else None
    return None
