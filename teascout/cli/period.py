"""The `--since` and `--until` options."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from teascout.survey.filters import Period

Since = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="From this local date or time: 2026-03-01 [14:30]."),
]
Until = Annotated[
    str | None, typer.Option(metavar="TIME", help="Up to this time, or through this date.")
]


def period(since: str | None, until: str | None) -> "Period":
    from teascout.survey.filters import ALL_TIME, Period

    since_s = _seconds(since, "--since") if since else ALL_TIME.since_s
    until_s = _seconds(until, "--until") if until else ALL_TIME.until_s
    if since_s >= until_s:
        raise typer.BadParameter("--since must come before --until")
    return Period(since_s, until_s)


def _seconds(text: str, option: str) -> float:
    text = text.strip()
    try:
        time = datetime.fromisoformat(text.replace("Z", "+00:00"))
        whole_day = option == "--until" and len(text) <= len("2026-03-01")
        return (time + timedelta(days=whole_day)).timestamp()
    except (ValueError, OverflowError):
        message = f"write {text!r} year first, as 2026-03-01 or '2026-03-01 14:30'"
        raise typer.BadParameter(message, param_hint=option) from None
