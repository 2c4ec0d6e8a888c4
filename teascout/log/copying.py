"""Copying records from one log to another. A frame arrives whole, and only once."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass

from teascout.core.words import counted
from teascout.log.database import add_frame, add_model, insert, named_rows
from teascout.log.known import add_video, complete, held_as, is_complete, number_in
from teascout.log.labels import Labels
from teascout.log.schema import CORRECT_TIMES, Fields

_PAGE_FRAMES = 500  # one transaction: short enough not to hold up a daemon


@dataclass
class Copied:
    frames: int = 0
    leaves: int = 0
    crops: int = 0
    corrections: int = 0  # and undos
    left_out: int = 0  # pictures, for lack of space

    def __str__(self) -> str:
        leaves, frames = counted(self.leaves, "leaf", "leaves"), counted(self.frames, "frame")
        text = f"{leaves}, {frames} and {counted(self.crops, 'crop')}"
        if self.corrections:
            text += f", with {counted(self.corrections, 'correction')}"
        return text


def frame_pages(source: sqlite3.Connection, after: int = 0) -> Iterator[list[Fields]]:
    """The frames there now, in order. Those that a daemon adds meanwhile wait for next time."""
    (last,) = source.execute("SELECT coalesce(max(key), 0) FROM frames").fetchone()
    query = "SELECT * FROM frames WHERE key > ? AND key <= ? ORDER BY key LIMIT ?"
    while page := named_rows(source, query, after, last, _PAGE_FRAMES):
        after = page[-1]["key"]
        yield page


def copy_frames(
    source: sqlite3.Connection, target: sqlite3.Connection, frames: list[Fields], copied: Copied
) -> None:
    """Add what `target` lacks of these frames, their leaves and their corrections."""
    if new := [frame for frame in frames if not is_complete(held_as(target, frame), frame)]:
        with target:
            target.execute("BEGIN IMMEDIATE")
            for model in named_rows(source, "SELECT * FROM models"):
                add_model(target, model)
            for frame in new:
                query = "SELECT * FROM leaves WHERE frame_key = ?"
                leaves = named_rows(source, query, frame["key"])
                if held := held_as(target, frame):  # also where another merge has been quicker
                    copied.leaves += complete(target, held, frame, leaves)
                else:
                    add_frame(target, frame, leaves)
                    copied.leaves += len(leaves)
                    copied.frames += 1
    query = "SELECT * FROM corrections WHERE frame_key = ?"
    corrected = [(f, row) for f in frames for row in named_rows(source, query, f["key"])]
    if corrected:
        with target:
            target.execute("BEGIN IMMEDIATE")
            labels = Labels(target)
            for frame, row in corrected:
                row["label"] = labels.spelt(row["label"])
                copied.corrections += _copy_correction(source, target, frame, row)


def copy_history(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    """All that is not of one frame."""
    rows = {
        table: named_rows(source, f"SELECT * FROM {table}")
        for table in ("events", "sections", "videos", "boots")
    }
    later = "SELECT 1 FROM boots WHERE (device, boot) = (:device, :boot) AND uptime_s >= :uptime_s"
    with target:
        for table in ("events", "sections"):
            for row in rows[table]:
                insert(target, f"OR IGNORE INTO {table}", row)
        for video in rows["videos"]:
            add_video(target, video)
        for boot in rows["boots"]:
            if not target.execute(later, boot | {"uptime_s": boot["uptime_s"] or 0}).fetchone():
                insert(target, "OR REPLACE INTO boots", boot)


def apply_history(db: sqlite3.Connection) -> None:
    """A boot's true time, and a file's section, hold for records that were merged earlier too."""
    with db:
        for statement in CORRECT_TIMES:
            db.execute(statement)
        db.executemany(
            "UPDATE frames SET content = ? WHERE fingerprint = ? AND content IS NULL",
            db.execute("SELECT content, fingerprint FROM sections").fetchall(),
        )


def _copy_correction(
    source: sqlite3.Connection, target: sqlite3.Connection, frame: Fields, correction: Fields
) -> bool:
    """Whether it was news. Once undone in any copy, it stays undone."""
    held = target.execute("SELECT undone FROM corrections WHERE id = ?", [correction["id"]])
    for (undone,) in held.fetchall():
        if news := correction["undone"] and not undone:
            target.execute("UPDATE corrections SET undone = 1 WHERE id = ?", [correction["id"]])
        return bool(news)
    query = "SELECT * FROM leaves WHERE frame_key = ? AND number = ?"
    for leaf in named_rows(source, query, frame["key"], correction["number"]):
        held_frame = held_as(target, frame)
        # Another scan of a video may have logged this stretch of it from other frames.
        if held_frame and held_frame["frame"] == frame["frame"]:
            key = held_frame["key"]
        else:
            key = add_frame(target, frame | {"count": 0, "leaf_count": 0}, [])
        place = {"key": None, "frame_key": key, "number": number_in(target, key, leaf)}
        insert(target, "INTO corrections", correction | place)
        return True
    return False
