"""Leaf F1: how many labelled leaves were found and rightly named, against the wrong answers.

Photos leave most background leaves unboxed, so an unmatched `healthy` or `uncertain` costs
nothing unless it repeats a boxed leaf. A matched `uncertain` costs recall, never precision.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from teascout.core.boxes import ious
from teascout.core.metrics import Truth, match
from teascout.core.results import UNCERTAIN, Leaf

MIN_IOU = 0.5


@dataclass(frozen=True)
class Outcome:
    """One labelled leaf, one reported leaf, or a pair of them."""

    truth: str | None  # None: nobody boxed it
    leaf: Leaf | None  # None: it was missed
    box_xyxy: tuple[float, ...]
    repeat: bool = False  # a second box on a labelled leaf

    @property
    def right(self) -> bool:
        return self.leaf is not None and self.leaf.label == self.truth

    def wrong(self, healthy: str | None) -> bool:
        if self.leaf is None:
            return False
        return self.repeat or self.leaf.label not in (self.truth or healthy, UNCERTAIN)


def outcomes_of(leaves: Sequence[Leaf], truth: Truth, names: Sequence[str]) -> list[Outcome]:
    """Pair reported leaves with labelled ones, best score first, one to one."""
    ordered = sorted(leaves, key=lambda leaf: -leaf.score)
    overlaps = ious(np.array([leaf.box for leaf in ordered]).reshape(-1, 4), truth.boxes_xyxy)
    matches = match(overlaps, MIN_IOU).tolist()
    reported = [
        Outcome(names[truth.classes[index]], leaf, leaf.box)
        if index >= 0
        else Outcome(None, leaf, leaf.box, repeat=bool((row >= MIN_IOU).any()))
        for leaf, index, row in zip(ordered, matches, overlaps, strict=True)
    ]
    return reported + [
        Outcome(names[label], None, tuple(box.tolist()))
        for index, (box, label) in enumerate(zip(truth.boxes_xyxy, truth.classes, strict=True))
        if index not in matches
    ]


@dataclass(frozen=True)
class LeafScore:
    leaves: int
    found: float
    recall: float
    precision: float
    f1: float
    doubted: float  # of the leaves found, called uncertain
    cleared: float  # of the diseased leaves found, called healthy
    alarmed: float  # of the healthy leaves found, given a diagnosis


def leaf_score(outcomes: Sequence[Outcome], healthy: str | None) -> LeafScore:
    labelled = sum(outcome.truth is not None for outcome in outcomes)
    pairs = [(o.truth, o.leaf.label) for o in outcomes if o.truth is not None and o.leaf]
    right = sum(outcome.right for outcome in outcomes)
    wrong = sum(outcome.wrong(healthy) for outcome in outcomes)
    return LeafScore(
        leaves=labelled,
        found=len(pairs) / max(1, labelled),
        recall=right / max(1, labelled),
        precision=right / max(1, right + wrong),
        f1=2 * right / max(1, labelled + right + wrong),
        doubted=_share([said == UNCERTAIN for _, said in pairs]),
        cleared=_share([said == healthy for truth, said in pairs if truth != healthy]),
        alarmed=_share([said not in (healthy, UNCERTAIN) for t, said in pairs if t == healthy]),
    )


def _share(flags: Sequence[bool]) -> float:
    return sum(flags) / max(1, len(flags))
