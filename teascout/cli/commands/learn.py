from pathlib import Path
from typing import Annotated

import typer

from teascout.cli import options
from teascout.cli.commands.model import or_default


def command(
    data_dir: Annotated[
        Path | None, typer.Option(help="The folder that holds the log. Default: that of `run`.")
    ] = None,
    form: options.TableOrJson = "table",
) -> None:
    """Teach the active model the log's corrections, and install it if it is no worse.

    A running daemon follows, and `teascout model rollback` takes it back.

    Example: teascout learn --data-dir field
    """
    import json
    from dataclasses import asdict

    from teascout.edge.learn import learn_and_install

    outcome = learn_and_install(or_default(data_dir))
    print(json.dumps(asdict(outcome), indent=1) if form == "json" else outcome)
