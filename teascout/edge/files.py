"""Logging photos and videos: the one path for `scan --data-dir`, `run` on files, and uploads."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from teascout.core.errors import DatasetError, ImageError
from teascout.core.geo import UNKNOWN_POSE, Pose
from teascout.edge.recorder import Recorder, entry_of
from teascout.edge.replay import Replay
from teascout.inference.judging import Judged
from teascout.inference.scout import Scout
from teascout.log.clock import utc
from teascout.log.known import leaf_places
from teascout.log.rows import Record
from teascout.log.scanned import File, ScannedFiles, has_photo, spans_of
from teascout.log.schema import Fields
from teascout.log.writer import Entry, LogWriter, mend_if_free
from teascout.media.thumbnails import look_of, looks_of
from teascout.media.video import is_video
from teascout.survey.reading import leaf_record


class FileLogger:
    """Logs a photo's leaves as they are judged, and a video's once each, by tracking them.

    `section` gives the one that a person states for a file, which also moves a logged one.
    """

    def __init__(
        self,
        log: LogWriter,
        camera: str = "",
        stated: Pose = UNKNOWN_POSE,
        section: Callable[[Path], str | None] = lambda _: None,
    ) -> None:
        self.labels: Counter[str] = Counter()  # of the leaves logged
        self.known = 0  # files that the log had, under any name
        self.moved = 0  # those of them that were given another section
        self.misdated: dict[str, float] = {}  # files whose camera's clock was reset, with its time
        self.recorder: Recorder | None = None  # of the video in hand
        self._log, self._camera, self._stated, self._section = log, camera, stated, section
        self._files = ScannedFiles(log)
        self._taken: set[str] = set()  # by content; the first of a scan's copies gives the section
        self._copies: list[str] = []

    def take(
        self, scout: Scout, files: Iterable[Path], classify: bool = True
    ) -> Iterator[Judged | ImageError | None]:
        """Each picture that the log lacked, or why a file was skipped; None for other work.

        Without `classify`, a video's results have no leaves, which is quicker. The log is the same.
        """
        try:
            for are_videos, group in groupby(files, is_video):
                if not are_videos:
                    yield from self._photos(scout, group)
                    continue
                for video in group:
                    try:
                        yield from self._video(scout, video, classify)
                    except ImageError as error:
                        yield error
                    self.recorder = None
        finally:
            self._tell()

    def take_judged(self, scout: Scout, judged: Judged, photo: Path) -> str:
        """Log a photo under its result's `source`, unless the log has it; return its content."""
        file = _finished(self._files.identify(photo, judged.result.source))
        if self._is_new(file):
            self._photo(scout, judged, file)
        self._tell()
        return file.hashed.content

    def _photos(self, scout: Scout, photos: Iterable[Path]) -> Iterator[Judged | ImageError | None]:
        def looked_up() -> Iterator[File | ImageError | None]:
            for photo in photos:
                try:
                    file = _finished(self._files.identify(photo))
                    yield file if self._is_new(file) else None
                except ImageError as error:
                    yield error

        def judge(job: File | ImageError | None) -> tuple[Judged | ImageError | None, File | None]:
            if isinstance(job, File):
                return scout.attempt(job.path, self._stated), job
            return job, None

        for judged, file in scout.map(judge, looked_up()):
            is_known = isinstance(judged, Judged) and file and not self._photo(scout, judged, file)
            yield None if is_known else judged

    def _is_new(self, photo: File) -> bool:
        if photo.hashed.content in self._taken:
            self._pass_over(photo, [])
            return False
        rows = self._files.rows(photo)
        if not all(row["content"] for row in rows):
            with suppress(DatasetError):  # it is named when it is judged
                self._files.recognise(photo, rows, *looks_of([photo.path]))
        if has_photo(rows, self._stated.height_m):
            self._pass_over(photo, rows)
            return False
        return True

    def _photo(self, scout: Scout, judged: Judged, photo: File) -> bool:
        """Whether it was logged: only now can it be told from all that earlier formats hold."""
        image_bgr, rows = judged.frame.image_bgr, []
        if earlier := self._files.earlier_fingerprint(photo, judged.result, judged.frame.time_s):
            rows = self._files.rows(photo, earlier)
            self._files.recognise(photo, rows, look_of(image_bgr))
        if photo.hashed.content in self._taken or has_photo(rows, self._stated.height_m):
            self._pass_over(photo, rows)
            return False
        self._taken.add(photo.hashed.content)
        entry = replace(entry_of(scout, judged), image_bgr=image_bgr, look=look_of(image_bgr))
        self._record(photo, [replace(entry, section=self._section(photo.path))])
        return True

    def _video(self, scout: Scout, path: Path, classify: bool) -> Iterator[Judged | None]:
        video = yield from self._files.identify(path)
        self._log.commit()  # which may hold a copy of it
        rows = self._files.rows(video) or self._files.rows(
            video, self._files.earlier_fingerprint(video, None, None)
        )
        self._files.recognise(video, rows)
        endings = self._files.endings(video)
        replay = Replay(scout, path, self._stated, spans_of(rows), {n for n, _ in endings.values()})
        if (yield from replay.is_logged(endings.get(video.hashed.content))):
            entries: list[Entry] = []
            if not replay.damage:
                self._pass_over(video, rows)
        else:
            self._log.record(self._files.video_record(video, None))
            earlier = next((row["section"] for row in rows if row["section"]), None)
            if section := self._section(path) or earlier:
                self._files.state_section(video, rows, section)
            self.recorder = replay.recorder
            for judged, entries in replay.steps(classify):
                self._record(video, entries)
                yield judged
            entries = replay.last_entries()
        self._record(video, entries, self._files.video_record(video, replay.frames, replay.damage))
        if replay.damage:
            raise ImageError(f"{path}: {replay.damage}")

    def _record(self, file: File, entries: list[Entry], *more: Record) -> None:
        marks: Fields = {"fingerprint": file.fingerprint, "content": file.hashed.content}
        marked = [self._dated(replace(entry, camera=self._camera, **marks)) for entry in entries]
        self._log.record(*marked, *more)
        self.labels.update(leaf.label for entry in entries for leaf in entry.result.leaves)

    def _dated(self, entry: Entry) -> Entry:
        if entry.time_s is None or not self._log.clock.doubts(entry.time_s):
            return entry
        self.misdated.setdefault(entry.result.source, entry.time_s)
        return replace(entry, camera_clock_reset=True)

    def _pass_over(self, file: File, rows: list[Fields]) -> None:
        self.known += 1
        self._taken.add(file.hashed.content)
        if not file.seen_before and all(row["fingerprint"] != file.fingerprint for row in rows):
            self._copies.append(str(file.path))
        section = self._section(file.path)
        if section and any(row["section"] != section for row in rows):
            self.moved += 1
            self._files.state_section(file, rows, section)

    def _tell(self) -> None:
        if copies := self._copies:
            message = f"passed over {_some(copies)}: in the log under another name"
            self._log.event("copies", message, self._camera, True, {"files": len(copies)})
        if misdated := self.misdated:
            message = (
                f"the camera's clock was wrong for {_some([*misdated])}, dated "
                f"{utc(next(iter(misdated.values()))):%Y-%m-%d}; the log has the time of this scan "
                "instead, as not trusted. Set the camera's clock"
            )
            self._log.event("misdated", message, self._camera, facts={"files": len(misdated)})


class Upload(NamedTuple):
    is_new: bool
    leaves: list[Fields]  # as `log --format jsonl` has them; the same ones each time


def log_upload(
    data_dir: Path,
    scout: Scout,
    judged: Judged,
    photo: Path,
    name: str,
    section: str | None = None,
    camera: str = "",
    time_s: float | None = None,
) -> Upload:
    """Put a judged photo on the disk, once, beside a daemon or without one.

    `time_s` is the sender's, and dates it if neither the photo nor the unit knows the time.
    """
    judged = replace(judged, result=replace(judged.result, source=name))
    mend_if_free(data_dir)
    with LogWriter(data_dir, guest=True) as log:
        if judged.frame.time_s is None and not log.clock.trusted:
            judged = replace(judged, frame=replace(judged.frame, time_s=time_s))
        logger = FileLogger(log, camera, section=lambda _: section)
        content = logger.take_judged(scout, judged, photo)
        log.commit()
        with log.reading() as db:
            leaves = [leaf_record(db, place) for place in leaf_places(db, content)]
    return Upload(not logger.known, leaves)


def _finished(work: Generator[None, None, File]) -> File:
    try:
        while True:
            next(work)
    except StopIteration as end:
        return end.value


def _some(files: list[str]) -> str:
    return files[0] if len(files) == 1 else f"{len(files):,} files, such as {files[0]}"
