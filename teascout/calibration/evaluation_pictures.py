"""An evaluation as pictures: the confusion matrix, PR curves, and the worst mistakes."""

import math
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from teascout.calibration.evaluation import UNBOXED, Evaluation
from teascout.core.images import read_bgr
from teascout.core.metrics import RECALL_STEPS
from teascout.core.preprocess import crop, letterbox

MISTAKES = 24
_COLUMNS = 6


def write_pictures(evaluation: Evaluation, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with rc_context({"text.parse_math": False, "figure.constrained_layout.use": True}):
        _confusion(evaluation).savefig(folder / "confusion.png")
        _curves(evaluation).savefig(folder / "precision-recall.png")
        _mistakes(evaluation).savefig(folder / "mistakes.png")


def _confusion(evaluation: Evaluation) -> Figure:
    rows, columns, counts = evaluation.confusion()
    figure = Figure((3 + 0.8 * len(columns), 2 + 0.6 * len(rows)))
    axes = figure.subplots()
    axes.imshow(
        counts / np.maximum(counts.sum(1, keepdims=True), 1), cmap="Greens", vmin=0, vmax=1.6
    )
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, str(count or ""), ha="center", va="center")
    axes.set_xticks(range(len(columns)), columns, rotation=35, ha="right")
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xlabel="answer", ylabel="label")
    return figure


def _curves(evaluation: Evaluation) -> Figure:
    figure = Figure((6.5, 5))
    axes = figure.subplots()
    for name, curves in evaluation.curves.items():
        axes.plot(RECALL_STEPS, curves[0], label=f"{name}, AP {curves[0].mean():.2f}")
    axes.set(xlabel="recall at IoU 0.5", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    axes.legend(loc="lower left")
    return figure


def _mistakes(evaluation: Evaluation) -> Figure:
    """The most confident wrong answers first, and one a scene before a second from any."""
    wrong = [
        (photo, outcome.truth, outcome.leaf)
        for photo, outcomes in evaluation.outcomes.items()
        for outcome in outcomes
        if outcome.leaf and outcome.wrong(evaluation.manifest.healthy)
    ]
    wrong.sort(key=lambda mistake: -mistake[2].confidence)
    scenes = [photo.scene for photo, _, _ in wrong]
    turns = [scenes[:index].count(scene) for index, scene in enumerate(scenes)]
    worst = [wrong[index] for index in np.argsort(turns, kind="stable")[:MISTAKES]]
    rows = max(1, math.ceil(len(worst) / _COLUMNS))
    figure = Figure((2.2 * _COLUMNS, 2.6 * rows + 0.4))
    figure.suptitle(f"{len(worst)} of {len(wrong)} wrong answers")
    for place, (photo, truth, leaf) in enumerate(worst, 1):
        axes = figure.add_subplot(rows, _COLUMNS, place)
        square = letterbox(crop(read_bgr(photo.path), np.array(leaf.box)), 220, centred=True)[0]
        axes.imshow(square[..., ::-1])
        said = f"{truth or UNBOXED} as {leaf.label} {leaf.confidence:.2f}"
        axes.set_title(f"{photo.path.name}\n{said}", fontsize=8)
        axes.set_axis_off()
    return figure
