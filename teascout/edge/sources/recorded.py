"""Sources that end: a video, and a folder or photo."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from teascout.core.video import read_video
from teascout.edge.files import media_files
from teascout.edge.sources.base import FileSource, Frame, FrameSource


class VideoFile(FrameSource):
    """Every frame, as fast as it is read. Times run by the video's clock from the first open()."""

    live = False

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self.path = path
        self._frames: Iterator[tuple[float, np.ndarray]] | None = None
        self._began_s = 0.0

    def open(self) -> None:
        if self._frames is None:
            self._frames, self._began_s = read_video(self.path), time.monotonic()
        self._update(state="ok")

    def read(self, timeout_s: float) -> Frame | None:
        """Raises ImageError where the file is damaged."""
        if self._frames is None or self._health.state != "ok":
            return None
        if (found := next(self._frames, None)) is None:
            self._update(state="ended")
            return None
        (at_s, image), number = found, self._health.frames
        self._update(frames=number + 1)
        return Frame(image, number, self._began_s + at_s)

    def close(self) -> None:
        self._update(state="closed")


class Folder(FileSource):
    """All the files in one batch."""

    live = False

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self._files = media_files([path])

    def open(self) -> None:
        self._update(state="ok" if self._files else "ended")

    def read(self, timeout_s: float) -> list[Path] | None:
        if self._health.state != "ok":
            return None
        files, self._files = self._files, []
        self._update(state="ended", frames=len(files))
        return files

    def close(self) -> None:
        self._update(state="closed")
