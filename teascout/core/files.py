"""Where teascout keeps derived files, and how it writes a file all at once or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from teascout.core.errors import TeascoutError

SERVICE_CACHE = Path("/var/cache/teascout")


def cache_dir(kind: str) -> Path:
    """The folder for rebuildable files of one kind; `TEASCOUT_CACHE` moves all of them."""
    if chosen := os.environ.get("TEASCOUT_CACHE"):
        return Path(chosen) / kind
    # What the service's user builds by hand must be there when the service starts.
    if SERVICE_CACHE.exists() and SERVICE_CACHE.stat().st_uid == os.geteuid():
        return SERVICE_CACHE / kind
    return Path(platformdirs.user_cache_dir("teascout")) / kind


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write. If the block ends well, that file takes the place of `path`.

    A kill or a power cut leaves the old content or the new.
    """
    if path.exists() and not path.is_file():
        raise TeascoutError(f"{path} is not a file; give a file's name")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
        if os.name == "posix":  # so that two such writes reach the disk in order
            folder = os.open(path.parent, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
    except OSError as error:
        if error.filename in (None, partial, str(partial)):  # name the file that was asked for
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):  # it may be absent, or on a disk that takes no change at all
            partial.unlink()


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)
