from pathlib import Path
from typing import Annotated

import typer

from teascout.cli import options


def command(
    config: Annotated[
        Path | None, typer.Option(help="Check the cameras, model and folder that it names.")
    ] = None,
    source: Annotated[str | None, typer.Option(help="Take a picture from this camera.")] = None,
    data_dir: Annotated[Path | None, typer.Option(help="The folder that holds the log.")] = None,
    model: options.Model = None,
    output_format: options.TableOrJson = "table",
) -> None:
    """Say what is missing on this machine, and how to fix it.

    Example: teascout doctor --source csi:0
    """
    import os
    import sys
    from contextlib import redirect_stdout

    from teascout.cli.diagnostics import print_findings
    from teascout.edge.config import load_config
    from teascout.edge.doctor.examine import examine

    findings = examine(load_config(config).overridden(source, data_dir=data_dir, model=model))
    # NVIDIA's plugins print to descriptor 1, even as the process ends, so that becomes stderr.
    with os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors) as out:
        os.dup2(2, 1)
        with redirect_stdout(out):
            states = {finding.state for finding in print_findings(findings, output_format)}
    if "failed" in states:
        raise typer.Exit(1)
