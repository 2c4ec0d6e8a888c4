"""The web page, beside the daemon.

It is a process of its own, at a low priority, so that no report, upload or viewer can slow the
camera loop or take it down. The cameras matter more: a page that fails is tried again, quietly.
"""

import sys
import time
from multiprocessing.process import BaseProcess

from teascout.core.errors import TeascoutError
from teascout.core.progress import logger
from teascout.edge.child import start_child
from teascout.edge.config import Config

RETRY_S = 30.0  # a hotspot's address may come up after the daemon


class PageProcess:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._process: BaseProcess | None = None
        self._due_s = 0.0
        self._failures = 0

    def poll(self) -> str | None:
        """Start the page if it is wanted and not running; if there is news, return it in words."""
        if self._config.web is None or (self._process and self._process.is_alive()):
            return None
        if self._process:
            self._process, self._due_s = None, time.monotonic() + RETRY_S
            self._failures += 1
            news = f"the web page stopped; starting it again every {RETRY_S:.0f} s"
            return news if self._failures == 1 else None
        if time.monotonic() >= self._due_s:
            self._process = start_child(_serve, self._config, self._failures > 0)
        return None

    def stop(self) -> None:
        if self._process:
            self._process.kill()  # it holds nothing that is not on the disk
            self._process.join()


def _serve(config: Config, again: bool) -> None:
    from teascout.edge.web.server import serve

    try:
        # A service's messages go to the journal, which is no place for the token.
        serve(config, show_code=sys.stderr.isatty())
    except (TeascoutError, OSError) as error:
        if not again:
            logger.warning(f"no web page: {error}")
