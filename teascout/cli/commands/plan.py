from pathlib import Path
from typing import Annotated

import typer

from teascout.cli import options


def command(
    sections: Annotated[
        Path, typer.Option(help="The sections' outlines: GeoJSON, KML, KMZ, .shp, .zip or .gpkg.")
    ],
    name_field: options.NameField = None,
    stops: Annotated[int, typer.Option(min=1, max=500, help="Stops in each section.")] = 20,
    section: Annotated[
        list[str] | None, typer.Option(help="Only this section. May be repeated.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Repeats a plan. Default: new stops each day.")
    ] = None,
    out: Annotated[
        list[Path] | None,
        typer.Option(
            help="A .gpx, .kml, .geojson or .csv. May be repeated. Default: plan.gpx and plan.kml."
        ),
    ] = None,
) -> None:
    """Spread the next survey's stops over the sections, for a GPS or a drone.

    Example: teascout plan --sections sections.kml --stops 20
    """
    from datetime import date

    from teascout.core.progress import logger
    from teascout.survey.plan import check_path, plan, write_plan
    from teascout.survey.sections import read_sections

    paths = out or [Path("plan.gpx"), Path("plan.kml")]
    for path in paths:
        check_path(path)
    seed = int(f"{date.today():%Y%m%d}") if seed is None else seed
    planned = plan(read_sections(sections, name_field), stops, seed, section or ())
    for path in paths:
        write_plan(planned, seed, path)
    total = sum(map(len, planned.values()))
    logger.info(f"Wrote {total:,} stops to {', '.join(map(str, paths))}")
