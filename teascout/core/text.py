"""Reading the text files and tables that people type, or save from a spreadsheet."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from teascout.core.errors import TeascoutError

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_BLANK = re.compile("[\u034f\u115f\u1160\u2800\ufe00-\ufe0f]")  # marks and fillers with no ink
_ZERO_WIDTH = "\u200b\u200e\u200f\u2060\ufeff"  # they come along when a name is pasted
_KEPT_WHOLE = "\u0e33\u0eb3\u0edc\u0edd"  # Thai and Lao keys, which NFKC splits in two
_HEADER_WITHIN_LINES = 20
_END = "\uffff"  # no text has it; it ends up in a cell only if an open quote swallows the rest


def read_bytes(path: Path, max_bytes: int, fault: type[TeascoutError]) -> bytes:
    """A whole file. One over the limit is refused unread."""
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            # A pipe has no size. Asking for `max_bytes` of every file would reserve that much.
            content = file.read(size or max_bytes + 1) if size <= max_bytes else b""
    except OSError as error:
        raise fault(f"{path}: {error.strerror}") from None
    if max(size, len(content)) > max_bytes:
        raise fault(f"{path} is over the limit of {max_bytes / 1e6:g} MB; is it the right file?")
    return content


def read_text(path: Path, max_bytes: int, fault: type[TeascoutError]) -> str:
    """UTF-8, with or without a byte-order mark; every line of the result ends in a line feed."""
    try:
        text = read_bytes(path, max_bytes, fault).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise fault(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from None
    if "\0" in text:
        raise fault(f"{path} is not UTF-8 text; save it as UTF-8")
    return re.sub("\r+\n?", "\n", text)


def read_json(path: Path, max_bytes: int, fault: type[TeascoutError]) -> Any:
    try:
        return json.loads(read_bytes(path, max_bytes, fault))
    except json.JSONDecodeError as error:
        where = f"{path}, line {error.lineno}, column {error.colno}"
        raise fault(f"{where}: not valid JSON ({error.msg}); export it again") from None
    except UnicodeDecodeError:
        raise fault(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError):
        raise fault(f"{path} is not valid JSON; export it again") from None


def read_table(
    path: Path, columns: Sequence[str], max_bytes: int, fault: type[TeascoutError]
) -> list[tuple[int, dict[str, str]]]:
    """Each row's line number, and its cells by lower-case heading.

    The header is the first row that has all of `columns`, split by commas, semicolons or tabs.
    """
    text = read_text(path, max_bytes, fault) + f"\n{_END}"
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        header: list[str] = []
        rows, line = [], 1
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if row == [_END] or (not header and line > _HEADER_WITHIN_LINES):
                    break
                if not header:
                    if set(columns) <= set(headings := list(map(folded, cells))):
                        header = headings
                elif row and row[-1].endswith(_END):
                    raise csv.Error("a quote is never closed")
                elif any(cells[len(header) :]):
                    raise csv.Error(f"more cells than headings; quote those that hold {delimiter}")
                elif any(cells):
                    padded = cells + [""] * len(header)
                    rows.append((line, dict(zip(header, padded, strict=False))))
                line = reader.line_num + 1
        except csv.Error as error:
            raise fault(f"{path}, line {line}: {error}") from None
        if header:
            return rows
    raise fault(f"{path} needs a header row with the columns {', '.join(columns)}")


def folded(name: str) -> str:
    """One spelling of names that differ only in letter case, or in how macOS stores accents."""
    return unicodedata.normalize("NFC", name).casefold()


def printable(text: str) -> str:
    """Without what would steer a terminal, or is not allowed in XML."""
    return text if text.isprintable() else _UNPRINTABLE.sub("\ufffd", text)


def bare(name: str) -> str:
    """A key that names share if they differ only in case, in encoding, or in what is invisible."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return "".join(c for c in plain if unicodedata.category(c) != "Cf" and not _BLANK.match(c))


def tidy(name: str) -> str:
    """One spelling of names that look the same, whichever program or keyboard wrote them."""
    plain = unicodedata.normalize("NFKC", name).replace("\0", " ")
    for letter in _KEPT_WHOLE:
        plain = plain.replace(unicodedata.normalize("NFKC", letter), letter)
    return " ".join(plain.strip(_ZERO_WIDTH).split())
