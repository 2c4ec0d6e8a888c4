"""Where teascout keeps derived files, and how it writes a file all at once or not at all."""

import os
import uuid
from pathlib import Path

import platformdirs


def cache_dir(kind: str) -> Path:
    """The folder for rebuildable files of one kind; `TEASCOUT_CACHE` moves all of them."""
    return Path(os.environ.get("TEASCOUT_CACHE") or platformdirs.user_cache_dir("teascout")) / kind


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path`, so that a kill or power cut leaves the old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
        if os.name == "posix":  # so that two such writes reach the disk in order
            folder = os.open(path.parent, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
    finally:
        partial.unlink(missing_ok=True)
