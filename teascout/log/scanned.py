"""What a log has of the files that are being scanned into it."""

import json
from collections import defaultdict
from collections.abc import Generator
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from teascout.core.errors import ImageError
from teascout.core.results import Flaw, Result
from teascout.log.database import named_rows
from teascout.log.fingerprints import Hashed, Start, hashing
from teascout.log.known import copies_of, needs_second_look, stated_m
from teascout.log.rows import Record, section_record
from teascout.log.schema import FILE_STATE, LOST_LEAVES, SECTION, Fields, logged_flaw
from teascout.log.writer import LogWriter
from teascout.media.video import is_video

_ZONE_STEP_S = 900  # a photo's local time reads otherwise in another zone, by steps of this


@dataclass(frozen=True)
class File:
    path: Path
    start: Start
    fingerprint: str
    hashed: Hashed
    seen_before: bool  # by this log, under this name


class Span(NamedTuple):
    """The frames of a video from `since` up to `reached`, as one scan logged them."""

    since: int
    reached: int
    stated_m: float | None
    too_far: bool  # some of them were


class ScannedFiles:
    def __init__(self, log: LogWriter) -> None:
        self._log = log

    def identify(self, path: Path, name: str | None = None) -> Generator[None, None, File]:
        """A file that has not changed is hashed once, not at each start of a watched folder."""
        try:
            if path.exists() and not path.is_file():  # to open a FIFO would wait for ever
                raise ImageError(f"{path}: not a file")
            status, start = path.stat(), Start.of(path)
            fingerprint = start.fingerprint(name or path.name)
            key = f"{FILE_STATE}{fingerprint} {status.st_mtime_ns} {status.st_ctime_ns}"
            noted = self._log.recall(key)
            hashed = Hashed(*json.loads(noted)) if noted else (yield from hashing(path))
        except OSError as error:
            raise ImageError(f"{path}: {error.strerror}") from error
        if not noted:
            marks = hashed.marks if is_video(path) else ""
            self._log.record(state={key: json.dumps([*astuple(hashed)[:2], marks])})
        return File(path, start, fingerprint, hashed, bool(noted))

    def rows(self, file: File, earlier: str | None = None) -> list[Fields]:
        """Its frames, with their `section`. `earlier` is its fingerprint under another name."""
        query = f"SELECT *, {SECTION} AS section FROM frames f WHERE "
        with self._log.reading() as db:
            copies = copies_of(db, file.hashed.content, self._video(file))
            rows = [row for c in copies for row in named_rows(db, f"{query} content = ?", c)]
            by_name = f"{query} fingerprint = ? AND content IS NULL"
            return rows + named_rows(db, by_name, earlier or file.fingerprint)

    def earlier_fingerprint(
        self, file: File, photo: Result | None, time_s: float | None
    ) -> str | None:
        """Where a log of an earlier format has the file under another name."""
        kind = _kind(photo.width, photo.height, time_s) if photo else None
        logged = self._named_only.get(kind, {})
        return next(
            (
                mark
                for name, marks in logged.items()
                if (mark := file.start.fingerprint(name)) in marks
            ),
            None,
        )

    def recognise(self, file: File, rows: list[Fields], look: bytes | None = None) -> None:
        """Give the rows of an earlier format what it did not keep."""
        for fingerprint in {row["fingerprint"] for row in rows if not row["content"]}:
            row = {"fingerprint": fingerprint, "content": file.hashed.content, "look": look}
            self._log.record(Record("files", row))

    def state_section(self, file: File, rows: list[Fields], section: str) -> None:
        contents = {file.hashed.content, *(row["content"] for row in rows if row["content"])}
        self._log.record(*(section_record(content, section) for content in contents))

    def endings(self, video: File) -> dict[str, tuple[int, str | None]]:
        """Of each copy that was read to its end: its frames, and why it has no more."""
        query = "SELECT frames, damage FROM videos WHERE content = ? AND frames NOT NULL"
        with self._log.reading() as db:
            copies = copies_of(db, video.hashed.content, self._video(video))
            return {copy: row for copy in copies for row in db.execute(query, [copy])}

    def video_record(self, video: File, frames: int | None, damage: str | None = None) -> Record:
        return Record("videos", vars(video.hashed) | {"frames": frames, "damage": damage})

    def _video(self, file: File) -> Fields | None:
        return self.video_record(file, None).row if is_video(file.path) else None

    @cached_property
    def _named_only(self) -> dict[tuple | None, dict[str, set[str]]]:
        """Fingerprints by name, in groups that spare a photo the trial of every name."""
        query = (
            "SELECT fingerprint, source, width, height, time_s FROM frames"
            " INDEXED BY frames_by_file WHERE fingerprint NOT NULL AND content IS NULL GROUP BY 1"
        )
        groups: dict[tuple | None, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        with self._log.reading() as db:
            for fingerprint, source, width, height, time_s in db.execute(query):
                kind = None if is_video(Path(source)) else _kind(width, height, time_s)
                groups[kind][Path(source).name].add(fingerprint)
        return groups


def has_photo(rows: list[Fields], height_m: float | None) -> bool:
    """Whether a photo with these rows needs no further look."""
    return any(
        row["reason"] != LOST_LEAVES and not needs_second_look(row, height_m) for row in rows
    )


def spans_of(rows: list[Fields]) -> list[Span]:
    """What a video's rows account for, less what has lost leaves."""
    groups: dict[tuple, list[Fields]] = defaultdict(list)
    untracked = all(row["count"] == 1 for row in rows)  # as before release 0.4.0
    tallied = sum(row["count"] for row in rows if row["reached"] is None)
    for row in rows:
        whole = (row["frame"], row["frame"] + 1) if untracked else (0, tallied)
        span = whole if row["reached"] is None else (row["since"], row["reached"])
        groups[(*span, stated_m(row))].append(row)
    return [
        Span(
            since, reached, stated, any(logged_flaw(row["reason"]) == Flaw.TOO_FAR for row in group)
        )
        for (since, reached, stated), group in groups.items()
        if all(row["reason"] != LOST_LEAVES or row["reached"] is None for row in group)
    ]


def _kind(width: int, height: int, time_s: float | None) -> tuple[int, int, int | None]:
    """A photo's own time has no digits past the millisecond; that of its scan has."""
    is_own = time_s is not None and time_s == round(time_s, 3)
    return width, height, int(time_s or 0) % _ZONE_STEP_S if is_own else None
