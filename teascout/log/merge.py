"""Many logs into one. Sources are only read, and repeating a merge finishes or changes nothing."""

import io
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from teascout.core.errors import LogError
from teascout.core.progress import track
from teascout.log.archive import ARCHIVES, open_archive
from teascout.log.copying import Copied, apply_history, copy_frames, copy_history, frame_pages
from teascout.log.database import connect, open_log
from teascout.log.pictures import is_crop, is_picture, stored_bytes
from teascout.log.schema import CROPS_FOLDER, LOG_FILE


def merge(sources: Iterable[Path], data_dir: Path) -> Iterator[tuple[Path, Copied | LogError]]:
    """Yield each log or archive with what it added, or with why it was skipped."""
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
    _merge_records(source, data_dir, copied)
    for path in track((source / CROPS_FOLDER).rglob("*.jpg"), "copying pictures"):
        name = path.relative_to(source).as_posix()
        with suppress(FileNotFoundError):  # a running daemon has just evicted it
            size_bytes = stored_bytes(source, name)
            _add_picture(data_dir, name, size_bytes, partial(io.FileIO, path), copied)


def _merge_archive(source: Path, data_dir: Path, copied: Copied) -> None:
    with open_archive(source) as archive:
        # A data directory that was zipped by hand sits in a folder, perhaps with its journal.
        logs = [name for name in archive.namelist() if name.split("/")[-1] == LOG_FILE]
        if len(logs) != 1:
            raise LogError(f"it holds {len(logs)} logs; unzip it and name each data directory")
        parts = [m for m in archive.infolist() if m.filename in (logs[0], f"{logs[0]}-wal")]
        data_dir.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=data_dir) as work:
            extracted = [Path(archive.extract(part, work)) for part in parts]
            _merge_records(extracted[0].parent, data_dir, copied)
        for member in track(archive.infolist(), "copying pictures"):
            name = member.filename.removeprefix(logs[0].removesuffix(LOG_FILE))
            _add_picture(data_dir, name, member.file_size, partial(archive.open, member), copied)


def _merge_records(source_dir: Path, data_dir: Path, copied: Copied) -> None:
    with open_log(source_dir, whole=True) as source:
        try:
            with closing(connect(data_dir)) as target:
                copy_history(source, target)  # which says what videos are copies of one another
                for page in track(frame_pages(source), "merging records"):
                    copy_frames(source, target, page, copied)
                apply_history(target)
        except sqlite3.Error as error:
            raise LogError(f"cannot merge {source_dir} into {data_dir} ({error})") from error


def _add_picture(
    data_dir: Path, name: str, size_bytes: int, opened: Callable[[], IO[bytes]], copied: Copied
) -> None:
    """A picture never changes, so one that is shorter here was cut off, and is copied again."""
    if is_picture(name, size_bytes) and size_bytes > stored_bytes(data_dir, name):
        (data_dir / name).parent.mkdir(parents=True, exist_ok=True)
        with opened() as picture, (data_dir / name).open("wb") as copy:
            shutil.copyfileobj(picture, copy)
        copied.crops += is_crop(name)
