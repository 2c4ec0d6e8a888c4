from pathlib import Path
from typing import Annotated

import typer


def command(
    run: Annotated[Path, typer.Argument(help="The folder that `train` wrote.")],
    out: Annotated[Path, typer.Option(help="The bundle's folder.")],
) -> None:
    """Turn a training run into a bundle: ONNX graphs and a flat forest.

    Example: teascout export runs/estate --out bundles/estate
    """
    from teascout.core.progress import say
    from teascout.export.trained import bundle_of
    from teascout.training.run import Run

    bundle_of(Run(run), out.resolve().name).save(out)
    say(f"wrote {out}; next: teascout calibrate {out} DATA")
