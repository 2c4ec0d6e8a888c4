"""The writer's hold on a log: its lock and connection, and the commit of a batch."""

import sqlite3
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from teascout.log.clock import Clock
from teascout.log.crops import CropStore
from teascout.log.database import (
    SUSPECT_FILE,
    add_frame,
    add_model,
    check_writable,
    connect,
    insert,
    means_damage,
)
from teascout.log.known import add_video, complete, held_as, refills
from teascout.log.lock import take_lock
from teascout.log.recovery import Watch, mend
from teascout.log.rows import Batch, Record
from teascout.log.salvage import salvage
from teascout.log.schema import CORRECT_TIMES, FILE_STATE, Fields
from teascout.log.totals import Totals

_LAST_SEQUENCE = """
SELECT coalesce((SELECT value FROM state WHERE name = 'sequence'), (SELECT max(sequence) FROM (
    SELECT device, sequence FROM frames UNION ALL SELECT device, sequence FROM events
) WHERE device = ?), 0)
"""


class Store:
    """For one thread at a time. `tell` takes an event's kind and message.

    A `guest` takes no lock, and leaves the mending of a log to whoever does.
    """

    def __init__(
        self,
        data_dir: Path,
        device: str,
        clock: Clock,
        tell: Callable[[str, str], None],
        guest: bool,
    ) -> None:
        self.crops = CropStore(data_dir)
        self._data_dir, self._device, self._clock = data_dir, device, clock
        self._tell, self._guest = tell, guest
        self._run = uuid.uuid4().hex[:12]
        # What this run has committed of itself, and gives again to a log that replaces its own.
        self.own = Batch(state={f"run {self._run}": ""})
        self._has_own = False
        self._sequence = 0
        self._totals: Totals | None = None
        self._stored_time: tuple[float, str | None] | None = None
        self._lock: FileLock | None = None
        self._db: sqlite3.Connection | None = None

    def open(self) -> None:
        if not self._guest:
            self._lock = take_lock(self._data_dir)
            self._make_room()
        db = self._connect()
        self._clock.resume(db)
        self._stored_time = self._time()
        self._clock.poll()

    def close(self) -> None:
        with suppress(OSError):
            check_writable(self._data_dir)
            self._disconnect()
        if self._lock:
            self._lock.release()

    def needs_check(self) -> bool:
        """For any thread."""
        return not self._guest and (
            not self._db or self._watch.is_disturbed() or (self._data_dir / SUSPECT_FILE).exists()
        )

    def check(self) -> None:
        """Go on in a sound log, if this one was removed, replaced or found damaged."""
        if not self.needs_check():
            return
        if self._db and self._watch.is_disturbed():
            if self._watch.was_checkpoint(self._totals or Totals()):
                return
            self._db = None
            self._tell("loss", self._watch.let_go())
        self._disconnect()
        if self._lock and not Path(self._lock.lock_file).exists():
            self._lock.release()
            self._lock = take_lock(self._data_dir)
        self._connect()

    def write(self, batch: Batch) -> None:
        if not (batch.records or batch.state or self._time() != self._stored_time):
            return
        check_writable(self._data_dir)
        self._make_room()
        try:
            self._commit(batch)
        except sqlite3.DatabaseError as error:
            if self._guest or not means_damage(error):
                raise
            self._disconnect()
            self._tell("salvage", salvage(self._data_dir))
            self._totals = Totals()
            self._commit(batch)
        finally:
            self._watch.look()
        self._make_room()  # this batch may be the last

    def _connect(self) -> sqlite3.Connection:
        if not self._guest:
            for news in mend(self._data_dir, self._totals):
                self._tell(*news)
            self._totals = Totals()  # so that a connection that fails does not tell it again
        db = connect(self._data_dir)
        (last,) = db.execute(_LAST_SEQUENCE, [self._device]).fetchone()
        self._sequence = max(self._sequence, int(last))
        self._totals, self._stored_time, self._has_own = Totals.of(db), None, False
        self._watch = Watch(self._data_dir, db)
        self._db = db
        return db

    def _commit(self, batch: Batch) -> None:
        db, clock = self._db or self._connect(), self._clock
        with db:
            db.execute("BEGIN IMMEDIATE")  # so that nobody adds a picture that was just looked for
            self._sequence = max(self._sequence, Totals.of(db).sequence)  # a guest's
            for model in batch.models.values():
                add_model(db, model)
            own = Batch() if self._has_own else self.own
            for record in own.records + batch.records:
                self._insert(db, record)
            for name, value in (own.state | batch.state | {"sequence": self._sequence}).items():
                insert(db, "OR REPLACE INTO state", {"name": name, "value": value})
            if clock.trusted and self._time() != self._stored_time:
                boot = {"device": self._device, "boot": clock.boot, "epoch_s": clock.epoch_s}
                boot |= {"dated_by": clock.source, "uptime_s": clock.uptime_s()}
                insert(db, "OR REPLACE INTO boots", boot)
                for statement in CORRECT_TIMES:
                    db.execute(statement)
            totals = Totals.of(db)
        self._stored_time, self._totals, self._has_own = self._time(), totals, True
        self.own.records += [one for one in batch.records if one.row.get("kind") == "start"]
        self.own.state |= {k: v for k, v in batch.state.items() if not k.startswith(FILE_STATE)}
        if not self._guest:
            totals.note(self._data_dir)

    def _time(self) -> tuple[float, str | None] | None:
        return (self._clock.epoch_s, self._clock.source) if self._clock.trusted else None

    def _insert(self, db: sqlite3.Connection, record: Record) -> None:
        """Safe to repeat, since a commit that reported failure may have reached the disk."""
        if record.table == "videos":
            return add_video(db, record.row)
        if record.table == "sections":
            return self._state_section(db, record.row)
        if record.table == "files":
            return self._identify(db, record.row)
        if "sequence" not in record.row:
            self._sequence += 1
            record.row["sequence"] = self._sequence
        run = {"device": self._device, "run": self._run}
        row = run | self._clock.stamp(record.row["uptime_s"]) | record.row
        if record.table == "events":
            insert(db, "OR IGNORE INTO events", row)
        elif (held := held_as(db, row)) is None:
            self._save_pictures(record, row, row)
            add_frame(db, row, record.leaves)
        else:
            if refills(held, row):
                self._save_pictures(record, row, held)
            complete(db, held, row, record.leaves)

    def _save_pictures(self, record: Record, row: Fields, frame: Fields) -> None:
        for number, jpeg in enumerate(record.crops_jpeg):
            leaf_id = f"{self._run}-{row['sequence']}-{number}"
            record.leaves[number]["crop"] = self.crops.save(leaf_id, row["time_s"], jpeg)
        if record.frame_jpeg:
            self.crops.save_frame(frame["run"], frame["sequence"], record.frame_jpeg)
        record.crops_jpeg, record.frame_jpeg = (), None

    def _state_section(self, db: sqlite3.Connection, row: Fields) -> None:
        query = "SELECT time_s, section FROM sections WHERE content = ? ORDER BY 1 DESC, 2 DESC"
        then_s, section = db.execute(query, [row["content"]]).fetchone() or (0, None)
        if section != row["section"]:
            query = "SELECT fingerprint FROM frames WHERE content = ? ORDER BY reached"
            (fingerprint,) = db.execute(query, [row["content"]]).fetchone() or (None,)
            time_s = max(self._clock.now_s(), then_s + 0.001)
            insert(db, "INTO sections", row | {"time_s": time_s, "fingerprint": fingerprint})

    def _identify(self, db: sqlite3.Connection, row: Fields) -> None:
        db.execute(
            "UPDATE frames SET content = :content, look = :look"
            " WHERE fingerprint = :fingerprint AND content IS NULL",
            row,
        )

    def _make_room(self) -> None:
        with suppress(OSError):  # on a read-only disk; the commit reports that
            if news := self.crops.make_room():
                self._tell("disk", news)

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
            self._db = None
