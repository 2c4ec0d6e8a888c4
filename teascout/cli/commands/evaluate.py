from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from teascout.cli import options


def command(
    data: options.Data,
    split: Annotated[
        Literal["train", "val", "test"] | None,
        typer.Option(help="Default: test if there is one, else val."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write charts and mistakes here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    folds: Annotated[
        int | None,
        typer.Option(min=3, help="In place of a bundle, train and test the classifier this often."),
    ] = None,
    preset: Annotated[Literal["field", "paper"], typer.Option(help="For --folds.")] = "field",
    settings: Annotated[list[str] | None, typer.Option("--set", help="For --folds.")] = None,
    model: options.Model = None,
    backend: options.Backend = None,
    precision: options.Precision = None,
) -> None:
    """Measure a bundle's accuracy on labelled photos.

    Example: teascout evaluate photos/ --model bundles/estate --out charts/
    """
    import json

    from teascout.core.formats import load_dataset

    dataset = load_dataset(data)
    if folds:
        import numpy as np

        from teascout.training.crossval import cross_validate
        from teascout.training.presets import PRESETS, adjusted

        right = list(cross_validate(dataset, adjusted(PRESETS[preset], settings or []), folds))
        means = {name: np.concatenate([fold[name] for fold in right]).mean() for name in right[0]}
        lines = (f"{name} forest: accuracy {mean:.4f}" for name, mean in means.items())
        print(json.dumps(means) if as_json else "\n".join(lines))
        return

    from teascout.calibration.evaluation import evaluate
    from teascout.inference.scout import Scout

    split = split or ("test" if "test" in dataset.splits else "val")
    scout = Scout(model, backend, precision, lanes=None)
    evaluation = evaluate(scout, dataset.split(split), dataset.names)
    about = {"model": scout.bundle.id, "backend": str(scout.choice), "split": split}
    figures = about | evaluation.figures()
    print(json.dumps(figures) if as_json else _in_words(figures))
    if out:
        from teascout.calibration.evaluation_pictures import write_pictures

        write_pictures(evaluation, out)


def _in_words(figures: dict[str, Any]) -> str:
    lines = ["{model} on {backend}; {split}: {leaves} leaves, {scenes} scenes\n".format(**figures)]
    for key in (
        "f1",
        "recall",
        "precision",
        "found",
        "doubted",
        "cleared",
        "alarmed",
        "map50",
        "map50_95",
    ):
        interval = figures["intervals"].get(key)
        spread = "  (95%: {:.3f} to {:.3f})".format(*interval) if interval else ""
        lines.append(f"{key:<10} {figures[key]:.3f}{spread}")
    lines.append("\nleaves  recall  precision   AP50  class")
    for name, row in figures["by_class"].items():
        lines.append(
            "{leaves:6}  {recall:6.3f}  {precision:9.3f}  {ap50:5.3f}  ".format(**row) + name
        )
    return "\n".join(lines)
