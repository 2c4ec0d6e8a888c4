from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from teascout.cli import options

if TYPE_CHECKING:
    from teascout.survey.fleet import Fleet


def command(
    data_dir: options.DataDir,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not words.")] = False,
) -> None:
    """Tell how each unit and camera of a log is doing, the worst first.

    `teascout events` lists what happened to them.

    Example: teascout fleet --data-dir office
    """
    from teascout.cli.output import utf8_stdout
    from teascout.core.text import printable
    from teascout.survey.fleet import read_fleet

    fleet = read_fleet(data_dir)
    words = "\n".join(map(printable, _lines(fleet)))
    print(fleet.model_dump_json(indent=1) if as_json else words, file=utf8_stdout())


def _lines(fleet: "Fleet") -> Iterator[str]:
    yield fleet.warning or ("No unit needs attention." if fleet.units else "This log has no unit.")
    for unit in fleet.units:
        yield ""
        yield f"{unit.name}: {unit.state.upper() if unit.needs_care else unit.state}"
        yield from (f"  PROBLEM: {fault}" for fault in unit.faults)
        yield f"  Last heard: {unit.last_heard:%Y-%m-%d %H:%M}, {unit.ago}"
        yield from (f"  Camera {camera.name}: {camera.summary}" for camera in unit.cameras)
        yield from (f"  {detail}" for detail in unit.details)
        yield from (f"  Note: {note}" for note in unit.notes)
        yield f"  Device: {unit.device}" + (f", teascout {unit.version}" if unit.version else "")
