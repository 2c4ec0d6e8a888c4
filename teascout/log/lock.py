"""The lock of a data directory's one writer."""

import os
from pathlib import Path

from filelock import FileLock, Timeout

from teascout.core.errors import LogError

LOCK_FILE = "writer.lock"

_OUTLASTS_PROBE_S = 0.5


class Taken(LogError):
    """Another writer has the data directory."""


def take_lock(data_dir: Path, wait_s: float = _OUTLASTS_PROBE_S) -> FileLock:
    data_dir.mkdir(parents=True, exist_ok=True)
    lock = FileLock(data_dir / LOCK_FILE, timeout=wait_s, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise Taken(
            f"another teascout is writing to {data_dir}; stop it, or use another data directory"
        ) from None
    return lock


def is_being_written(data_dir: Path) -> bool | None:
    """Whether a `run` or `scan` has the directory; None where this user cannot tell."""
    if not os.access(data_dir, os.W_OK):
        return None
    if not (data_dir / LOCK_FILE).exists():
        return False
    try:
        take_lock(data_dir, 0).release()
    except Taken:
        return True
    except OSError:
        return None
    return False
