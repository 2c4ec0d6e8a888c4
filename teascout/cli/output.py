"""What `scan` and `log` print."""

import io
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TextIO

from teascout.core.results import Result
from teascout.survey.formats import (
    WRITERS,
    Columns,
    Row,
    saving_text,
    wall_clock,
    write_jsonl,
    write_table,
)
from teascout.survey.reading import LEAF_COLUMNS, Period, as_record, leaf_rows, open_log

_BOX = ("x1", "y1", "x2", "y2")
_SCAN_COLUMNS: Columns = {
    "source": str,
    "frame": int,
    "assessed": bool,
    **dict.fromkeys([*_BOX, "score"], float),
    "label": str,
    "confidence": float,
    "reason": str,
    "latitude": float,
    "longitude": float,
    "height_source": str,
    **dict.fromkeys(["ground_latitude", "ground_longitude", "ground_error_m"], float),
}
_SCAN_WIDTHS = {"label": 22, "confidence": 10, "box": 19, "frame": 5, "source": 0}
_LOG_WIDTHS = {"time": 20, "label": 22, "confidence": 10, "camera": 12, "source": 0}


def print_results(results: Iterable[Result], output_format: str) -> None:
    """Print each result as it arrives. A frame with no leaves, or not assessed, has a row too."""
    out = utf8_stdout(line_buffering=True)
    rows = (row for result in results for row in _scan_rows(result))
    if output_format == "jsonl":
        for result in results:
            out.write(json.dumps(result.record()) + "\n")
    elif output_format == "table":
        write_table(map(_scan_cells, rows), _SCAN_WIDTHS, out)
    else:
        WRITERS[output_format](rows, _SCAN_COLUMNS, out)


def print_log(
    data_dir: Path, period: Period, labels: Sequence[str], output_format: str, path: Path | None
) -> None:
    shown = ("time", "clock_trusted", "label", "reason", "confidence", "camera", "source")
    columns = shown if output_format == "table" else tuple(LEAF_COLUMNS)
    with open_log(data_dir) as db:
        rows = leaf_rows(db, period, labels, columns)
        with saving_text(path) if path else nullcontext(utf8_stdout()) as out:
            _write_log(rows, output_format, out)


def _write_log(rows: Iterable[Row], output_format: str, out: TextIO) -> None:
    if output_format == "jsonl":
        write_jsonl(map(as_record, rows), out)
    elif output_format == "table":
        write_table(map(_log_cells, rows), _LOG_WIDTHS, out)
    else:
        WRITERS[output_format](rows, LEAF_COLUMNS, out)


def utf8_stdout(line_buffering: bool = False) -> TextIO:
    """The formats are UTF-8 whatever the locale, and CSV chooses its own line ends."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            encoding="utf-8", errors="backslashreplace", newline="", line_buffering=line_buffering
        )
    return sys.stdout


def _scan_rows(result: Result) -> Iterator[Row]:
    frame = result.record() | {"height_source": result.pose and result.pose.height_source}
    if not result.leaves:
        yield frame | {"reason": result.reason or "no leaves found"}
    for leaf in result.leaves:
        ground = {f"ground_{k}": v for k, v in vars(leaf.ground).items()} if leaf.ground else {}
        yield frame | leaf.record() | dict(zip(_BOX, leaf.box, strict=True)) | ground


def _scan_cells(row: Row) -> list[str]:
    frame, source = str(row["frame"]), row["source"]
    if not row["assessed"]:
        return ["not assessed", "", "", frame, f"{source} ({row['reason']})"]
    if "label" not in row:
        return [row["reason"], "", "", frame, source]
    return [*_verdict(row), " ".join(f"{row[side]:.0f}" for side in _BOX), frame, source]


def _log_cells(row: Row) -> list[str]:
    time = wall_clock(row["time"]) + ("" if row["clock_trusted"] else "?")
    return [time, *_verdict(row), row["camera"], row["source"]]


def _verdict(row: Row) -> tuple[str, str]:
    if row.get("reason"):
        return f"{row['label']}: {row['reason']}", ""
    return row["label"], f"{row['confidence']:.2f}"
