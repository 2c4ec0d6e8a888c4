from pathlib import Path
from typing import Annotated

import typer

from teascout.cli import options

_SOURCES = (
    "A folder, a video, watch:DIR, sim:, usb:0, csi:0, picamera:0, rtsp://... or gst:PIPELINE."
)


def command(
    config: Annotated[Path | None, typer.Option(help="A TOML file; options override it.")] = None,
    source: Annotated[str | None, typer.Option(help=_SOURCES)] = None,
    data_dir: Annotated[Path | None, typer.Option(help="The folder that holds the log.")] = None,
    name: Annotated[
        str | None,
        typer.Option(help="This unit's name, for `fleet` and alerts. The log remembers it."),
    ] = None,
    serve: Annotated[
        bool, typer.Option("--serve", help="Also serve the web page, as [web] in the config does.")
    ] = False,
    model: options.Model = None,
    backend: options.BackendOption = None,
    precision: options.PrecisionOption = None,
) -> None:
    """Watch cameras and log each leaf, until stopped. A folder or video ends the run.

    Example: teascout run --source sim: --data-dir trial/
    """
    from teascout.core.progress import logger
    from teascout.edge.config import load_config, unit_name
    from teascout.edge.daemon.loop import run_daemon

    try:
        name = name if name is None else unit_name(name)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--name") from None
    settings = load_config(config).overridden(
        source, name=name, data_dir=data_dir, model=model, backend=backend, precision=precision
    )
    feeds = run_daemon(settings.serving() if serve else settings)
    for feed in feeds:
        logger.info(feed.summary())
    logger.info(f"The log is in {settings.data_dir}")
    raise typer.Exit(any(feed.skipped and not feed.source.live for feed in feeds))
