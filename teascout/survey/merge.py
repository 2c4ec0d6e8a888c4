"""Many logs into one. Sources are only read, and repeating a merge finishes or changes nothing."""

import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

from teascout.core.errors import LogError
from teascout.survey.archive import ARCHIVES
from teascout.survey.copying import (
    CROP_PATH,
    MAX_CROP_BYTES,
    Copied,
    copy_frames,
    copy_history,
    frame_pages,
)
from teascout.survey.reading import open_log
from teascout.survey.schema import CROPS_FOLDER, LOG_FILE
from teascout.survey.store import connect

MAX_ARCHIVED_LOG_BYTES = 16 << 30  # some 50 million leaves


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
    for path in (source / CROPS_FOLDER).rglob("*.jpg"):
        try:
            if not path.is_symlink():
                name, size = path.relative_to(source).as_posix(), path.stat().st_size
                copied.crops += _add_crop(data_dir, name, size, path.read_bytes)
        except FileNotFoundError:  # a running daemon has just evicted it
            continue


def _merge_archive(source: Path, data_dir: Path, copied: Copied) -> None:
    try:
        with ZipFile(source) as archive:
            # A data directory that was zipped by hand sits in a folder, perhaps with its journal.
            logs = [name for name in archive.namelist() if name.split("/")[-1] == LOG_FILE]
            if len(logs) != 1:
                raise LogError(f"it holds {len(logs)} logs; unzip it and name each data directory")
            parts = [m for m in archive.infolist() if m.filename in (logs[0], f"{logs[0]}-wal")]
            if sum(part.file_size for part in parts) > MAX_ARCHIVED_LOG_BYTES:
                raise LogError(f"its log is over the limit of {MAX_ARCHIVED_LOG_BYTES >> 30} GB")
            data_dir.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(prefix=".", dir=data_dir) as work:
                extracted = [Path(archive.extract(part, work)) for part in parts]
                _merge_records(extracted[0].parent, data_dir, copied)
            for member in archive.infolist():
                name = member.filename.removeprefix(logs[0].removesuffix(LOG_FILE))
                read = partial(archive.read, member)
                copied.crops += _add_crop(data_dir, name, member.file_size, read)
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        remedy = "delete it and pack again"
        raise LogError(f"{source} is no archive, or is damaged ({error}); {remedy}") from error
    except LogError as error:
        raise LogError(f"{source}: {error}") from error


def _merge_records(source_dir: Path, data_dir: Path, copied: Copied) -> None:
    with open_log(source_dir) as source:
        try:
            with closing(connect(data_dir)) as target:
                for page in frame_pages(source):
                    copy_frames(source, target, page, copied)
                copy_history(source, target)
        except sqlite3.Error as error:
            raise LogError(f"cannot merge {source_dir} into {data_dir} ({error})") from error


def _add_crop(data_dir: Path, name: str, size: int, read: Callable[[], bytes]) -> bool:
    """A crop never changes, so one that is shorter here was cut off, and is copied again."""
    if not CROP_PATH.fullmatch(name) or size > MAX_CROP_BYTES:
        return False
    path = data_dir / name
    if size <= (path.stat().st_size if path.exists() else 0):
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(read())
    return True
