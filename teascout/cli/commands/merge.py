from pathlib import Path
from typing import Annotated

import typer

from teascout.cli import options


def command(
    sources: Annotated[
        list[Path], typer.Argument(help="Data directories, archives, or folders that hold them.")
    ],
    data_dir: options.DataDir,
) -> None:
    """Add other devices' logs and crops to this one. Safe to repeat or interrupt.

    Example: teascout merge /media/stick --data-dir office
    """
    from teascout.core.errors import LogError
    from teascout.core.progress import logger
    from teascout.log.merge import merge

    skipped = False
    for source, outcome in merge(sources, data_dir):
        if isinstance(outcome, LogError):
            skipped = True
            logger.info(f"teascout: {outcome}")
        else:
            print(f"{source}: added {outcome}", flush=True)
            skipped |= bool(outcome.left_out)
    raise typer.Exit(int(skipped))
