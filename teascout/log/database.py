"""Opening the log's database, and moving rows in and out of it."""

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

from teascout.core.errors import LogError
from teascout.log.schema import ANY_REAL_FRAME, IS_REAL, LOG_FILE, MIGRATIONS, Fields

SUSPECT_FILE = "log.suspect"  # left by a reader that met damage, so that a writer looks for it

_BUSY_S = 30.0
_GARBLED = "Could not decode to UTF-8"
_MENDED_BY = "the next run, scan, pack or merge with this --data-dir salvages what it can"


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
        if version < len(MIGRATIONS):
            _migrate(db, data_dir / name)
    except BaseException:
        db.close()
        raise
    return db


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    """A daemon and a web page may both find the log out of date, so each asks again under the lock.

    Statement by statement, since `executescript` would commit first and so let go of it.
    """
    with db:
        db.execute("BEGIN IMMEDIATE")
        statement = ""
        for line in "".join(MIGRATIONS[version_of(db, path) :]).splitlines(keepends=True):
            if sqlite3.complete_statement(statement := statement + line):
                db.execute(statement)
                statement = ""
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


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
    return db.execute(_insertion(target, row), [*row.values()]).lastrowid


def add_frame(db: sqlite3.Connection, frame: Fields, leaves: Sequence[Fields]) -> int | None:
    """Add a frame with its leaves, all of which have the same columns, and return its key."""
    key = insert(db, "INTO frames", frame | {"key": None})
    rows = [{"number": number} | leaf | {"frame_key": key} for number, leaf in enumerate(leaves)]
    if rows:
        db.executemany(_insertion("INTO leaves", rows[0]), [[*row.values()] for row in rows])
    return key


def _insertion(target: str, row: Mapping[str, object]) -> str:
    return f"INSERT {target} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"


def named_rows(db: sqlite3.Connection, query: str, *values: object) -> list[Fields]:
    cursor = db.execute(query, values)
    if not (rows := cursor.fetchall()):
        return []
    columns = [column[0] for column in cursor.description]
    # Another file's column names go into statements, so they must be names and no more.
    if not all(map(str.isidentifier, columns)):
        raise sqlite3.DatabaseError("not a teascout log")
    return [dict(zip(columns, row, strict=True)) for row in rows]


def add_model(db: sqlite3.Connection, model: Fields) -> None:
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
    """Garbled text, `malformed` or `not a database`. SQLite's other errors are subclasses."""
    return type(error) is sqlite3.DatabaseError or str(error).startswith(_GARBLED)


@contextmanager
def open_log(data_dir: str | Path, whole: bool = False) -> Iterator[sqlite3.Connection]:
    """The log of a data directory, which cannot be changed through this connection.

    Where it has real frames, `frames` shows no simulated ones, unless the `whole` is asked for.
    """
    path = Path(data_dir, LOG_FILE)
    if not path.is_file():
        raise LogError(f"{data_dir} holds no log; give the --data-dir of a run, scan or merge")
    if not path.stat().st_size:  # SQLite would delete the journal
        raise LogError(f"{path} is empty; {_MENDED_BY}")
    try:
        with closing(read_only(path)) as db:
            version_of(db, path)
            _show_as_latest(db, not whole and bool(db.execute(ANY_REAL_FRAME).fetchone()))
            yield db
    except sqlite3.Error as error:
        if not means_damage(error):
            raise LogError(f"{path} cannot be read ({error})") from error
        raise suspected(Path(data_dir), error) from error


def suspected(data_dir: Path, error: Exception) -> LogError:
    with suppress(OSError):
        (data_dir / SUSPECT_FILE).touch()
    cause = _GARBLED if str(error).startswith(_GARBLED) else error  # which would quote all of it
    return LogError(f"{data_dir / LOG_FILE} is damaged and cannot be read ({cause}); {_MENDED_BY}")


def read_only(path: Path) -> sqlite3.Connection:
    """Also where SQLite cannot make its lock files: on a write-protected stick, or a full disk."""

    def opened(how: str) -> sqlite3.Connection:
        address = f"{path.resolve().as_uri()}?{how}"
        return sqlite3.connect(address, uri=True, timeout=_BUSY_S, isolation_level=None)

    db = opened("mode=ro")
    try:
        db.execute("PRAGMA user_version")
    except sqlite3.OperationalError:
        db.close()
        wal = Path(f"{path}-wal")  # with none, nobody is writing, and no lock is needed
        has_journal = wal.exists() and wal.stat().st_size
        return opened("mode=ro&readonly_shm=1" if has_journal else "immutable=1")
    except sqlite3.DatabaseError:
        pass  # the caller meets the damage too
    return db


def _show_as_latest(db: sqlite3.Connection, only_real: bool) -> None:
    """Reading never migrates a log. What its format lacks reads as NULL, or as an empty table."""
    for table, (creation, columns) in latest_tables().items():
        held = _columns(db, table)
        lacking = "".join(f", NULL AS {name}" for name in columns if name not in held)
        where = f" WHERE {IS_REAL}" if only_real and table == "frames" else ""
        if not held:
            db.execute(creation.replace("CREATE", "CREATE TEMP", 1))
        elif (lacking or where) and table != "models":  # which is read by its rowid, with defaults
            db.execute(f"CREATE TEMP VIEW {table} AS SELECT *{lacking} FROM main.{table}{where}")


@cache
def latest_tables() -> dict[str, tuple[str, list[str]]]:
    """Each table's CREATE statement and columns."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript("".join(MIGRATIONS))
        tables = db.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'").fetchall()
        return {name: (creation, _columns(db, name)) for name, creation in tables}


def _columns(db: sqlite3.Connection, table: str) -> list[str]:
    return [name for _, name, *_ in db.execute(f"PRAGMA main.table_info({table})")]
