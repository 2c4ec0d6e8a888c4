"""How sections are named in maps, tables and folders, and when two spellings are one name."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from teascout.core.progress import logger
from teascout.core.text import bare, folded, printable, tidy

WITHIN = " / "  # between a division and its section


def heading(words: str) -> re.Pattern[str]:
    """Matches one of `words` as a lower-case heading, such as `field_no` or `blocks`."""
    tail = r"(s|\(s\))?[\W_]*(no|num|number|name|nm|id|code|ref)?s?\.?"
    return re.compile(rf"(tea[\W_]*)?({words}){tail}")


SECTION_HEADING = heading("section|block|field")
PLACE_HEADING = heading("sec|blk|fld|plot|parcel|lot|zone|location|place|where")
DIVISION_HEADING = heading("division|divn?")

_NAME_FIELDS = ("section", "name", "block", "field", SECTION_HEADING, "id", PLACE_HEADING)
_CAMERAS_FOLDER = (
    r"DCIM|Camera|DJI_\w+|\d{3}(MEDIA|ANDRO|APPLE|CANON|GOPRO|MSDCF|NIKON|OLYMP|_\w{4})"
)
_DAY = r"20\d\d([-_. ]?\d\d){2}|(\d\d?[-_. ]){2}20\d\d"
_NO_SECTION = re.compile(f"{_CAMERAS_FOLDER}|{_DAY}")


def name_in(fields: Mapping[str, Any], name_field: str | None) -> str:
    """A shape's name, or nothing."""
    given = _texts(fields)
    for wanted in [re.escape(folded(name_field).strip())] if name_field else _NAME_FIELDS:
        for key, text in given.items():
            if re.fullmatch(wanted, key):
                return text
    return ""


def division_in(fields: Mapping[str, Any]) -> list[str]:
    return [text for key, text in _texts(fields).items() if DIVISION_HEADING.fullmatch(key)]


def told_apart(name: str, groups: Sequence[Sequence[str]]) -> list[str]:
    """`name` in each of several groups, after whatever that group has and not all others."""
    tidied = [list(dict.fromkeys(filter(None, map(tidy, group)))) for group in groups]
    shared = set.intersection({*map(_key, tidied[0])}, *({*map(_key, group)} for group in tidied))
    return [WITHIN.join([*(p for p in group if _key(p) not in shared), name]) for group in tidied]


def known_as(name: str, known: Collection[str]) -> str:
    """The known name that differs from it only in capitals or spaces, else the name itself."""
    name = tidy(name)
    if name in known:
        return name
    alike = [other for other in known if _key(other) == _key(name)]
    return alike[0] if len(alike) == 1 else name


def folder_sections(files: Iterable[Path]) -> dict[Path, str]:
    """Each file's nearest folder that is named neither by a camera nor for a day."""
    sections, folders = {}, defaultdict(set)
    for file in files:
        above = (file.parent.resolve() / file.name).parents
        folder = next(each for each in above if not _NO_SECTION.fullmatch(each.name))
        sections[file] = printable(tidy(folder.name))
        folders[sections[file]].add(folder)
    for name, same in folders.items():
        if len(same) > 1:
            logger.warning(
                f"{len(same)} folders are named {name}, and are one section;"
                " if they are not, scan each with its own --section"
            )
    return sections


def natural_order(name: str) -> list[tuple[int, str]]:
    """A key that puts 9 before 10."""
    return [(len(digits), digits + text) for digits, text in re.findall(r"(\d*)(\D*)", name)]


def _texts(fields: Mapping[str, Any]) -> dict[str, str]:
    texts = {
        folded(key).strip(): tidy(f"{value:.15g}" if isinstance(value, float) else str(value))
        for key, value in fields.items()
        if value is not None and not (isinstance(value, float) and math.isnan(value))
    }
    return {key: text for key, text in texts.items() if text}


@lru_cache(maxsize=10_000)
def _key(name: str) -> str:
    """A gap between digits counts, so that `1 1` is not `11`."""
    return re.sub(r"(?<!\d) | (?!\d)", "", tidy(bare(re.sub("[_/]", " ", name))))
