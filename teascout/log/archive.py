"""Archives for a USB stick or a phone: a zip of a log, its pictures, and lists of what is inside.

What the carrier has decides what is packed next. The device keeps no mark of what it has sent, so
a stick that is lost or wiped loses nothing.
"""

import hashlib
import io
import json
import re
import sqlite3
import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from teascout.core.errors import LogError
from teascout.core.files import replacing, scratch_folder
from teascout.core.progress import track
from teascout.log.clock import clock_of, now_s, utc
from teascout.log.copying import Copied, copy_frames, copy_history, frame_pages
from teascout.log.database import connect, insert, means_damage, named_rows, open_log
from teascout.log.identity import device_id, stored_name
from teascout.log.lock import is_being_written
from teascout.log.pictures import frame_name, is_crop, stored_bytes
from teascout.log.rows import event_record
from teascout.log.schema import LOG_FILE, LOST_LEAVES, Fields
from teascout.log.writer import mend_if_free

ARCHIVES = "teascout-*.zip"
# Written. A stick's FAT32 takes no file of 4 GB, and a phone's browser holds a download in memory.
MAX_RECORDS = 50_000  # frames and leaves
STICK_BYTES, PHONE_BYTES = 1_000_000_000, 100_000_000  # of pictures
# Read: far more, since a data directory may have been zipped by hand.
MAX_UNPACKED_BYTES = 16 << 30
MAX_LISTING_BYTES = 32 << 20  # of the zip's list of files: some 300,000 pictures

_NAME_CHARACTERS = 40
_CONTENTS = "contents.json"  # a list of [run, first sequence, last sequence, *_COUNTS]
_CORRECTIONS = "corrections.json"  # a list of [id, undone]; absent before log format 2
_WHOLE = f"reason IS NOT '{LOST_LEAVES}'"
# So that a frame goes again once it is refilled, or a rescan has added the hash of its file.
_COUNTS = f"SELECT count(*) FILTER (WHERE {_WHOLE}), count(content) FROM frames"
_IN_SPAN = "WHERE run = ? AND sequence BETWEEN ? AND ?"

_Batch = list[tuple[Fields, dict[str, int]]]  # frames, with their pictures' names and sizes


@dataclass(frozen=True)
class Packed:
    copied: Copied
    mark: str
    more: bool  # not everything fitted


def archive_name(data_dir: Path) -> str:
    """With the unit's name, as far as any stick or phone can spell it."""
    with open_log(data_dir, whole=True) as db:
        words = re.findall(r"[A-Za-z0-9]+", stored_name(db) or "")
    made = f"{utc(now_s(data_dir)).astimezone():%Y%m%d-%H%M%S}"
    unit = "-".join(words)[:_NAME_CHARACTERS]
    return ARCHIVES.replace("*", "-".join(filter(None, [unit, made, uuid.uuid4().hex[:6]])))


def pack(data_dir: Path, folder: Path) -> Iterator[tuple[Path, Copied]]:
    """Write archives of all that those already in `folder` lack, and yield each when it is safe."""
    if not folder.is_dir():
        raise LogError(f"{folder} is not a folder; is the stick mounted?")
    mend_if_free(data_dir)
    with open_log(data_dir, whole=True) as source:
        frames = _lacking(source, folder)
        batch = _batch(source, frames, data_dir, STICK_BYTES)
        while True:  # even with no new frame there is one: it carries events and corrected times
            path = folder / archive_name(data_dir)
            yield path, _write(source, batch, data_dir, path)
            if not (batch := _batch(source, frames, data_dir, STICK_BYTES)):
                return


def pack_after(data_dir: Path, path: Path, mark: str = "") -> Packed:
    """One archive of what has come since an earlier one gave `mark`, for a carrier with no folder.

    A mark holds a position in the frames and one in the corrections, each with a digest of what
    was there. Where that differs now (another log, a salvage, an undo), it counts from the start.
    """
    with open_log(data_dir, whole=True) as source:

        def frame_at(key: int) -> str:
            query = "SELECT run, sequence FROM frames WHERE key = ?"
            frame = source.execute(query, [key]).fetchone()
            return _digest((frame, source.execute(f"{_COUNTS} WHERE key <= ?", [key]).fetchone()))

        corrections = _corrections(source)
        states = [state for _, *state in corrections]
        after = known = 0
        if given := re.fullmatch(r"(\d{1,18})-(\w+)-(\d{1,18})-(\w+)", mark, re.ASCII):
            after = int(given[1]) if frame_at(int(given[1])) == given[2] else 0
            known = int(given[3]) if _digest(states[: int(given[3])]) == given[4] else 0
        again = sorted({key for key, *_ in corrections[known:] if key <= after})
        query = "SELECT * FROM frames WHERE key = ?"
        rows = (frame for key in again for frame in named_rows(source, query, key))
        corrected = [(frame, _pictures(source, frame, data_dir)) for frame in rows]
        frames = chain.from_iterable(frame_pages(source, after))
        new = _batch(source, frames, data_dir, PHONE_BYTES)
        last = new[-1][0]["key"] if new else after
        return Packed(
            _write(source, corrected + new, data_dir, path),
            f"{last}-{frame_at(last)}-{len(states)}-{_digest(states)}",
            next(frames, None) is not None,
        )


@contextmanager
def open_archive(path: Path) -> Iterator[ZipFile]:
    """An archive that is within the limits; they are checked before anything is unpacked."""
    try:
        with _Rationed(path) as file, ZipFile(file) as archive:
            members = archive.infolist()
            if any(member.header_offset < 0 for member in members):
                raise BadZipFile("a file lies before its start")
            if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
                raise _too_large(f"{MAX_UNPACKED_BYTES >> 30} GB unpacked")
            # The other methods unpack in one piece, whatever size the member declares.
            if any(m.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for m in members):
                raise LogError("it is not a plain zip; unzip it and name the folder")
            yield archive
    except (BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        remedy = "delete it and pack again"
        raise LogError(f"{path} is no archive, or is damaged ({error}); {remedy}") from error
    except LogError as error:
        raise LogError(f"{path}: {error}") from error


class _Rationed(io.FileIO):
    """ZipFile reads the whole list of files at once, and keeps an object for each."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > MAX_LISTING_BYTES:
            raise _too_large(f"{MAX_LISTING_BYTES >> 20} MB of file names")
        return super().read(size)


def _too_large(limit: str) -> LogError:
    return LogError(f"it is over the limit of {limit}; unzip it and name the folder")


def _lacking(source: sqlite3.Connection, folder: Path) -> Iterator[Fields]:
    """The frames that the folder's archives lack, or of which they lack a correction or an undo."""
    spans = defaultdict(list)
    states: set[tuple] = set()
    for path in folder.glob(ARCHIVES):
        # Whatever a damaged archive held is packed again.
        unread = suppress(LogError, OSError, KeyError, ValueError, TypeError)
        with unread, open_archive(path) as archive:
            for run, first, last, *counts in _listed(archive, _CONTENTS):
                now = source.execute(f"{_COUNTS} {_IN_SPAN}", [run, first, last]).fetchone()
                if now == (*counts, 0)[:2]:  # log formats 1 to 3 had no hashes to count
                    spans[run].append(range(first, last + 1))
            states.update(map(tuple, _listed(archive, _CORRECTIONS)))
    corrected = {key for key, *state in _corrections(source) if tuple(state) not in states}
    for frame in chain.from_iterable(frame_pages(source)):
        if frame["key"] in corrected or not any(
            frame["sequence"] in span for span in spans[frame["run"]]
        ):
            yield frame


def _listed(archive: ZipFile, name: str) -> Any:
    with archive.open(name) as member:
        return json.loads(member.read(MAX_LISTING_BYTES // 2))


def _batch(
    source: sqlite3.Connection, frames: Iterator[Fields], data_dir: Path, most_bytes: int
) -> _Batch:
    """Take as many as fit in one archive."""
    batch, records, size_bytes = [], 0, 0
    for frame in frames:
        batch.append((frame, pictures := _pictures(source, frame, data_dir)))
        records += 1 + (frame["leaf_count"] or 0)
        size_bytes += sum(pictures.values())
        if records >= MAX_RECORDS or size_bytes >= most_bytes:
            break
    return batch


def _pictures(source: sqlite3.Connection, frame: Fields, data_dir: Path) -> dict[str, int]:
    crops = source.execute("SELECT DISTINCT crop FROM leaves WHERE frame_key = ?", [frame["key"]])
    names = [frame_name(frame["run"], frame["sequence"]), *(crop for (crop,) in crops)]
    return {name: size for name in names if (size := stored_bytes(data_dir, name))}


def _write(source: sqlite3.Connection, batch: _Batch, data_dir: Path, path: Path) -> Copied:
    frames, copied = [frame for frame, _ in batch], Copied()
    pictures = sorted({name for _, names in batch for name in names})
    with scratch_folder(path.parent) as work:
        try:
            with closing(connect(work)) as part:
                copy_frames(source, part, frames, copied)
                copy_history(source, part)
                with part:
                    insert(part, "INTO events", _packed_event(source, data_dir))
                states = [state for _, *state in _corrections(part)]
        except sqlite3.Error as error:
            if means_damage(error):  # the source's, whose `open_log` has it salvaged
                raise
            raise LogError(f"cannot pack {data_dir} into {path.parent} ({error})") from error
        with replacing(path) as partial, ZipFile(partial, "w", strict_timestamps=False) as archive:
            archive.writestr(ZipInfo(_CONTENTS), json.dumps(list(_spans(source, frames))))
            archive.writestr(ZipInfo(_CORRECTIONS), json.dumps(states))
            archive.write(work / LOG_FILE, LOG_FILE, ZIP_DEFLATED)
            for name in track(pictures, "packing pictures"):
                with suppress(FileNotFoundError):  # a running daemon has just evicted it
                    archive.write(data_dir / name, name)
                    copied.crops += is_crop(name)
    return copied


def _packed_event(source: sqlite3.Connection, data_dir: Path) -> Fields:
    """Tells the office whose archive it is, and whether the unit's daemon was still at work."""
    clock = clock_of(data_dir)
    facts = {"unit": stored_name(source), "running": is_being_written(data_dir)}
    row = event_record("packed", "packed an archive", "", clock.uptime_s(), facts).row
    run = {"device": device_id(), "run": uuid.uuid4().hex[:12], "sequence": 0}
    return run | clock.stamp(row["uptime_s"]) | row


def _spans(source: sqlite3.Connection, frames: list[Fields]) -> Iterator[tuple]:
    """Each stretch of a run's frames of which none is missing from `frames`."""
    packed = defaultdict(set)
    for frame in frames:
        packed[frame["run"]].add(frame["sequence"])
    query = f"SELECT sequence FROM frames {_IN_SPAN} ORDER BY sequence"
    for run, sequences in packed.items():
        logged = [n for (n,) in source.execute(query, [run, min(sequences), max(sequences)])]
        for inside, stretch in groupby(logged, sequences.__contains__):
            if inside and (numbers := list(stretch)):
                span = run, numbers[0], numbers[-1]
                yield *span, *source.execute(f"{_COUNTS} {_IN_SPAN}", span).fetchone()


def _corrections(db: sqlite3.Connection) -> list[tuple[int, str, int]]:
    return db.execute("SELECT frame_key, id, undone FROM corrections ORDER BY key").fetchall()


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]
