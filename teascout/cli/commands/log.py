from enum import Enum
from pathlib import Path
from typing import Annotated, Literal, get_args

import typer

from teascout.cli import options
from teascout.cli.period import Since, Until, period
from teascout.core.results import Doubt

LogFormat = Literal["table", "jsonl", "csv", "geojson", "kml", "gpx", "parquet"]
Reason = Enum("Reason", {name: name for name in get_args(Doubt)})  # type: ignore[misc]


def command(
    data_dir: options.DataDir,
    output_format: Annotated[
        LogFormat | None, typer.Option("--format", help="Default: as --out ends, else a table.")
    ] = None,
    since: Since = None,
    until: Until = None,
    label: Annotated[
        list[str] | None,
        typer.Option(help="Only this class (as corrected), or 'uncertain'. May be repeated."),
    ] = None,
    reason: Annotated[
        list[Reason] | None,
        typer.Option(help="Only leaves still uncertain for this reason. May be repeated."),
    ] = None,
    reviewed: Annotated[bool, typer.Option("--reviewed", help="Only corrected leaves.")] = False,
    camera: Annotated[str | None, typer.Option(help="Only this camera's leaves.")] = None,
    section: Annotated[
        str | None, typer.Option(help="Only this section, as the report names it.")
    ] = None,
    sections: Annotated[
        Path | None, typer.Option(help="The outlines for --section, as for `report`.")
    ] = None,
    name_field: options.NameField = None,
    estate: Annotated[
        Path | None, typer.Option(help="The estate file that gives cameras their sections.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write to this file.")] = None,
) -> None:
    """Show or export the logged leaves, one row each. Safe beside a running daemon.

    Example: teascout log --data-dir field --since 2026-03-01 --label red_spider --out mites.csv
    """
    from contextlib import nullcontext

    from teascout.cli.output import utf8_stdout
    from teascout.core.settings import read_toml
    from teascout.log.schema import LOG_FILE
    from teascout.report.estate import Estate
    from teascout.survey.filters import Filter
    from teascout.survey.formats import saving_text
    from teascout.survey.listing import respelt, write_log
    from teascout.survey.sections import read_sections

    kind = output_format or (out.suffix.lower()[1:] if out else "table")
    if kind not in get_args(LogFormat):
        raise typer.BadParameter(f"{out} does not end in a format's name; give --format")
    if out and out.resolve().name.startswith(LOG_FILE):
        raise typer.BadParameter(f"{out} is a log's own file; give --out another name")
    if out and out.resolve() in [given.resolve() for given in (sections, estate) if given]:
        raise typer.BadParameter(f"--out would overwrite your own {out}")
    typed = Filter(
        period(since, until),
        label,
        camera,
        section,
        read_sections(sections, name_field) if sections else {},
        read_toml(estate, Estate).cameras if estate else {},
        reviewed,
        [one.value for one in reason or []],
    )
    chosen = respelt(data_dir, typed)
    with saving_text(out) if out else nullcontext(utf8_stdout()) as file:
        write_log(data_dir, chosen, kind, file, progress=bool(out))
