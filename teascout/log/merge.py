"""Many logs into one. Sources are only read, and repeating a merge finishes or changes nothing."""

import io
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO
from zipfile import ZipInfo

from teascout.core.errors import LogError
from teascout.core.files import scratch_folder
from teascout.core.progress import track
from teascout.log.archive import ARCHIVES, open_archive
from teascout.log.copying import Copied, apply_history, copy_frames, copy_history, frame_pages
from teascout.log.crops import floor_bytes, free_bytes
from teascout.log.database import connect, means_damage, open_log, suspected
from teascout.log.known import held_as
from teascout.log.pictures import frame_name, is_crop, is_picture, stored_bytes
from teascout.log.salvage import is_damaged
from teascout.log.schema import CORRECTED, LOG_FILE, Fields
from teascout.log.totals import Totals, shortfall
from teascout.log.writer import LogWriter, mend_if_free

_RECORDS_FLOOR = 0.5  # of the free space at which pictures stop

_Opener = Callable[[], IO[bytes]]
_Pictures = Callable[[str], tuple[int, _Opener]]  # a source's, by name; the size is 0 if absent


def merge(sources: Iterable[Path], data_dir: Path) -> Iterator[tuple[Path, Copied | LogError]]:
    """Yield each log or archive with what it added, or with why it was skipped."""
    mend_if_free(data_dir)
    for named in sources:
        found = _sources_in(named)
        if not found:
            yield named, LogError(f"{named} is no data directory or archive, and holds none")
        for source in found:
            copied = Copied()
            try:
                (_merge_folder if source.is_dir() else _merge_archive)(source, data_dir, copied)
            except LogError as error:
                yield source, error
            except OSError as error:  # a bad spot on the stick is no reason to leave the others
                yield source, LogError(f"cannot merge {source} into {data_dir} ({error})")
            else:
                yield source, copied


def _sources_in(path: Path) -> list[Path]:
    """Itself; or, for a stick, the archives and data directories at its top."""
    if (path / LOG_FILE).is_file():
        return [path, *sorted(path.glob(ARCHIVES))]
    if path.is_file():
        return [path.parent if path.name == LOG_FILE else path]
    logs = (log.parent for log in path.glob(f"[!.]*/{LOG_FILE}"))
    return sorted([*path.glob(ARCHIVES), *logs])


def _merge_folder(source: Path, data_dir: Path, copied: Copied) -> None:
    def picture(name: str) -> tuple[int, _Opener]:
        return stored_bytes(source, name), partial(io.FileIO, source / name)

    _merge_log(source, data_dir, picture, copied)
    if source.resolve() != data_dir.resolve() and (lost := shortfall(source)):
        _tell(data_dir, f"{source} has lost {lost}; `teascout pack` there tells more")


def _merge_archive(source: Path, data_dir: Path, copied: Copied) -> None:
    with open_archive(source) as archive:
        # A data directory that was zipped by hand sits in a folder, perhaps with its journal.
        logs = [name for name in archive.namelist() if name.split("/")[-1] == LOG_FILE]
        if len(logs) != 1:
            raise LogError(f"it holds {len(logs)} logs; unzip it and name each data directory")
        members = {
            m.filename.removeprefix(logs[0].removesuffix(LOG_FILE)): m for m in archive.infolist()
        }
        parts = [members[name] for name in (LOG_FILE, f"{LOG_FILE}-wal") if name in members]

        def picture(name: str) -> tuple[int, _Opener]:
            member = members.get(name, ZipInfo())
            return member.file_size, partial(archive.open, member)

        _keep_floor(data_dir, sum(part.file_size for part in parts))
        with scratch_folder(data_dir) as work:
            extracted = [Path(archive.extract(part, work)) for part in parts]
            _merge_log(extracted[0].parent, data_dir, picture, copied)


def _merge_log(source_dir: Path, data_dir: Path, picture: _Pictures, copied: Copied) -> None:
    """Records first, since they matter more where space is short."""
    with open_log(source_dir, whole=True) as source:
        try:
            _keep_floor(data_dir)
            was_whole = not shortfall(data_dir)
            with closing(connect(data_dir)) as target:
                copy_history(source, target)  # which says what videos are copies of one another
                for page in track(frame_pages(source), "merging records"):
                    _keep_floor(data_dir)
                    copy_frames(source, target, page, copied)
                apply_history(target)
                if was_whole:
                    Totals.of(target).note(data_dir)
                for frame in track(chain.from_iterable(frame_pages(source)), "copying pictures"):
                    _add_pictures(target, frame, data_dir, picture, copied)
        except sqlite3.Error as error:
            if means_damage(error):
                ours = suspected(data_dir, error)  # which has the next line read all of it
                if is_damaged(data_dir):
                    raise ours from error
                raise  # for the source's `open_log` to tell
            raise LogError(f"cannot merge {source_dir} into {data_dir} ({error})") from error
    if copied.left_out:
        _tell(
            data_dir,
            f"{copied.left_out} pictures were not merged, to keep space for records; "
            "free some, and merge again",
        )


def _add_pictures(
    target: sqlite3.Connection, frame: Fields, data_dir: Path, picture: _Pictures, copied: Copied
) -> None:
    """Those that the log now refers to. One that is shorter here was cut off, and comes again."""
    if not (held := held_as(target, frame)):
        return
    query = f"SELECT crop, {CORRECTED} NOT NULL FROM leaves l WHERE frame_key = ? AND crop NOT NULL"
    wanted = dict(target.execute(query, [held["key"]]))
    wanted[frame_name(held["run"], held["sequence"])] = any(wanted.values())
    for name, is_reviewed in wanted.items():
        size_bytes, opened = picture(name)
        if not is_picture(name, size_bytes) or size_bytes <= stored_bytes(data_dir, name):
            continue
        if not _has_room(data_dir, size_bytes, _RECORDS_FLOOR if is_reviewed else 1):
            copied.left_out += 1
            continue
        (data_dir / name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError), opened() as file, (data_dir / name).open("wb") as copy:
            shutil.copyfileobj(file, copy)  # unless a running daemon has just evicted it
            copied.crops += is_crop(name)


def _has_room(data_dir: Path, size_bytes: int, floor_share: float) -> bool:
    floor = floor_bytes(shutil.disk_usage(data_dir).total)
    return free_bytes(data_dir) - size_bytes >= floor * floor_share


def _keep_floor(data_dir: Path, size_bytes: int = 0) -> None:
    data_dir.mkdir(parents=True, exist_ok=True)
    if not _has_room(data_dir, size_bytes, _RECORDS_FLOOR):
        raise LogError(f"the disk of {data_dir} is nearly full; free some space, and merge again")


def _tell(data_dir: Path, loss: str) -> None:
    with LogWriter(data_dir, guest=True) as log:
        log.event("loss", loss)
