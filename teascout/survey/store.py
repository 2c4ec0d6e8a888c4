"""Opening the log's database for writing."""

import os
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from teascout.core.errors import LogError
from teascout.survey.schema import LOG_FILE, MIGRATIONS, Row

_BUSY_S = 30.0


def connect(data_dir: Path, name: str = LOG_FILE) -> sqlite3.Connection:
    """The log, created or brought up to date. `with connection:` is one durable transaction."""
    data_dir.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(
        data_dir / name, timeout=_BUSY_S, isolation_level="IMMEDIATE", check_same_thread=False
    )
    try:
        version = version_of(db, data_dir / name)
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")
        # A reader that lingers lets the WAL grow; this gives the space back afterwards.
        db.execute(f"PRAGMA journal_size_limit = {8 << 20}")
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            db.executescript(f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {number}; COMMIT;")
    except BaseException:
        db.close()
        raise
    return db


def version_of(db: sqlite3.Connection, path: Path) -> int:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise LogError(f"{path} was written by a newer teascout; upgrade this one")
    return version


def check_writable(data_dir: Path) -> None:
    """Raise OSError if the disk has turned read-only.

    SQLite keeps the WAL's index in a mapped file, where that fault is a SIGBUS and no error.
    """
    with suppress(FileNotFoundError):
        os.utime(data_dir / f"{LOG_FILE}-shm")


def insert(db: sqlite3.Connection, target: str, row: Mapping[str, object]) -> int | None:
    """Add a row and return its key. `target` is like `INTO frames` or `OR IGNORE INTO models`."""
    statement = f"INSERT {target} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
    return db.execute(statement, [*row.values()]).lastrowid


def add_model(db: sqlite3.Connection, model: Row) -> None:
    # A salvaged log may hold a model's id without its classes.
    db.execute("DELETE FROM models WHERE id = ? AND classes = '[]'", [model["id"]])
    insert(db, "OR IGNORE INTO models", model)


def refusal(data_dir: Path, error: BaseException) -> str:
    cause = getattr(error, "strerror", None) or error
    return (
        f"the log in {data_dir} cannot be written ({cause}); "
        "check that the disk has space and that this user may write to it"
    )


def means_damage(error: BaseException) -> bool:
    """SQLite's `malformed` and `not a database`; its other errors are subclasses."""
    return type(error) is sqlite3.DatabaseError
