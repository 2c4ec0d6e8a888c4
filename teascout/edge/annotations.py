"""Marked copies of scanned pictures."""

import os
from collections.abc import Sequence
from pathlib import Path

from teascout.core.drawing import annotated
from teascout.core.errors import TeascoutError
from teascout.core.images import encode_jpeg
from teascout.core.video import is_video
from teascout.edge.files import Judged


class Annotator:
    """Mirrors the inputs' folders and keeps their suffixes, so that no two copies share a name."""

    def __init__(self, folder: Path, files: Sequence[Path]) -> None:
        self._folder = folder
        parents, real = [parent.resolve() for parent in {f.parent for f in files}], folder.resolve()
        self._root = Path(os.path.commonpath(parents))
        linked = [file.resolve() for file in files if file.is_symlink()]
        if any(place.is_relative_to(real) for place in (*parents, *linked)):
            raise TeascoutError(
                f"{folder} holds photos being scanned; annotate into another folder"
            )

    def write(self, judged: Judged) -> None:
        source = judged.path
        name = source.name
        if is_video(source):
            name += f".{judged.result.frame:06}.jpg"
        elif source.suffix.lower() not in (".jpg", ".jpeg"):
            name += ".jpg"
        folder = self._folder / source.parent.resolve().relative_to(self._root)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            (folder / name).write_bytes(encode_jpeg(annotated(judged.image_bgr, judged.result)))
        except OSError as error:
            error.filename = str(folder / name)  # a full disk names no file
            raise
