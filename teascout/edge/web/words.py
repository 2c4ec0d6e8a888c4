"""teascout's sentences, for someone who has a phone and no shell."""

import re
from pathlib import Path

from pydantic import ValidationError

_FOR_A_SHELL = re.compile(r"`|(^|\s)--[a-z]|\b(sudo|pip) |TEASCOUT_|run this")
_EXCEPTION = re.compile(r" \(\w+\(.*\)\)")  # as in "it does not run (KeyError(3))"
_FIXED_WORDS = {
    "extra_forbidden": "this request takes no '{}'",
    "missing": "this request needs '{}'",
    "string_too_long": "the {} is too long",
    "string_too_short": "the {} is empty",
    "json_invalid": "this request needs a JSON object",
    "model_type": "this request needs a JSON object",
}


def plain(message: str, data_dir: Path) -> str:
    """A message is a cause and its fixes, with semicolons between. Those that are typed go."""
    cause, *fixes = message.split("; ")
    words = "; ".join([cause, *(fix for fix in fixes if not _FOR_A_SHELL.search(fix))])
    words = _EXCEPTION.sub("", words)
    words = re.sub(rf"{re.escape(str(data_dir))}(?:[/\\]([^\s:;,]+))?", _place, words)
    return re.sub(r"\b(the|no) daemon\b", r"\1 camera program", words).replace("`", "")


def what_is_wrong(error: ValidationError) -> str:
    """With a request's first faulty value. A validator of teascout's own words that itself."""
    first = error.errors()[0]
    if first["type"] == "value_error":
        return str(first["ctx"]["error"])
    name = first["loc"][0] if first["loc"] else ""
    return _FIXED_WORDS.get(first["type"], "the value of '{}' cannot be used").format(name)


def _place(path: re.Match[str]) -> str:
    return f"the device's {Path(path[1]).name if path[1] else 'data folder'}"
