"""What came of learning, in sentences for a terminal or a phone."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from teascout.core.text import printable
from teascout.core.words import counted
from teascout.learning.check import HeldOut
from teascout.learning.fitting import forest_classes
from teascout.learning.learn import Learnt
from teascout.log.schema import NOT_A_LEAF
from teascout.survey.wanted import ENOUGH

_WELL_NAMED, _NOTABLE = 0.7, 0.01


@dataclass(frozen=True)
class ClassOutcome:
    label: str
    examples: int
    tested: int = 0  # held out in turn
    before: int = 0  # of those, named rightly without the new examples
    after: int = 0


@dataclass(frozen=True)
class LearningResult:
    """As `learn --format json` prints it."""

    outcome: Literal["installed", "rejected", "unchanged"]
    summary: str
    model: str
    previous: str
    better: list[str]
    worse: list[str]
    notes: list[str]
    classes: list[ClassOutcome]

    def __str__(self) -> str:
        lines = [self.summary, f"The active model is {self.model}."]
        for title, own in (("Better", self.better), ("Worse", self.worse), ("Notes", self.notes)):
            lines += ["", f"{title}:", *(f"  {sentence}" for sentence in own)] if own else []
        return "\n".join(map(printable, lines))


def outcome_of(learnt: Learnt) -> LearningResult:
    examples = learnt.examples
    counts = Counter(examples.labels[examples.firsts].tolist())
    passed = [trial for trial in learnt.trials if learnt.taught and _matters(trial)]
    tested = {
        trial.label: (trial.right.shape[1], *trial.right.sum(1).tolist())
        for trial in learnt.trials
        if not trial.remembered
    }
    classes = [ClassOutcome(label, n, *tested.get(label, ())) for label, n in counts.items()]
    worse = [
        f"With the new examples of {label}, which were left out: {_figures(trial)}."
        for label, harmed in learnt.refused.items()
        for trial in harmed
    ]
    worse += [f"{_figures(t)}; that is within the margin." for t in passed if _slips(t)]
    return LearningResult(
        outcome="installed" if learnt.bundle else "rejected" if learnt.refused else "unchanged",
        summary=_summary(learnt),
        model=(learnt.bundle or learnt.start).id,
        previous=learnt.start.id,
        better=[f"{_figures(t)}." for t in passed if _gains(t) and not _slips(t)],
        worse=worse,
        notes=[*_notes(learnt, counts)],
        classes=classes,
    )


def _summary(learnt: Learnt) -> str:
    if not learnt.bundle:
        if learnt.refused:
            return "The new examples would make the model worse, so it stays as it was."
        return "There is nothing new to learn, so the model stays as it was."
    done = [f"learnt from {_leaves(learnt.taught, 'reviewed')}"] * bool(learnt.taught)
    if learnt.untaught:
        done.append(f"forgot {_leaves(learnt.untaught)} whose correction was undone or changed")
    return f"The model {', and '.join(done)}. The new model is installed."


def _matters(trial: HeldOut) -> bool:
    """Of hundreds of remembered leaves, one or two change with any fit."""
    change = abs(trial.right[1].mean() - trial.right[0].mean())
    return not trial.remembered or change >= _NOTABLE or _reversals(trial) > 0


def _gains(trial: HeldOut) -> bool:
    return trial.right[1].sum() > trial.right[0].sum() or _reversals(trial) < 0


def _slips(trial: HeldOut) -> bool:
    return trial.right[1].sum() < trial.right[0].sum() or _reversals(trial) > 0


def _reversals(trial: HeldOut) -> int:
    return int(trial.reversed[1].sum() - trial.reversed[0].sum())


def _figures(trial: HeldOut) -> str:
    if trial.unproven:
        sure = (trial.new & trial.sure).sum()
        return f"the model is sure of a disease in {sure} of them, and would miss it from now on"
    (before, after), (was, now) = trial.right.sum(1), trial.reversed.sum(1)
    reversal = "called healthy" if trial.sick else "flagged"
    tested = _leaves(len(trial.right[0]), "remembered" if trial.remembered else "held-out")
    text = f"{trial.label}: right on {after:,} of {tested} ({before:,} before)"
    return text + f", and {now} {reversal} ({was} before)" * bool(was != now)


def _notes(learnt: Learnt, counts: Counter[str]) -> Iterator[str]:
    manifest, examples = learnt.start.manifest, learnt.examples
    if learnt.taught:
        old = np.hstack([trial.right for trial in learnt.trials if trial.remembered])
        before, after = old.sum(1)
        yield (
            f"On the classes that it was first trained on, it is right on {after:,} of "
            f"{_leaves(old.shape[1], 'remembered')} ({before:,} before)."
        )
    for label in learnt.refused:
        yield (
            f"Look again at the leaves that were named {label}. If they are right, review more "
            "of them on other bushes, and of the classes that got worse."
        )
    first_classes = (*forest_classes(learnt.start), NOT_A_LEAF)
    new = [label for label in counts if label not in first_classes]
    for label in new:
        if counts[label] < ENOUGH:
            yield f"{label} has {_leaves(counts[label])}, and wants {ENOUGH - counts[label]} more."
    for trial in learnt.trials:
        if not trial.new.any() or trial.label in learnt.refused:
            continue
        if trial.label != NOT_A_LEAF and trial.right[1].mean() < _WELL_NAMED:
            yield (
                f"{trial.label} is named in {trial.right[1].sum()} of "
                f"{_leaves(trial.right.shape[1], 'held-out')}, which is too few. "
                "Review more of it, on other bushes."
            )
        elif trial.one_scene and (_gains(trial) or trial.label in new):
            yield (
                f"Most examples of {trial.label} seem to show one scene, so it was checked within "
                "that scene and may do worse on others. Review some on other bushes."
            )
    if new and manifest.healthy and counts[manifest.healthy] < ENOUGH:
        yield (
            f"Review {ENOUGH - counts[manifest.healthy]} more healthy leaves from the same places, "
            "so that false alarms there are checked too."
        )
    if unread := int((~examples.readable[examples.firsts]).sum()):
        yield (
            f"The model missed or could not read {unread:,} of the examples. They teach, but "
            "leaves as small, blurred or dark still get no answer: take closer, sharper photos."
        )
    if learnt.without_picture:
        yield f"No picture was kept of {_leaves(learnt.without_picture, 'reviewed')}."


def _leaves(count: int, kind: str = "") -> str:
    return counted(count, f"{kind} leaf".lstrip(), f"{kind} leaves".lstrip())
