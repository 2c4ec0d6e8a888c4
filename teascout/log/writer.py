"""Writing the log: callers queue records, and one thread commits them in batches."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from teascout.bundle.files import Bundle
from teascout.core.errors import LogError
from teascout.core.progress import logger
from teascout.log.clock import Clock
from teascout.log.crops import FrameRation
from teascout.log.database import check_writable, refusal
from teascout.log.identity import default_name, device_id, stored_name
from teascout.log.models import LoggedModel
from teascout.log.rows import Batch, Entry, Record, event_record, frame_record, section_record
from teascout.log.schema import ANY_REAL_FRAME, BY_PHONE, LOG_FILE, LOSSES, SIMULATED, Fields
from teascout.log.store import Store

__all__ = ["Entry", "LogWriter"]

COMMIT_EVERY_S = 0.5
MAX_WAITING = 1_000  # records; past it, a caller waits for the disk
MAX_HELD = 20_000  # frames and leaves kept in memory while the disk refuses them

_HIDDEN = (
    "this log has real records, so its lists, exports and reports leave the drawn leaves out; "
    "to see them, use another data directory"
)


class LogWriter:
    """The one writer of a data directory, or a `guest` beside it. Any thread may call it.

    If the disk refuses a batch, the next call raises LogError. A `patient` writer, for cameras,
    whose frames cannot be read again, holds the records and keeps trying instead.
    """

    def __init__(
        self,
        data_dir: Path,
        device: str | None = None,
        clock: Clock | None = None,
        patient: bool = False,
        name: str | None = None,
        guest: bool = False,
    ) -> None:
        self.data_dir = data_dir
        self.device = device or device_id()
        self.clock = clock or Clock()
        self.problem: str | None = None  # why the last batch was refused
        self.lost = 0  # rows of frames that memory could not hold meanwhile
        self.last_loss: tuple[float, str] | None = None  # the uptime and message of one of LOSSES
        self._patient = patient
        self._store = Store(data_dir, self.device, self.clock, self.event, guest)
        self.crops = self._store.crops
        self._ration = FrameRation()
        self._changed = threading.Condition()  # guards the two that follow
        self._waiting = Batch()
        self._closing = False
        self._writing = threading.Lock()
        self._last_model: tuple[Bundle, Fields] | None = None
        self._lost_reported = 0
        try:
            self._store.open()
            with self.reading() as db:
                self._hides_simulated = bool(db.execute(ANY_REAL_FRAME).fetchone())
                self.earlier_name = stored_name(db)
        except BaseException as error:
            self._store.close()
            if isinstance(error, OSError | sqlite3.Error):
                raise LogError(refusal(data_dir, error)) from error
            raise
        self.name = name or self.earlier_name or default_name(self.device)
        if name and name != self.earlier_name:
            facts = {"unit": name, "was": self.earlier_name}
            self.event("name", f"named {name}", quiet=True, facts=facts)
            self.record(state={"name": name})
        self._thread = threading.Thread(target=self._commit_until_closed, name="log", daemon=True)
        self._thread.start()

    def __enter__(self) -> "LogWriter":
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()
        self._store.close()
        if self.problem:
            unsaved = len(self._waiting.records) + self.lost
            raise LogError(f"{self.problem}; {unsaved} records are unsaved")

    def record(self, *entries: Entry | Record, state: Mapping[str, str] | None = None) -> None:
        """Queue entries, and values for `recall`; all of them are committed, or none."""
        batch = Batch(state=dict(state or {}))
        for entry in entries:
            if isinstance(entry, Record):
                batch.records.append(entry)
            else:
                self._add(batch, entry)
        with self._changed:
            self._changed.wait_for(lambda: self.problem or len(self._waiting.records) < MAX_WAITING)
            if self.problem and not self._patient:
                raise LogError(self.problem)
            self._waiting.extend(batch)

    def event(
        self,
        kind: str,
        message: str,
        camera: str = "",
        quiet: bool = False,
        facts: Fields | None = None,
    ) -> None:
        """Log something that happened to the device, and say it on stderr."""
        if not quiet:
            logger.warning(f"{camera}: {message}" if camera else message)
        now_s = self.clock.uptime_s()
        if kind in LOSSES:
            self.last_loss = now_s, message
        with self._changed:
            self._waiting.records.append(event_record(kind, message, camera, now_s, facts))

    def commit(self) -> None:
        """Return once all that was queued is on the disk, or `problem` says why it is not."""
        with self._writing:
            if news := self.clock.poll():
                self.event("clock", news)
            self._flush()

    def recall(self, name: str) -> str | None:
        """The last committed value of one name in `record`'s state."""
        with self.reading() as db:
            row = db.execute("SELECT value FROM state WHERE name = ?", [name]).fetchone()
        return row and row[0]

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """What has been committed."""
        try:
            check_writable(self.data_dir)
            with closing(sqlite3.connect(self.data_dir / LOG_FILE)) as db:
                yield db
        except (OSError, sqlite3.Error) as error:
            raise LogError(refusal(self.data_dir, error)) from error

    def _add(self, batch: Batch, entry: Entry) -> None:
        is_drawn = entry.result.source.startswith(SIMULATED) and not entry.fingerprint
        if is_drawn and self._hides_simulated:
            self._hides_simulated = False  # once is enough
            self.event("simulated", _HIDDEN)
        model, now_s = self._model_row(entry.model), self.clock.uptime_s()
        whole = self.crops.has_room and (not entry.tracks or self._ration.allows(now_s))
        batch.models[model["id"]] = model
        batch.records.append(frame_record(entry, model["id"], now_s, whole))
        if entry.section and entry.content:
            batch.records.append(section_record(entry.content, entry.section))

    def _model_row(self, bundle: Bundle) -> Fields:
        last = self._last_model  # a bundle's id is a hash, too slow to take for each frame
        if last is None or last[0] is not bundle:
            last = self._last_model = bundle, LoggedModel.of(bundle).row()
        return last[1]

    def _commit_until_closed(self) -> None:
        closed = False
        while not closed:
            with self._changed:
                closed = self._changed.wait_for(lambda: self._closing, COMMIT_EVERY_S)
            self.commit()
        self.commit()  # the last batch may have left an event behind, or freed space

    def _flush(self) -> None:
        with self._changed:
            batch, self._waiting = self._waiting, Batch()
        problem = None
        try:
            self._store.write(batch)
        except Exception as error:  # whatever it is, callers must hear of it, not wait for ever
            problem = refusal(self.data_dir, error)
        if problem and not self.problem and self._patient:
            self.event("disk", f"{problem}; holding records in memory")
        if self.problem and not problem:
            lost, self._lost_reported = self.lost - self._lost_reported, self.lost
            self.event("disk", f"the log can be written again; {lost} frames were lost")
        with self._changed:
            if problem:
                batch.extend(self._waiting)
                batch.records, self._waiting = self._held(batch.records), batch
            self.problem = problem
            self._changed.notify_all()

    def _held(self, records: list[Record]) -> list[Record]:
        """The oldest records that fit in memory, without their pictures."""
        size = 0
        for index, record in enumerate(records):
            record.crops_jpeg, record.frame_jpeg = (), None
            size += 1 + len(record.leaves)
            if size > MAX_HELD:
                self.lost += sum(record.table == "frames" for record in records[index:])
                return records[:index]
        return records


def set_time(data_dir: Path, time_s: float) -> Clock:
    """Offer a phone's time where no daemon runs to take it; return the clock as it then is."""
    with LogWriter(data_dir, guest=True) as log:
        log.clock.offer(time_s, BY_PHONE)
    return log.clock
