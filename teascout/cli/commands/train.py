from pathlib import Path
from typing import Annotated, Literal

import typer

from teascout.cli import options


def command(
    data: options.Data,
    out: Annotated[Path, typer.Option(help="The run's folder. The same command resumes it.")],
    preset: Annotated[
        Literal["field", "paper"] | None, typer.Option(help="Default: field.")
    ] = None,
    start: Annotated[
        Path | None,
        typer.Option(
            "--from", callback=options.bundle_path, help="Fine-tune a bundle: a path, or starter."
        ),
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="For the detectors.")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", help="Change the recipe: detector.width=s.")
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, help="Fixes the pictures drawn and the first weights.")
    ] = 0,
    device: Annotated[
        Literal["cpu", "cuda"] | None, typer.Option(help="Default: the best.")
    ] = None,
    credit: Annotated[str, typer.Option(help="The data's source, for the model card.")] = "",
) -> None:
    """Train both detectors, the CNN and the forest; from a folder a class, the last two.

    Example: teascout train photos/ --from starter --out runs/estate
    """
    from teascout.core.bundle import STARTER, Bundle
    from teascout.core.formats import load_dataset
    from teascout.core.progress import say
    from teascout.training.presets import PRESETS, adjusted
    from teascout.training.run import Run
    from teascout.training.stages import recipe_of, train

    if preset and start:
        raise typer.BadParameter("--from brings its own recipe; leave out --preset")
    dataset = load_dataset(data)
    if not (dataset.boxed or start or preset):
        start = STARTER  # whose detectors the bundle will need
    bundle = Bundle.open(start) if start else None
    changes = [f"seed={seed}", *([f"detector.schedule.epochs={epochs}"] if epochs else [])]
    recipe = recipe_of(bundle) if bundle else PRESETS[preset or "field"]
    train(dataset, Run(out), adjusted(recipe, changes + (settings or [])), bundle, device, credit)
    say(f"trained; next: teascout export {out} --out BUNDLE")
