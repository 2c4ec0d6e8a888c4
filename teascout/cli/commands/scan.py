from pathlib import Path
from typing import Annotated

import typer

from teascout.cli import options


def command(
    paths: Annotated[list[Path], typer.Argument(help="Photos, videos, or folders of them.")],
    output_format: options.Format = "table",
    annotate: Annotated[Path | None, typer.Option(help="Write marked pictures here.")] = None,
    data_dir: Annotated[
        Path | None, typer.Option(help="Also log here, passing over what this log already has.")
    ] = None,
    model: options.Model = None,
    backend: options.Backend = None,
    precision: options.Precision = None,
) -> None:
    """Find and name the leaves in photos and videos.

    Example: teascout scan photos/ --annotate marked/
    """
    import json

    from teascout.edge.files import Judged, judge_files, media_files
    from teascout.inference.models import resolve_model
    from teascout.inference.scout import Scout

    scout = Scout(resolve_model(model, data_dir), backend, precision, lanes=None)
    for judged in judge_files(scout, media_files(paths)):
        if isinstance(judged, Judged):
            print(json.dumps(judged.result.record()))
