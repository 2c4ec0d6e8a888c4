"""Saving a file too large for memory all at once, or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from teascout.core.errors import TeascoutError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write; when the block ends well, that file takes the place of `path`."""
    if path.exists() and not path.is_file():
        raise TeascoutError(f"{path} is not a file; give a file's name")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def saving_text(path: Path) -> Iterator[TextIO]:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as out:
        yield out
