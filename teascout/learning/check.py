"""Whether new examples do harm: answers with and without them, on leaves that were held out."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from teascout.bundle.manifest import Manifest
from teascout.core.results import UNCERTAIN
from teascout.inference.decision import decide
from teascout.inference.evidence import Evidence
from teascout.learning.examples import Examples
from teascout.learning.fitting import Fitter
from teascout.log.schema import NOT_A_LEAF

FOLDS = 4
_MOSTLY = 2 / 3  # without a scene this large, too little of its class would be left to learn from
_REMEMBERED_GROUPS = 60
# The forest grew on the remembered leaves, so its own votes on them would hide any harm. Each gets
# the vote of a leaf that is only just certain.
_JUST_CERTAIN = 0.85
# The shares of a class's leaves that may lose their right answer, and get the opposite one.
_MAX_LOST_SICK, _MAX_LOST_CLEAN, _MAX_REVERSED = 0.03, 0.015, 0.01
# False alarms seldom give one cause this vote, and most leaves that have that cause do.
_SURE_VOTE, _FEW_SURE = 0.8, 4


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The held-out leaves of one class. Two rows are before and after the new examples."""

    label: str
    sick: bool
    remembered: bool  # from the bundle's training, and not from corrections
    one_scene: bool  # mostly; so leaves were held out, and not scenes
    right: np.ndarray  # (2, leaves)
    reversed: np.ndarray  # (2, leaves) sick leaves that are cleared, and others flagged
    new: np.ndarray
    sure: np.ndarray  # the forest is sure of a cause
    drawn_to: np.ndarray  # (leaves, labels) the votes that the new examples added

    @property
    def loses(self) -> bool:
        """By more than chance would: two deviations of a sign test."""
        before, after = self.right
        share = _MAX_LOST_SICK if self.sick else _MAX_LOST_CLEAN
        lost = before.sum() - after.sum()
        # Remembered leaves were all right once. Counting from there, rounds cannot add up to more.
        in_all = (~after).sum() if self.remembered else lost
        return in_all > share * len(before) and lost > 2 * math.sqrt((before != after).sum())

    @property
    def reverses(self) -> bool:
        """This is the worse mistake, so chance excuses only a single leaf."""
        before, after = self.reversed
        return after.sum() - before.sum() > max(_MAX_REVERSED * len(before), 1)

    @property
    def unproven(self) -> bool:
        """Most flags that it denies are sure, and no rule in that holds for held-out leaves."""
        denied = self.new & self.sure & (not self.sick)
        many = denied.sum() > max(_FEW_SURE, (self.new & self.reversed[0]).sum() / 2)
        return bool(many and self.reversed[1][denied].mean() > 0.5)

    @property
    def fails(self) -> bool:
        return self.loses or self.reverses or self.unproven

    @property
    def blame(self) -> np.ndarray:
        """The votes that each label drew from the leaves whose answer got worse."""
        harmed = (self.right[0] > self.right[1]) | (self.reversed[0] < self.reversed[1])
        return self.drawn_to[harmed].sum(0)


def trials(fitter: Fitter, new: np.ndarray) -> list[HeldOut]:
    """`new` marks the rows of the fitter's examples that the model has not been taught yet."""
    examples, firsts = fitter.examples, fitter.examples.firsts
    folds, alone = _folds_of(examples)
    recalled_folds = _folds_by_likeness(fitter.remembered)
    width = fitter.remembered.shape[1]
    features = np.r_[examples.features[firsts, -width:], fitter.remembered]
    truth = np.r_[fitter.labels[firsts], fitter.remembered_labels]
    remembered = np.arange(len(truth)) >= len(firsts)
    readable = np.r_[examples.readable[firsts], remembered[len(firsts) :]]
    forest_votes = np.r_[fitter.forest_votes[firsts], _just_certain(fitter)]
    votes, novelty = np.zeros((2, *forest_votes.shape)), np.zeros((2, len(truth)))
    for fold in range(FOLDS):
        held = np.r_[folds[firsts], recalled_folds] == fold
        for side, chosen in enumerate((~new & (folds != fold), folds != fold)):
            taught = fitter.fit(chosen, recalled_folds != fold)
            votes[side, held] = taught.votes(features[held], forest_votes[held])
            novelty[side, held] = fitter.novelty(taught, features[held])

    manifest, names = fitter.manifest, np.array([*fitter.manifest.classes, NOT_A_LEAF])
    said = np.array(
        [_answers(*own, readable, manifest) for own in zip(votes, novelty, strict=True)]
    )
    flagged = np.isin(said, names[fitter.flags])
    sure = (forest_votes * fitter.flags * (names != manifest.damaged)).max(1) >= _SURE_VOTE
    fresh = np.r_[new[firsts], ~remembered[len(firsts) :]]

    def trial(old: bool, label: int) -> HeldOut:
        own, name, sick = (remembered == old) & (truth == label), names[label], fitter.flags[label]
        wanted = UNCERTAIN if name == NOT_A_LEAF else name
        return HeldOut(
            label=str(name),
            sick=bool(sick),
            remembered=old,
            one_scene=not old and name in alone,
            right=(flagged if name == manifest.damaged else said == wanted)[:, own],
            reversed=(said == manifest.healthy if sick else flagged)[:, own],
            new=fresh[own],
            sure=sure[own],
            drawn_to=np.maximum(votes[1, own] - votes[0, own], 0),
        )

    return [
        trial(*kind) for kind in sorted({*zip(remembered.tolist(), truth.tolist(), strict=True)})
    ]


def _folds_of(examples: Examples) -> tuple[np.ndarray, set[str]]:
    """Each row's fold, and the classes that mostly show one scene. That scene is split by leaf."""
    labels, firsts = examples.labels.tolist(), examples.firsts
    counts = Counter(labels[row] for row in firsts)
    kinds = list(zip(labels, examples.scenes.tolist(), strict=True))
    sizes = Counter(kinds[row] for row in firsts)
    main = {kind for kind, size in sizes.items() if size > _MOSTLY * counts[kind[0]]}
    groups = np.where([kind in main for kind in kinds], examples.leaves, examples.scenes).tolist()
    contents: dict[str, Counter[str]] = {}
    for row in firsts:
        contents.setdefault(groups[row], Counter())[labels[row]] += 1
    loads, fold_of = [Counter[str]() for _ in range(FOLDS)], {}
    for group, own in sorted(contents.items(), key=lambda item: -item[1].total()):
        rarest = min(own, key=counts.__getitem__)
        fold_of[group] = min(range(FOLDS), key=lambda fold: loads[fold][rarest])
        loads[fold_of[group]] += own
    return np.array([fold_of[group] for group in groups]), {label for label, _ in main}


def _folds_by_likeness(features: np.ndarray) -> np.ndarray:
    """Remembered leaves have no scenes, so those that resemble each other are held out together."""
    seeds = features[:: -(-len(features) // _REMEMBERED_GROUPS)]
    return (2 * features @ seeds.T - (seeds * seeds).sum(1)).argmax(1) % FOLDS


def _just_certain(fitter: Fitter) -> np.ndarray:
    known = np.isin(np.arange(len(fitter.flags)), fitter.remembered_labels)
    other_side = (fitter.flags[:, None] != fitter.flags) & known
    doubt = (1 - _JUST_CERTAIN) * other_side / np.maximum(other_side.sum(1, keepdims=True), 1)
    return (doubt + np.diag(1 - doubt.sum(1)))[fitter.remembered_labels]


def _answers(
    votes: np.ndarray, novelty: np.ndarray, readable: np.ndarray, manifest: Manifest
) -> np.ndarray:
    """By the device's own decision, for leaves that the detectors are sure of."""
    count, views = len(votes), np.zeros((len(votes), len(manifest.detectors)), int)
    evidence = Evidence(
        boxes_xyxy=np.zeros((count, 4)),
        scores=np.ones(count),
        class_scores=votes[:, :-1],
        detector_scores=views,
        detector_classes=views,
        legibility=readable,
        votes=votes[:, :-1],
        forest_classes=votes.argmax(1),
        novelty=novelty,
    )
    return np.array([leaf.label for leaf in decide(evidence, manifest)])
