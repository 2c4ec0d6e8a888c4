"""What the handlers of one server share."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from flask import abort, current_app

from teascout.core.settings import read_toml
from teascout.edge.config import Config, Web
from teascout.edge.web.jobs import Jobs
from teascout.edge.web.live import Viewfinder
from teascout.edge.web.upload import Examiner
from teascout.log.identity import device_id
from teascout.report.estate import Estate
from teascout.survey.desk import Desk
from teascout.survey.sections import read_sections

_QUEUE_S = 30.0


class Site:
    def __init__(self, config: Config) -> None:
        web = config.web or Web.model_construct()
        self.config, self.data_dir = config, config.data_dir.resolve()
        self.outlines = read_sections(web.sections, web.name_field) if web.sections else {}
        self.estate = read_toml(web.estate, Estate) if web.estate else Estate()
        self.viewfinder = Viewfinder(self.data_dir)
        self.examiner = Examiner(config)
        self.jobs = Jobs(self.data_dir)
        self.desk = Desk(self.data_dir)
        # A phone meets many devices at one address, and tells their notes apart by this.
        self.id = hashlib.sha256(repr((device_id(), self.data_dir)).encode()).hexdigest()[:12]
        self._workshop = threading.Lock()

    @contextmanager
    def workshop(self) -> Iterator[Path]:
        """An empty folder for a large job. One runs at a time, so that memory stays bounded."""
        if not self._workshop.acquire(timeout=_QUEUE_S):
            abort(503, "the device is busy with a download or a photo; try again in a minute")
        try:
            # Windows cannot delete a file that is still being sent.
            with TemporaryDirectory(prefix="teascout-", ignore_cleanup_errors=True) as folder:
                yield Path(folder)
        finally:
            self._workshop.release()


def site() -> Site:
    """That of the request in hand."""
    return current_app.extensions["teascout"]
