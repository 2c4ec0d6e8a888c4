from pathlib import Path
from typing import Annotated

import typer

from teascout.cli import options

DeviceDir = Annotated[
    Path | None,
    typer.Option(file_okay=False, help="The device's data directory. Default: that of `run`."),
]

command = typer.Typer(
    help="Install, list, save and roll back a device's models.\n\n"
    "Example: teascout model install /media/stick",
    no_args_is_help=True,
)


@command.command()
def install(
    source: Annotated[Path, typer.Argument(help="A bundle's folder or zip, or a stick with one.")],
    data_dir: DeviceDir = None,
) -> None:
    """Verify, build and self-test a bundle, then switch to it. A running daemon follows.

    Example: teascout model install /media/stick
    """
    from teascout.edge.install import install

    bundle, choice = install(source, or_default(data_dir))
    print(f"{bundle.id} is active, on {choice}")


@command.command("list")
def list_(data_dir: options.ModelsDir = None) -> None:
    """Show the active model, those that a rollback returns to, and those rolled back.

    Example: teascout model list
    """
    from teascout.bundle.store import listing

    rows = listing(or_default(data_dir))
    width = max(len(model_id) for _, model_id, _ in rows)
    for standing, model_id, detail in rows:
        print(f"{standing:<11}  {model_id:<{width}}  {detail}")


@command.command()
def rollback(data_dir: options.ModelsDir = None) -> None:
    """Set aside the active model, and return to the one before it.

    Example: teascout model rollback
    """
    from teascout.edge.install import withdraw

    bundle, choice = withdraw(or_default(data_dir))
    print(f"{bundle.id} is active, on {choice}")


@command.command()
def save(
    out: Annotated[Path, typer.Argument(help="A zip, a new folder, or an earlier bundle.")],
    data_dir: options.ModelsDir = None,
) -> None:
    """Write the active model as a whole bundle, for `model install` on other devices.

    Example: teascout model save /media/stick/estate.zip
    """
    from teascout.bundle.store import resolve_model

    bundle = resolve_model(None, or_default(data_dir))
    bundle.save(out)
    print(f"{bundle.id} is saved as {out}")


def or_default(data_dir: Path | None) -> Path:
    from teascout.core.data_dir import default_data_dir

    return data_dir or default_data_dir()
