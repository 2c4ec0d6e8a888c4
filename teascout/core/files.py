"""Where teascout keeps derived files, and how it writes a file all at once or not at all."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs

from teascout.core.errors import TeascoutError

SERVICE_CACHE = Path("/var/cache/teascout")

_SCRATCH = ".teascout-scratch-"
_CLAIMED_WITHIN_S = 1.0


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
    try:
        with scratch_folder(path.parent) as scratch:
            yield (partial := scratch / "part")
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        if os.name == "posix":  # so that two such writes reach the disk in order
            folder = os.open(path.parent, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
    except OSError as error:
        if error.filename is None or _SCRATCH in str(error.filename):
            error.filename = str(path)  # the file that was asked for
        raise


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder for the block. One that a kill left goes when a later process needs one."""
    _sweep(parent.absolute(), os.getpid())
    with (
        TemporaryDirectory(prefix=_SCRATCH, dir=parent, ignore_cleanup_errors=True) as folder,
        _claimed(Path(folder)),
    ):
        yield Path(folder)


@lru_cache
def _sweep(parent: Path, _process: int) -> None:
    """Once, since the folder may be large and be written to often."""
    for folder in parent.glob(f"{_SCRATCH}*"):
        with _claimed(folder) as is_abandoned, suppress(OSError):
            # A new and empty one may be about to be claimed.
            if is_abandoned and (any(folder.iterdir()) or _age_s(folder) > _CLAIMED_WITHIN_S):
                shutil.rmtree(folder)


@contextmanager
def _claimed(folder: Path) -> Iterator[bool]:
    """Whether this process got it. The claim ends with the process, however that ends."""
    with ExitStack() as stack:
        try:
            import fcntl

            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (ImportError, OSError):
            is_ours = False
        else:
            is_ours = True
        yield is_ours


def _age_s(path: Path) -> float:
    return abs(time.time() - path.stat().st_mtime)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)
