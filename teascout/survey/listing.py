"""What `teascout log` writes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

from teascout.core.errors import LogError
from teascout.core.progress import track
from teascout.log.database import open_log
from teascout.log.schema import Fields
from teascout.survey import formats
from teascout.survey.browsing import choices
from teascout.survey.filters import Filter
from teascout.survey.reading import LEAF_COLUMNS, as_record, leaf_rows
from teascout.survey.sections import known_as

_WIDTHS = {
    **{"time": 20, "label": 22, "confidence": 10, "corrected": 14},
    **{"camera": 12, "section": 10, "source": 0},
}
_SHOWN = (*_WIDTHS, "clock_trusted", "reason", "latitude", "ground_latitude")


@dataclass
class Written:
    leaves: int = 0
    unplaced: int = 0  # of them, with no position: KML and GPX leave these out

    def counting(self, rows: Iterable[Fields]) -> Iterator[Fields]:
        for row in rows:
            self.leaves += 1
            self.unplaced += not formats.is_placed(row)
            yield row


def write_log(
    data_dir: Path, chosen: Filter, output_format: str, out: TextIO, progress: bool = False
) -> Written:
    with open_log(data_dir) as db:
        columns = _SHOWN if output_format == "table" else tuple(LEAF_COLUMNS)
        written = Written()
        rows: Iterable[Fields] = written.counting(leaf_rows(db, chosen, columns))
        if progress:
            rows = track(rows, "writing leaves")
        if output_format == "jsonl":
            formats.write_jsonl(map(as_record, rows), out)
        elif output_format == "table":
            formats.write_table(map(_cells, rows), _WIDTHS, out)
        else:
            formats.WRITERS[output_format](rows, LEAF_COLUMNS, out)
        return written


def respelt(data_dir: Path, typed: Filter) -> Filter:
    """With the log's own names. An unknown one would find nothing, and read as a clean estate."""
    if typed.camera is None and typed.section is None:
        return typed
    known = choices(data_dir, typed.outlines, typed.cameras)
    camera = _one_of(typed.camera, known.cameras, "camera")
    return replace(typed, camera=camera, section=_one_of(typed.section, known.sections, "section"))


def _one_of(typed: str | None, known: list[str], kind: str) -> str | None:
    if typed is None or typed in known:
        return typed
    if (name := known_as(typed, known)) not in known:
        raise LogError(
            f"this log knows no {kind} {typed!r}; it has {', '.join(filter(None, known)) or 'none'}"
            + ". Give --sections or --estate if the name is theirs" * (kind == "section")
        )
    return name


def _cells(row: Fields) -> list[str]:
    time = formats.wall_clock(row["time"]) + ("" if row["clock_trusted"] else "?")
    names = (row[name] or "" for name in ("corrected", "camera", "section", "source"))
    return [time, *formats.verdict_cells(row), *names]
