from typing import Annotated

import typer

from teascout.cli import options
from teascout.cli.period import Since, Until, period


def command(
    data_dir: options.DataDir,
    unit: Annotated[
        list[str] | None, typer.Option(help="Only this unit, by name or device. May be repeated.")
    ] = None,
    kind: Annotated[
        list[str] | None,
        typer.Option(help="Only this kind, such as lost or alert. Default: all but status."),
    ] = None,
    since: Since = None,
    until: Until = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each.")] = False,
) -> None:
    """List what happened to each unit: starts, faults, losses and alerts.

    Example: teascout events --data-dir office --unit pole-3 --since 2026-03-01
    """
    from teascout.cli.output import utf8_stdout
    from teascout.survey.events import event_records, write_events

    records = event_records(data_dir, period(since, until), unit or [], kind or [])
    write_events(records, as_json, utf8_stdout())
