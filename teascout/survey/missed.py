"""Logging a leaf that the model missed, and that a person has boxed in a kept picture."""

import sqlite3
from pathlib import Path

import numpy as np

from teascout.core.errors import TeascoutError
from teascout.core.preprocess import crop
from teascout.core.results import UNCERTAIN, Leaf
from teascout.log.crops import CropStore, crop_jpeg
from teascout.log.database import insert
from teascout.log.pictures import frame_name, stored
from teascout.log.rows import leaf_row
from teascout.media.images import read_bgr

MIN_SIDE_PX = 16


def add_missed(
    db: sqlite3.Connection,
    data_dir: Path,
    beside: tuple[int, int],
    box_xyxy: tuple[float, float, float, float],
) -> tuple[int, int]:
    """The new leaf's place. The model never read it, so it is `unreadable`, with a score of 0."""
    key = beside[0]
    query = "SELECT frame_key, number FROM leaves WHERE (frame_key, x1, y1, x2, y2) = (?,?,?,?,?)"
    if added := db.execute(query, [key, *box_xyxy]).fetchone():
        return added
    run, sequence, time_s, width, height, number = db.execute(
        "SELECT run, sequence, time_s, width, height,"
        " (SELECT max(number) + 1 FROM leaves WHERE frame_key = key) FROM frames WHERE key = ?",
        [key],
    ).fetchone()
    x1, y1, x2, y2 = box_xyxy
    if not (0 <= x1 <= x2 - MIN_SIDE_PX and 0 <= y1 <= y2 - MIN_SIDE_PX):
        raise TeascoutError(f"a leaf's box must be at least {MIN_SIDE_PX} pixels wide and high")
    if x2 > width or y2 > height:
        raise TeascoutError("a leaf's box must lie inside its picture")
    if (picture := stored(data_dir, frame_name(run, sequence))) is None:
        raise TeascoutError("the whole picture was not kept, so no leaf can be added to it")
    image_bgr = read_bgr(picture)
    jpeg = crop_jpeg(crop(image_bgr, np.array(box_xyxy) * image_bgr.shape[1] / width))
    name = CropStore(data_dir).save(f"{run}-{sequence}-{number}", time_s, jpeg)
    row = leaf_row(Leaf(box_xyxy, 0.0, UNCERTAIN, 0.0, UNCERTAIN, "unreadable"))
    insert(db, "INTO leaves", row | {"frame_key": key, "number": number, "crop": name})
    return key, number
