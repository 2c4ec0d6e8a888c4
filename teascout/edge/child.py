"""Work in a process of its own, at a low priority, so that it cannot slow or end the cameras."""

import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess
from pathlib import Path

from teascout.core.progress import log_to_stderr

_NICENESS = 10


def start_child(work: Callable[..., None], *arguments: object) -> BaseProcess:
    process = multiprocessing.get_context("spawn").Process(
        target=_live, args=[work, *arguments], daemon=True
    )
    with _ctrl_c_held():
        process.start()
    return process


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """A child inherits this, and so prints no traceback for a Ctrl-C while it starts."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # whose own start would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _live(work: Callable[..., None], *arguments: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the daemon, which ends this
    log_to_stderr()
    threading.Thread(target=_end_with_daemon, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    with suppress(OSError):  # if memory runs out, Linux is to end the child and not the daemon
        Path("/proc/self/oom_score_adj").write_text("1000")
    work(*arguments)


def _end_with_daemon() -> None:
    """Even one that is killed, or the next daemon would find the page's port taken."""
    if daemon := multiprocessing.parent_process():
        multiprocessing.connection.wait([daemon.sentinel])
        os._exit(0)
