"""Archives for a USB stick: a zip of a log, its crops, and a list of the records inside.

What is on the stick decides what is packed next. The device keeps no mark of what it has sent, so
a stick that is lost or wiped loses nothing.
"""

import json
import sqlite3
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from teascout.core.errors import LogError
from teascout.core.files import replacing
from teascout.survey.copying import CROP_PATH, Copied, copy_frames, copy_history, frame_pages
from teascout.survey.reading import open_log
from teascout.survey.schema import LOG_FILE
from teascout.survey.store import connect

ARCHIVES = "teascout-*.zip"
MAX_RECORDS = 50_000  # frames and leaves in one archive: with crops, well within FAT32's 4 GB

_CONTENTS = "contents.json"  # a list of [run, first sequence, last sequence, frames]

_Pages = Iterator[list[dict[str, Any]]]


def pack(data_dir: Path, folder: Path) -> Iterator[tuple[Path, Copied]]:
    """Write archives of all that those already in `folder` lack, and yield each when it is safe."""
    if not folder.is_dir():
        raise LogError(f"{folder} is not a folder; is the stick mounted?")
    with open_log(data_dir) as source:
        pages = _unpacked_pages(source, folder)
        # Even with no new frame there is one archive: it carries events and corrected times.
        page: list[dict[str, Any]] | None = next(pages, [])
        while page is not None:
            name = f"{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
            path = folder / ARCHIVES.replace("*", name)
            try:
                yield path, _write(source, chain([page], pages), data_dir, path)
            except sqlite3.Error as error:
                raise LogError(f"cannot pack {data_dir} into {folder} ({error})") from error
            page = next(pages, None)


def _unpacked_pages(source: sqlite3.Connection, folder: Path) -> _Pages:
    packed = defaultdict(list)
    query = "SELECT count(*) FROM frames WHERE run = ? AND sequence BETWEEN ? AND ?"
    for path in folder.glob(ARCHIVES):
        # Whatever a damaged archive held is packed again.
        with suppress(BadZipFile, KeyError, ValueError), ZipFile(path) as archive:
            for run, first, last, frames in json.loads(archive.read(_CONTENTS)):
                if source.execute(query, [run, first, last]).fetchone() == (frames,):
                    packed[run].append(range(first, last + 1))
    for page in frame_pages(source):
        new = [f for f in page if not any(f["sequence"] in span for span in packed[f["run"]])]
        if new:
            yield new


def _write(source: sqlite3.Connection, pages: _Pages, data_dir: Path, path: Path) -> Copied:
    copied = Copied()
    with TemporaryDirectory(prefix=".", dir=path.parent) as work:
        with closing(connect(Path(work))) as part:
            for page in pages:
                copy_frames(source, part, page, copied)
                if copied.frames + copied.leaves >= MAX_RECORDS:
                    break
            copy_history(source, part)
            crops = part.execute("SELECT crop FROM leaves WHERE crop NOT NULL").fetchall()
            contents = part.execute(
                "SELECT run, min(sequence), max(sequence), count(*) FROM frames GROUP BY run"
            ).fetchall()
        with replacing(path) as partial, ZipFile(partial, "w", strict_timestamps=False) as archive:
            archive.writestr(_CONTENTS, json.dumps(contents))
            archive.write(Path(work, LOG_FILE), LOG_FILE, ZIP_DEFLATED)
            for (crop,) in crops:
                with suppress(FileNotFoundError):  # evicted when the device's disk filled
                    if CROP_PATH.fullmatch(crop):
                        archive.write(data_dir / crop, crop)
                        copied.crops += 1
    return copied
