"""Reading a TOML file that a person typed into a pydantic model."""

import re
import sys
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from teascout.core.errors import TeascoutError
from teascout.core.text import read_text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_BYTES = 1_000_000

M = TypeVar("M", bound=BaseModel)

# The usual causes of a line that is not TOML, and their fixes. The first that fits is given.
_HINTS = {
    "[\u2018\u2019\u201c-\u201e]": 'use straight quotes ("), not curly ones',
    "[\u00a0\u202f\u200b\u3000]": "replace its special spaces by plain ones",
    r'"[^"]*\\': "put a path with backslashes in single quotes, as in 'C:\\photos'",
    r"^\s*(;|//)": "begin a comment with #",
    r"=\s*-?\d+,\d+\s*(#|$)": "write a number with a point and no commas, as in 1500.5",
    r"=\s*-?0\d+\s*(#|$)": "drop the number's leading zeros, or put it in quotes",
    r"(?i)=\s*(true|false|yes|no|on|off)\s*(#|$)": "write true or false, in lower case",
    r"^\s*\w+\s*:": "write key = value",
    r"""^\s*(?![-\w.]+\s*=)[^"'=\[]+=|^[^"'=]*[^\0-\x7f][^"'=]*=""": "put the key in quotes",
    r"""^[^=]*=\s*[^\s"'\[{]""": "put text in quotes",
}
_STATEMENT = re.compile(r"^[ \t]*(\[|[^#{\s].*=)", re.MULTILINE)


class SettingsError(TeascoutError):
    """A file of settings cannot be read or used."""


# Each error is raised from None, and never quotes a line, because a line may hold a password.
def read_toml(path: Path, model: type[M]) -> M:
    text = read_text(path, MAX_BYTES, SettingsError)
    try:
        return model.model_validate(_parsed(text, path))
    except ValidationError as error:
        line = _line_of(error.errors()[0]["loc"], text)
        where = f"{path}, line {line}" if line else path
        raise SettingsError(f"{where}: {explained(error)}") from None


def explained(error: ValidationError) -> str:
    """The first fault, and where it is."""
    first = error.errors()[0]
    where = " ".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
    what = first["msg"].removeprefix("Value error, ").replace("valid tuple", "list in [ ]")
    what = "no such key belongs here" if first["type"] == "extra_forbidden" else what
    return f"{where}: {what}" if where else what


def _parsed(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text + "\n")  # so that a fault on the last line has a number too
    except (ValueError, RecursionError) as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1][:500] if number else ""
        hint = next((f"; {fix}" for sign, fix in _HINTS.items() if re.search(sign, line)), "")
        hint = "; give each key and table once" if str(error).startswith("Cannot") else hint
        raise SettingsError(f"{path} is not valid TOML: {error}{hint}") from None


def _line_of(keys: Sequence[str | int], text: str) -> int | None:
    """The line that gives this value or, if it is missing, that begins its table.

    The parser keeps no positions, so this seeks the shortest start of the file that has it.
    """
    starts = [match.start() for match in _STATEMENT.finditer(text)]
    ends = [*starts[1:], len(text)]

    def depth(statement: int) -> int:
        for end in ends[statement : statement + 50]:  # a value may run over several lines
            with suppress(ValueError):
                return _depth(keys, tomllib.loads(text[:end]))
        return len(keys)

    if not (reached := _depth(keys, tomllib.loads(text))):
        return None
    first = bisect_left(range(len(starts)), reached, hi=len(starts) - 1, key=depth)
    return text.count("\n", 0, starts[first]) + 1


def _depth(keys: Sequence[str | int], values: Any) -> int:
    """How many of the nested keys are there."""
    for depth, key in enumerate(keys):
        try:
            values = values[key]
        except (LookupError, TypeError):
            return depth
    return len(keys)
