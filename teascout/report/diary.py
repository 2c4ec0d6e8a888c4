"""The estate's diary of spraying, plucking and pruning, as a spreadsheet saves it."""

import re
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

from teascout.core.errors import TeascoutError
from teascout.core.progress import logger
from teascout.core.text import read_table, tidy
from teascout.report.estate import Work
from teascout.survey.section_names import (
    DIVISION_HEADING,
    PLACE_HEADING,
    SECTION_HEADING,
    WITHIN,
    heading,
)

MAX_BYTES = 10_000_000

_PRODUCT_HEADING = heading(r"(product|chemical|material|\w+icide)s?([\W_]*(used|applied|sprayed))?")
_WHOLE_ESTATE = re.compile(r"all( (section|block|field)s)?|(whole|entire) (estate|garden)", re.I)
_TIME_OF_DAY = re.compile(r"[T ]\d\d?:\d\d.*")
_PLAIN = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")


def read_diary(path: Path) -> tuple[Work, ...]:
    """Columns `date` and `work`; `section`, empty for the whole estate; and `product`."""
    rows = read_table(path, ("date", "work"), MAX_BYTES, TeascoutError)
    days = _days(path, {line: row["date"] for line, row in rows})
    headings = list(rows[0][1]) if rows else []
    sections, places, divisions, products = (
        list(filter(kind.fullmatch, headings))
        for kind in (SECTION_HEADING, PLACE_HEADING, DIVISION_HEADING, _PRODUCT_HEADING)
    )
    others = [name for name in headings if name not in ("date", "work", *products)]
    if not (sections or places or divisions) and any(row[n] for _, row in rows for n in others):
        logger.warning(
            f"{path} has no section column, so all its work counts for the whole estate; if one"
            f" of {', '.join(map(repr, others))} names the sections, head it `section`"
        )
    return tuple(
        Work(
            date=day,
            work=row["work"],
            sections=_sections(row, sections or places, divisions),
            product=", ".join(filter(None, (row[name] for name in products))),
        )
        for day, (_, row) in zip(days, rows, strict=True)
    )


def _sections(row: dict[str, str], headings: list[str], divisions: list[str]) -> tuple[str, ...]:
    def listed(chosen: list[str]) -> list[str]:
        names = (tidy(name) for key in chosen for name in re.split("[,;\n]", row[key]))
        return [name for name in names if name and not _WHOLE_ESTATE.fullmatch(name)]

    within = listed(divisions)
    return tuple([WITHIN.join([*within[-1:], name]) for name in listed(headings)] or within)


def _days(path: Path, texts: dict[int, str]) -> list[date]:
    """A spreadsheet writes a whole column one way, so one 13/03 settles every 02/03."""
    readings = [
        {line: _day(text, (*_PLAIN, *formats)) for line, text in texts.items()}
        for formats in (_DAY_FIRST, _MONTH_FIRST)
    ]
    best = max(sum(map(bool, reading.values())) for reading in readings)
    first, *others = (r for r in readings if sum(map(bool, r.values())) == best)
    days = []
    for line, day in first.items():
        if not day or any(other[line] != day for other in others):
            fault = "could be day first or month first" if day else "is not a date"
            remedy = "write it year first, as 2026-03-01"
            raise TeascoutError(f"{path}, line {line}: {texts[line]!r} {fault}; {remedy}")
        days.append(day)
    return days


def _day(text: str, formats: tuple[str, ...]) -> date | None:
    words = re.sub(r"[-/., ]+", " ", _TIME_OF_DAY.sub("", tidy(text))).strip()
    for pattern in formats:
        with suppress(ValueError):
            return datetime.strptime(words, pattern).date()
    return None
