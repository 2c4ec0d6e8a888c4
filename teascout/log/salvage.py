"""Finding that the log is damaged, and making a sound one from what can still be read."""

import itertools
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from teascout.log.database import (
    SUSPECT_FILE,
    connect,
    insert,
    latest_tables,
    means_damage,
    read_only,
)
from teascout.log.schema import LOG_FILE, LOST_LEAVES, MIGRATIONS, Fields

DAMAGED_FOLDER = "damaged"
_NEW_FILE, _PATCHED_FILE = "salvaged.part", "patched.part"
_ALWAYS_CHECKED_BYTES = 64 << 20
_MAX_GAP = 100_000  # frames in a row that are missing or unreadable before the search ends
_MIN_FRAME_BYTES = 100
_SMALL_TABLES = {  # and a column that orders each
    "models": "id",
    "boots": "boot",
    "events": "run",
    "corrections": "key",
    "sections": "content",
    "videos": "content",
    "state": "name",
}


def is_damaged(data_dir: Path, check: str | None = None) -> bool:
    """A check reads the whole file, so a large log gets one only where there is a reason."""
    path, wal = data_dir / LOG_FILE, data_dir / f"{LOG_FILE}-wal"
    if not path.exists() or not path.stat().st_size:
        return False
    is_suspect = (data_dir / SUSPECT_FILE).exists()
    has_reason = is_suspect or (wal.exists() and wal.stat().st_size)
    if has_reason or path.stat().st_size < _ALWAYS_CHECKED_BYTES:
        check = check or "quick_check"
    try:
        with closing(read_only(path)) as db:
            tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            if check and db.execute(f"PRAGMA {check}(1)").fetchone() != ("ok",):
                return True
            # SQLite's checks do not look at text, and no daemon starts with a garbled `state`.
            read = [name for (name,) in tables if is_suspect or name == "state"]
            return not all(all(map(_is_whole, db.execute(f'SELECT * FROM "{t}"'))) for t in read)
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if isinstance(error, sqlite3.Error) and not means_damage(error):
            raise
        return True


def place_aside(data_dir: Path) -> Path:
    places = (data_dir / DAMAGED_FOLDER / str(number) for number in itertools.count(1))
    aside = next(place for place in places if not place.exists())
    aside.mkdir(parents=True)
    return aside


def salvage(data_dir: Path) -> str:
    """Replace the log by what can be read of it, keep the original, and say what happened."""
    for leftover in data_dir.glob("*.part*"):
        if leftover.name.startswith((_NEW_FILE, _PATCHED_FILE)):
            leftover.unlink()
    with closing(connect(data_dir, _NEW_FILE)) as new:
        new.execute("PRAGMA journal_mode = DELETE")  # one file, so that one rename installs it
        with closing(_open_damaged(data_dir)) as old, new:
            most_frames = (data_dir / LOG_FILE).stat().st_size // _MIN_FRAME_BYTES
            frames, leaves = _copy(old, new, min(most_frames + 1, _MAX_GAP))
    (data_dir / _PATCHED_FILE).unlink(missing_ok=True)
    aside = place_aside(data_dir)
    for file in sorted(data_dir.glob(f"{LOG_FILE}*"), reverse=True):
        file.rename(aside / file.name)
    finish_salvage(data_dir)
    return (
        f"the log was damaged; {leaves} leaves in {frames} frames were recovered, "
        f"and the original is in {aside}. Scan the files again, or merge a backup, for the rest"
    )


def finish_salvage(data_dir: Path) -> None:
    """Install a salvaged log, also when power failed just before that."""
    if (data_dir / _NEW_FILE).exists() and not (data_dir / LOG_FILE).exists():
        (data_dir / _NEW_FILE).rename(data_dir / LOG_FILE)


def _open_damaged(data_dir: Path) -> sqlite3.Connection:
    db = _open_leniently(data_dir / LOG_FILE)
    if any(_rows(db, "SELECT 1 WHERE (SELECT count(name) FROM sqlite_master)")):
        return db
    db.close()
    # The list of tables is lost. In format 1 it is the first page, and the same in every log.
    patched = data_dir / _PATCHED_FILE
    with closing(sqlite3.connect(patched)) as donor:
        donor.executescript(f"BEGIN; {MIGRATIONS[0]} COMMIT;")
    page = bytearray(patched.read_bytes()[:4096])
    page[28:32] = bytes(4)  # the count of pages; 0 means "as many as the file has"
    with shutil.copyfile(data_dir / LOG_FILE, patched).open("r+b") as file:
        file.write(page)
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(patched)) as db, db:
        db.execute("PRAGMA writable_schema = ON")
        for table, (creation, _) in latest_tables().items():
            # A row that lacks a later format's columns reads as their defaults.
            db.execute("UPDATE sqlite_master SET sql = ? WHERE name = ?", [creation, table])
            with suppress(sqlite3.DatabaseError):
                db.execute(
                    "INSERT INTO sqlite_master SELECT 'table', ?1, ?1, value, ?2"
                    " FROM meta WHERE name = ?1 || ' page'",
                    [table, creation],
                )
    return _open_leniently(patched)


def _open_leniently(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
    db.row_factory, db.text_factory = sqlite3.Row, _text
    db.execute("PRAGMA writable_schema = ON")  # or SQLite refuses a file that is cut short
    return db


def _copy(old: sqlite3.Connection, new: sqlite3.Connection, max_gap: int) -> tuple[int, int]:
    for table, key in _SMALL_TABLES.items():
        for direction in ("ASC", "DESC"):  # towards the damage from both ends
            for row in _rows(old, f"SELECT * FROM {table} ORDER BY {key} {direction}"):
                insert(new, f"OR IGNORE INTO {table}", row)
    key_now = last_found = 0
    while (key_now := key_now + 1) <= last_found + max_gap:
        for frame in _rows(old, "SELECT * FROM frames WHERE key = ?", key_now):
            last_found = key_now
            leaves = _rows(old, "SELECT * FROM leaves WHERE frame_key = ?", key_now)
            before = new.total_changes
            for leaf in leaves:
                insert(new, "OR IGNORE INTO leaves", leaf)
            if new.total_changes - before < (frame["leaf_count"] or 0):
                frame["reason"] = LOST_LEAVES  # a frame without its leaves must not read as clean
            insert(new, "OR IGNORE INTO frames", frame)
    new.execute("DELETE FROM leaves WHERE frame_key NOT IN (SELECT key FROM frames)")
    # Or it would pass to whichever new frame is given the lost one's key.
    new.execute("DELETE FROM corrections WHERE frame_key NOT IN (SELECT key FROM frames)")
    new.execute("INSERT OR IGNORE INTO models (id, classes) SELECT model, '[]' FROM frames")
    counts = "SELECT (SELECT count(*) FROM frames), (SELECT count(*) FROM leaves)"
    return new.execute(counts).fetchone()


def _rows(db: sqlite3.Connection, query: str, *values: object) -> Iterator[Fields]:
    """The rows of a query, as far as they can be read."""
    with suppress(sqlite3.DatabaseError, UnicodeDecodeError):
        for row in db.execute(query, values):
            if _is_whole(row):
                yield dict(row)


def _is_whole(row: Iterable[object]) -> bool:
    """Where a page was cut, SQLite reads zeros for the rest of a row."""
    return not any("\0" in value for value in row if isinstance(value, str))


def _text(stored: bytes) -> str:
    """Garbled text spoils its row, and not those after it."""
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return "\0"
