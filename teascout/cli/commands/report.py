from pathlib import Path
from typing import Annotated

import typer

from teascout.cli import options
from teascout.cli.period import Since, Until, period


def command(
    data_dir: options.DataDir,
    out: Annotated[Path, typer.Option(help="The HTML file to write.")] = Path("report.html"),
    sections: Annotated[
        Path | None,
        typer.Option(help="The sections' outlines: GeoJSON, KML, KMZ, .shp, .zip or .gpkg."),
    ] = None,
    name_field: options.NameField = None,
    estate: Annotated[
        Path | None, typer.Option(help="A TOML file of cameras, thresholds and the diary.")
    ] = None,
    diary: Annotated[
        Path | None,
        typer.Option(help="More of the diary: a CSV file of date, work, section and product."),
    ] = None,
    since: Since = None,
    until: Until = None,
    export: Annotated[
        list[Path] | None,
        typer.Option(help="Also write a .csv, .parquet, .geojson, .kml or .gpx. May be repeated."),
    ] = None,
) -> None:
    """Write the estate report: which sections to visit, where, and what followed each spray.

    Example: teascout report --data-dir office --sections sections.kml --export visit.gpx
    """
    from teascout.cli.output import utf8_stdout
    from teascout.core.progress import logger
    from teascout.core.settings import read_toml
    from teascout.report import exports
    from teascout.report.diary import read_diary
    from teascout.report.estate import Estate
    from teascout.report.findings import survey
    from teascout.report.page import write_page
    from teascout.report.summary import summary
    from teascout.survey.sections import read_sections

    if out.suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter("--out must end in .html; for a PDF, print that from a browser")
    for path in export or []:
        if any(given and given.resolve() == path.resolve() for given in (sections, diary)):
            raise typer.BadParameter(f"--export would overwrite your own {path}")
        exports.export_format(path)
    told = read_toml(estate, Estate) if estate else Estate()
    findings = survey(
        data_dir,
        read_sections(sections, name_field) if sections else {},
        told.with_diary(read_diary(diary) if diary else ()),
        period(since, until),
    )
    write_page(findings, data_dir, out)
    for path in export or []:
        exports.export(findings, path)
    print(summary(findings, data_dir), file=utf8_stdout())
    logger.info(f"Wrote {', '.join(map(str, [out, *(export or [])]))}")
