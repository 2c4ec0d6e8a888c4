"""What a person says of a leaf. It is stored beside the model's answer, which never changes."""

import re
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import get_args

from teascout.core.class_names import MINOR, NOT_LEAF, UNJUDGED, label_key
from teascout.core.errors import LogError, TeascoutError
from teascout.core.results import UNCERTAIN, Doubt
from teascout.core.text import printable
from teascout.log.clock import now_s
from teascout.log.database import check_writable, connect, insert, open_log, refusal
from teascout.log.identity import device_id
from teascout.log.labels import Labels
from teascout.log.schema import NOT_A_LEAF, Fields, holding
from teascout.survey.reading import leaf_place, leaf_record

MAX_LABEL_CHARACTERS = 60

_TURNS_TEXT = re.compile("[\u202a-\u202e\u2066-\u2069]")  # and with it, the rest of a line


def correct(data_dir: str | Path, leaf_id: str, label: str) -> Fields:
    """Say what a leaf is: any class, a new name, or NOT_A_LEAF. Returns the leaf's record."""
    with changing(Path(data_dir)) as db:
        place, label = leaf_place(db, leaf_id), checked_name(label, Labels(db))
        if leaf_record(db, place).get("corrected") != label:  # a second tap needs no second undo
            add_correction(db, place, label, now_s(Path(data_dir)))
        return leaf_record(db, place)


def undo(data_dir: str | Path, leaf_id: str) -> Fields:
    """Take back the correction that holds; the one before it, if any, holds again."""
    with changing(Path(data_dir)) as db:
        place = leaf_place(db, leaf_id)
        db.execute(
            f"UPDATE corrections SET undone = 1 WHERE id = (SELECT {holding('id')} FROM leaves l"
            " WHERE l.frame_key = ? AND l.number = ?)",
            place,
        )
        return leaf_record(db, place)


@contextmanager
def changing(data_dir: Path) -> Iterator[sqlite3.Connection]:
    """One transaction on a log that is there already."""
    with open_log(data_dir):
        pass
    try:
        check_writable(data_dir)
        with closing(connect(data_dir)) as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db
    except (OSError, sqlite3.Error) as error:
        raise LogError(refusal(data_dir, error)) from error


def add_correction(
    db: sqlite3.Connection, place: tuple[int, int], label: str, time_s: float, **columns: str
) -> None:
    """It holds over the leaf's earlier ones, even if the clock has gone back."""
    query = "SELECT coalesce(max(time_s), 0) FROM corrections WHERE frame_key = ? AND number = ?"
    (latest_s,) = db.execute(query, place).fetchone()
    correction = {
        "id": uuid.uuid4().hex[:16],
        "frame_key": place[0],
        "number": place[1],
        "label": label,
        "time_s": max(time_s, latest_s + 0.001),
        "device": device_id(),
    }
    insert(db, "INTO corrections", correction | columns)


def checked_name(typed: str, labels: Labels) -> str:
    """The log's spelling of a known class; a new name as typed, but for stray spaces."""
    if typed in labels.known:
        return typed
    label = " ".join(typed.split())
    if not (key := label_key(label)) or len(label) > MAX_LABEL_CHARACTERS:
        raise TeascoutError(f"give the disease a name of 1 to {MAX_LABEL_CHARACTERS} characters")
    if printable(label) != label or _TURNS_TEXT.search(label):
        raise TeascoutError("a disease's name cannot hold control characters; type it again")
    if key in (UNCERTAIN, *get_args(Doubt)):
        raise TeascoutError(f"'{label}' is how the model says it is in doubt; choose another name")
    if key in (MINOR, UNJUDGED):
        raise TeascoutError(f"'{label}' has a meaning of its own in training; choose another name")
    return NOT_A_LEAF if key == label_key(NOT_LEAF) else labels.spelt(label)
