"""Whether a log has a picture already: one rule for scans, uploads and merges."""

import sqlite3
from operator import itemgetter

import numpy as np

from teascout.core.boxes import MIN_IOU, ious
from teascout.core.results import Flaw
from teascout.log.database import insert, named_rows
from teascout.log.fingerprints import MARK_CHARACTERS
from teascout.log.schema import BOX, LOST_LEAVES, Fields, logged_flaw

_SAME_START = 100 * MARK_CHARACTERS  # of `marks`: some 70 kB

_box = itemgetter(*BOX)


def copies_of(
    db: sqlite3.Connection, content: str | None, video: Fields | None = None
) -> list[str]:
    """The file itself, and the logged videos that are the same recording."""
    if content is None:
        return []
    logged = named_rows(db, "SELECT * FROM videos WHERE content = ?", content)
    if not (video := logged[0] if logged else video) or not video["marks"]:
        return [content]
    query = "SELECT * FROM videos WHERE marks >= ? AND marks < ? AND content != ?"
    first = video["marks"][:MARK_CHARACTERS]
    others = named_rows(db, query, first, f"{first}~", content)
    return [content, *(other["content"] for other in others if _is_one_recording(video, other))]


def _is_one_recording(*videos: Fields) -> bool:
    """One is the other cut off, or is as long, begins alike and is damaged."""
    short, long = sorted(videos, key=itemgetter("size"))
    if short["size"] < long["size"]:
        return long["marks"].startswith(short["marks"])
    is_damaged = bool(short["damage"] or long["damage"])
    return is_damaged and long["marks"].startswith(short["marks"][:_SAME_START])


def leaf_places(db: sqlite3.Connection, content: str) -> list[tuple[int, int]]:
    """The frame key and number of each leaf of a file."""
    query = "SELECT key, number FROM frames JOIN leaves ON frame_key = key WHERE content = ?"
    return sorted(db.execute(query, [content]))


def add_video(db: sqlite3.Connection, video: Fields) -> None:
    insert(db, f"OR {'IGNORE' if video['frames'] is None else 'REPLACE'} INTO videos", video)


def held_as(db: sqlite3.Connection, frame: Fields) -> Fields | None:
    """This record in the log, or the one that stands for it from another scan of its file."""
    query = "SELECT * FROM frames WHERE run = ? AND sequence = ?"
    if same := named_rows(db, query, frame["run"], frame["sequence"]):
        return same[0]
    others = [row for row in _of_same_file(db, frame) if _covers(row, frame)]
    if any(needs_second_look(row, stated_m(frame)) for row in others):
        others = [row for row in others if stated_m(row) == stated_m(frame)]
    if not frame["reason"]:  # a picture that one scan could not assess stands for no leaves
        others = [row for row in others if row["reason"] in (None, LOST_LEAVES)]
    likeness = ("frame", "reached", "leaf_count")
    return max(others, key=lambda row: [row[n] == frame[n] for n in likeness], default=None)


def stated_m(row: Fields) -> float | None:
    return row["height_m"] if row["height_source"] == "stated" else None


def needs_second_look(row: Fields, height_m: float | None) -> bool:
    """A picture that was too far does, from another height than it was logged with."""
    return (
        logged_flaw(row["reason"]) == Flaw.TOO_FAR
        and row["height_source"] != "rangefinder"
        and height_m not in (None, row["height_m"])
    )


def is_complete(held: Fields | None, frame: Fields) -> bool:
    """Whether `frame` has nothing to add to the row that `held_as` gave for it."""
    return held is not None and not _lacking(held, frame) and not refills(held, frame)


def refills(held: Fields, frame: Fields) -> bool:
    return held["reason"] == LOST_LEAVES and not frame["reason"] and held["frame"] == frame["frame"]


def complete(db: sqlite3.Connection, held: Fields, frame: Fields, leaves: list[Fields]) -> int:
    """Fill in what an earlier format or damage left out; return the number of leaves added."""
    for name in _lacking(held, frame):
        db.execute(f"UPDATE frames SET {name} = ? WHERE key = ?", [frame[name], held["key"]])
    if not refills(held, frame):
        return 0
    left = named_rows(db, "SELECT * FROM leaves WHERE frame_key = ?", held["key"])
    # A lost leaf's number may still have corrections, which are not for another model's leaf.
    added, first = 0, 0 if held["model"] == frame["model"] else held["leaf_count"] or 0
    for index, leaf in enumerate(leaves):
        numbered = leaf | {"number": first + leaf.get("number", index)}
        if twin := _twin(left, numbered):
            left.remove(twin)
        else:
            _add_leaf(db, held["key"], numbered)
            added += 1
    query = "UPDATE frames SET reason = NULL, leaf_count = ? WHERE key = ?"
    db.execute(query, [len(leaves), held["key"]])
    return added


def number_in(db: sqlite3.Connection, frame_key: int | None, leaf: Fields) -> int:
    """Another model may have numbered the picture's leaves otherwise; a missed one is added."""
    held = named_rows(db, "SELECT * FROM leaves WHERE frame_key = ?", frame_key)
    twin = _twin(held, leaf)
    return twin["number"] if twin else _add_leaf(db, frame_key, leaf)


def _twin(held: list[Fields], leaf: Fields) -> Fields | None:
    held = sorted(held, key=lambda other: other["number"] != leaf["number"])
    overlaps = ious(np.array([_box(leaf)]), np.reshape([*map(_box, held)], (-1, 4)))[0]
    return held[overlaps.argmax()] if overlaps.max(initial=0) >= MIN_IOU else None


def _add_leaf(db: sqlite3.Connection, frame_key: int | None, leaf: Fields) -> int:
    taken = [n for (n,) in db.execute("SELECT number FROM leaves WHERE frame_key = ?", [frame_key])]
    number = 1 + max(taken) if leaf["number"] in taken else leaf["number"]
    insert(db, "INTO leaves", leaf | {"frame_key": frame_key, "number": number})
    return number


def _lacking(held: Fields, frame: Fields) -> list[str]:
    return [name for name in ("content", "look") if frame[name] and not held[name]]


def _of_same_file(db: sqlite3.Connection, frame: Fields) -> list[Fields]:
    """The rows near this one. A name counts only where a log of an earlier format knew no more."""
    if not (frame["fingerprint"] or frame["content"]):
        return []
    same = ">=" if frame["reached"] else "="  # an earlier format had a video up to its last row
    by_name = (
        "SELECT * FROM frames WHERE fingerprint = ?1 AND (content IS NULL OR ?2 IS NULL)"
        f" AND frame {same} ?3"
    )
    rows = named_rows(db, by_name, frame["fingerprint"], frame["content"], frame["frame"])
    by_content = (
        f"SELECT * FROM frames WHERE content = ?1 AND reached IS NULL AND frame {same} ?2"
        " UNION ALL SELECT * FROM frames WHERE content = ?1 AND reached >= ?3 AND since < ?3"
    )
    for content in copies_of(db, frame["content"]):
        position = frame["reached"] or frame["frame"] + 1
        rows += named_rows(db, by_content, content, frame["frame"], position)
    return rows


def _covers(row: Fields, frame: Fields) -> bool:
    """One scan of a video may write several rows for a frame, and none repeats another."""
    if row["run"] == frame["run"]:
        return bool(frame["look"]) and frame["reached"] is None  # a photo, by two names
    if row["reached"] is frame["reached"] is None and row["device"] == frame["device"]:
        return row["count"] == frame["count"]  # or an earlier release resumed a video
    return True
