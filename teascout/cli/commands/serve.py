from pathlib import Path
from typing import Annotated

import typer

from teascout.cli import options


def command(
    data_dir: Annotated[
        Path | None, typer.Option(help="The folder with the log. Default: the daemon's.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="Default: 8080.")
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(help="The address to listen on. Default: 127.0.0.1. Others need a token."),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="The daemon's TOML file; options override it.")
    ] = None,
    sections: Annotated[
        Path | None, typer.Option(help="The sections' outlines, as for `report`.")
    ] = None,
    name_field: options.NameField = None,
    estate: Annotated[Path | None, typer.Option(help="The estate file, as for `report`.")] = None,
    code: Annotated[
        Path | None, typer.Option(help="Show the QR code, save it as this PNG, and serve nothing.")
    ] = None,
    model: options.Model = None,
    backend: options.BackendOption = None,
    precision: options.PrecisionOption = None,
) -> None:
    """Serve the page for a phone: the camera, a walk, findings, review and the model.

    Example: teascout serve --data-dir field/ --port 8080
    """
    from teascout.edge.config import load_config
    from teascout.edge.web.server import serve, write_code

    settings = (
        load_config(config)
        .overridden(data_dir=data_dir, model=model, backend=backend, precision=precision)
        .serving(host=host, port=port, sections=sections, name_field=name_field, estate=estate)
    )
    if code:
        write_code(settings, code)
    else:
        serve(settings)
