from pathlib import Path
from typing import Annotated

import typer

_EXAMPLE = "Example: sudo /opt/teascout/bin/teascout service install --config device.toml"

command = typer.Typer(help=f"Run the daemon at every boot.\n\n{_EXAMPLE}", no_args_is_help=True)


@command.command(help=f"Install, enable and start the systemd service.\n\n{_EXAMPLE}")
def install(
    config: Annotated[
        Path | None, typer.Option(help="The TOML file to run with. Default: the installed one.")
    ] = None,
    root: Annotated[
        Path, typer.Option(exists=True, file_okay=False, help="Install under this folder instead.")
    ] = Path("/"),
) -> None:
    from teascout.edge.systemd.install import install

    if install(config, root):
        print("teascout is starting. Follow it with: journalctl -fu teascout")
    else:
        print("teascout is installed, and starts at the next boot.")


@command.command(
    help="Suspend the device, as a suspend_command.\n\nExample: sudo teascout service suspend 60"
)
def suspend(seconds: Annotated[int, typer.Argument(help="When to wake: 20 s to 2 days.")]) -> None:
    from teascout.edge.systemd.suspend import suspend

    suspend(seconds)
