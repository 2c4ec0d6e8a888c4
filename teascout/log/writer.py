"""Writing the log: callers queue records, and one thread commits them in batches."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from teascout.bundle.files import Bundle
from teascout.core.errors import LogError
from teascout.core.progress import logger
from teascout.log.clock import Clock
from teascout.log.crops import FrameRation
from teascout.log.database import check_writable, means_damage, read_only, refusal, suspected
from teascout.log.identity import default_name, device_id, stored_name
from teascout.log.lock import is_being_written
from teascout.log.models import LoggedModel
from teascout.log.recovery import needs_mending
from teascout.log.rows import Batch, Entry, Record, event_record, frame_record, section_record
from teascout.log.schema import ANY_REAL_FRAME, BY_PHONE, LOG_FILE, LOSSES, SIMULATED, Fields
from teascout.log.store import Store

__all__ = ["Entry", "LogWriter"]

COMMIT_EVERY_S = 0.5
MAX_WAITING = 1_000  # records; past it, a caller waits for the disk
MAX_HELD = 20_000  # frames and leaves kept in memory while the disk refuses them
_UNKEPT_EVERY_S = 3600.0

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
        self._unkept_due_s = 0.0  # uptime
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
        if name or self.earlier_name:
            self._store.own.state["name"] = self.name
        if name and name != self.earlier_name:
            facts = {"unit": name, "was": self.earlier_name}
            self.event("name", f"named {name}", quiet=True, facts=facts)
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
            if self._store.needs_check():
                with self._writing:
                    self._store.check()
            check_writable(self.data_dir)
            with closing(read_only(self.data_dir / LOG_FILE)) as db:
                yield db
        except (OSError, sqlite3.Error) as error:
            if means_damage(error):
                raise suspected(self.data_dir, error) from error
            raise LogError(refusal(self.data_dir, error)) from error

    def _add(self, batch: Batch, entry: Entry) -> None:
        is_drawn = entry.result.source.startswith(SIMULATED) and not entry.fingerprint
        if is_drawn and self._hides_simulated:
            self._hides_simulated = False  # once is enough
            self.event("simulated", _HIDDEN)
        model, now_s = self._model_row(entry.model), self.clock.uptime_s()
        whole = not entry.tracks or self._ration.allows(now_s)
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
        batch, problem = Batch(), None
        try:
            self._store.check()  # first, so that word of a loss is in the batch that follows it
            with self._changed:
                batch, self._waiting = self._waiting, batch
            self._store.write(batch)
        except Exception as error:  # whatever it is, callers must hear of it, not wait for ever
            problem = refusal(self.data_dir, error)
        if problem and not self.problem and self._patient:
            self.event("disk", f"{problem}; holding records in memory")
        if self.problem and not problem:
            lost, self._lost_reported = self.lost - self._lost_reported, self.lost
            kind = "loss" if lost else "disk"
            self.event(kind, f"the log can be written again; {lost} frames were lost")
        if not problem:
            self._tell_of_unkept()
        with self._changed:
            if problem:
                batch.extend(self._waiting)
                batch.records, self._waiting = self._held(batch.records), batch
            self.problem = problem
            self._changed.notify_all()

    def _tell_of_unkept(self) -> None:
        """Seldom, since a full disk refuses pictures in every batch."""
        now_s = self.clock.uptime_s()
        if self.crops.unkept and (self._closing or now_s >= self._unkept_due_s):
            unkept, self.crops.unkept = self.crops.unkept, 0
            self._unkept_due_s = now_s + _UNKEPT_EVERY_S
            message = f"{unkept} pictures could not be saved; their records are kept"
            self.event("loss", message, facts={"pictures": unkept})

    def _held(self, records: list[Record]) -> list[Record]:
        """The oldest frames that fit in memory, without their pictures, and as many others."""
        held, sizes = [], {True: 0, False: 0}
        for record in records:
            is_frame = record.table == "frames"
            sizes[is_frame] += 1 + len(record.leaves)
            if sizes[is_frame] <= MAX_HELD:
                held.append(record)
                self.crops.unkept += len(record.crops_jpeg) + bool(record.frame_jpeg)
                record.crops_jpeg, record.frame_jpeg = (), None
            else:
                self.lost += is_frame
        return held


def set_time(data_dir: Path, time_s: float) -> Clock:
    """Offer a phone's time where no daemon runs to take it; return the clock as it then is."""
    with LogWriter(data_dir, guest=True) as log:
        log.clock.offer(time_s, BY_PHONE)
    return log.clock


def mend_if_free(data_dir: Path) -> None:
    """Salvage a log and log its losses, as the next `run` would, unless one is at work there."""
    with suppress(LogError, OSError, sqlite3.Error):  # whoever goes on to use it will say why not
        if is_being_written(data_dir) is False and needs_mending(data_dir):
            LogWriter(data_dir).__exit__()
