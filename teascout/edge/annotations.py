"""Marked copies of scanned pictures."""

import os
from collections.abc import Sequence
from pathlib import Path

from teascout.core.drawing import annotated
from teascout.core.errors import TeascoutError
from teascout.core.images import encode_jpeg
from teascout.core.video import VIDEO_SUFFIXES
from teascout.edge.files import Judged


class Annotator:
    """Mirrors the inputs' folders and keeps their suffixes, so that no two copies share a name."""

    def __init__(self, folder: Path, files: Sequence[Path]) -> None:
        self._folder = folder
        self._root = Path(os.path.commonpath([file.parent.resolve() for file in files]))
        if any(file.resolve().is_relative_to(folder.resolve()) for file in files):
            raise TeascoutError(
                f"{folder} holds photos being scanned; annotate into another folder"
            )

    def write(self, judged: Judged) -> None:
        source = judged.path
        name = source.name
        if source.suffix.lower() in VIDEO_SUFFIXES:
            name += f".{judged.result.frame:06}.jpg"
        elif source.suffix.lower() not in (".jpg", ".jpeg"):
            name += ".jpg"
        folder = self._folder / source.parent.resolve().relative_to(self._root)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encode_jpeg(annotated(judged.image_bgr, judged.result)))
