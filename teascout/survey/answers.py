"""One person's answers, while others review too.

An answer is the corrections that one tap makes. Its sender chooses its id, so it is given once and
taken back once, however often a lost reply makes the sender ask.
"""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from teascout.log.clock import now_s
from teascout.log.database import open_log
from teascout.log.labels import Labels
from teascout.log.schema import CORRECTED, Fields, holding
from teascout.survey.corrections import add_correction, changing, checked_name
from teascout.survey.missed import add_missed
from teascout.survey.reading import leaf_place, leaf_record


@dataclass(frozen=True)
class Seen:
    """A leaf as the reviewer saw it."""

    id: str
    corrected: str | None = None
    missed: tuple[float, float, float, float] | None = None  # another leaf's box, in its picture


@dataclass(frozen=True)
class Answer:
    id: str
    label: str
    leaves: list[Fields]


@dataclass(frozen=True)
class Receipt:
    leaves: list[Fields]  # those that were changed, as they now are
    disputed: list[Fields]  # left alone, since someone else has meanwhile said otherwise
    last: Answer | None  # what the reviewer would take back next


def give(
    data_dir: Path, reviewer: str, answer_id: str, label: str, seen: Sequence[Seen]
) -> Receipt:
    with changing(data_dir) as db:
        labels, time_s = Labels(db), now_s(data_dir)
        label, disputed = checked_name(label, labels), []
        is_new = not _places(db, reviewer, answer_id)
        for leaf in {leaf.id: leaf for leaf in seen}.values():
            place = leaf_place(db, leaf.id)
            if leaf.missed is None and _is_disputed(db, place, reviewer, leaf, label):
                disputed.append(leaf_record(db, place))
            elif is_new:
                place = add_missed(db, data_dir, place, leaf.missed) if leaf.missed else place
                add_correction(db, place, label, time_s, reviewer=reviewer, answer=answer_id)
        return Receipt(_leaves(db, reviewer, answer_id), disputed, _last(db, reviewer))


def take_back(data_dir: Path, reviewer: str, answer_id: str) -> Receipt:
    """What others have said of the same leaves stays."""
    with changing(data_dir) as db:
        query = "UPDATE corrections SET undone = 1 WHERE reviewer = ? AND answer = ?"
        db.execute(query, [reviewer, answer_id])
        return Receipt(_leaves(db, reviewer, answer_id), [], _last(db, reviewer))


def last_answer(data_dir: Path, reviewer: str) -> Answer | None:
    """The latest of this reviewer's that is not taken back."""
    with open_log(data_dir, whole=True) as db:
        return _last(db, reviewer)


def _is_disputed(
    db: sqlite3.Connection, place: tuple[int, int], reviewer: str, seen: Seen, label: str
) -> bool:
    said, by = db.execute(
        f"SELECT {CORRECTED}, {holding('reviewer')} FROM leaves l"
        " WHERE l.frame_key = ? AND l.number = ?",
        place,
    ).fetchone()
    return by != reviewer and said not in (None, seen.corrected, label)


def _last(db: sqlite3.Connection, reviewer: str) -> Answer | None:
    latest = db.execute(
        "SELECT answer, label FROM corrections WHERE reviewer = ? AND NOT undone"
        " ORDER BY key DESC LIMIT 1",
        [reviewer],
    ).fetchone()
    return latest and Answer(latest[0], latest[1], _leaves(db, reviewer, latest[0]))


def _places(db: sqlite3.Connection, reviewer: str, answer_id: str) -> list[tuple[int, int]]:
    query = "SELECT frame_key, number FROM corrections WHERE reviewer = ? AND answer = ?"
    return db.execute(f"{query} ORDER BY key", [reviewer, answer_id]).fetchall()


def _leaves(db: sqlite3.Connection, reviewer: str, answer_id: str) -> list[Fields]:
    return [leaf_record(db, place) for place in _places(db, reviewer, answer_id)]
