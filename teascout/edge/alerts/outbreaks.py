"""The report's rule on this unit's own records, in a process that may take as long as it needs."""

import multiprocessing
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from teascout.core.errors import TeascoutError
from teascout.core.settings import read_toml
from teascout.edge.alerts.rules import HOUR_S, Outbreak
from teascout.edge.child import start_child
from teascout.edge.config import ReportFiles
from teascout.log.clock import now_s
from teascout.log.database import open_log
from teascout.log.writer import LogWriter
from teascout.report.estate import Estate
from teascout.report.findings import visits_now
from teascout.survey.sections import Outlines, read_sections
from teascout.survey.units import hide_merged

_MIN_REST_S, _MAX_REST_S = 10.0, HOUR_S
_WITHOUT_LEAVES_S = 6 * HOUR_S  # a review can confirm a disease, too
_TIMEOUT_S = 900.0


class Lookout:
    """Looks when leaves have come: often at first, as on a flight, and in the end once an hour."""

    def __init__(self, files: ReportFiles, log: LogWriter) -> None:
        _read(files)  # a slip in them is told while someone is still there
        self.failure: str | None = None  # of the last look
        self._files, self._log = files, log
        self._process: BaseProcess | None = None
        self._opened_s = self._due_s = self._began_s = log.clock.uptime_s()
        self._leaves_seen = self._leaves = -1
        self._hurried = False

    @property
    def busy(self) -> bool:
        return self._hurried or self._process is not None

    def hurry(self) -> None:
        """Look at all that has been logged, though no look is due."""
        self._log.commit()
        self._hurried = True

    def poll(self, leaves: int) -> list[Outbreak] | None:
        """What a look has just found. `leaves` counts those logged so far."""
        now_s, committed, self._leaves = self._log.clock.uptime_s(), self._leaves, leaves
        if self._process:
            return self._answer(now_s)
        has_more = committed != self._leaves_seen or self.failure
        is_due = has_more or now_s - self._began_s >= _WITHOUT_LEAVES_S
        if self._hurried or (is_due and now_s >= self._due_s):
            self._leaves_seen, self._began_s, self._hurried = committed, now_s, False
            self._due_s = now_s + min(max((now_s - self._opened_s) / 4, _MIN_REST_S), _MAX_REST_S)
            self._start()
        return None

    def close(self) -> None:
        if self._process:
            self._process.kill()  # it only reads
            self._process.join()
            self._process = None
            self._answers.close()

    def _start(self) -> None:
        try:
            self._answers, theirs = multiprocessing.Pipe(duplex=False)
            with theirs:
                self._process = start_child(_look, theirs, self._log.data_dir, self._files)
        except OSError as error:
            self.failure = f"no process can be started ({error.strerror})"

    def _answer(self, now_s: float) -> list[Outbreak] | None:
        if self._answers.poll():
            try:
                answer = self._answers.recv()
            except EOFError:
                answer = "the process ended without an answer; is memory short?"
        elif now_s - self._began_s >= _TIMEOUT_S:
            answer = f"it takes over {_TIMEOUT_S / 60:.0f} minutes"
        else:
            return None
        self.close()
        self.failure, found = (answer, None) if isinstance(answer, str) else (None, answer)
        return found


def outbreaks(data_dir: Path, files: ReportFiles) -> list[Outbreak]:
    """One for each cause for which the report would send someone to a section."""
    with open_log(data_dir) as db:
        hide_merged(db)
        visits = visits_now(db, *_read(files), now_s(data_dir))
    return [
        Outbreak(section.name, cause.label, f"visit {section.name}: {cause.text}")
        for section in visits
        for cause in section.causes
    ]


def _look(answers: Connection, data_dir: Path, files: ReportFiles) -> None:
    try:
        answers.send(outbreaks(data_dir, files))
    except (TeascoutError, OSError) as error:
        answers.send(str(error))


def _read(files: ReportFiles) -> tuple[Outlines, Estate]:
    outlines = read_sections(files.sections, files.name_field) if files.sections else {}
    return outlines, read_toml(files.estate, Estate) if files.estate else Estate()
