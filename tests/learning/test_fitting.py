"""Lessons on made-up features: the starter's remembered leaves, moved to a region of their own."""

import numpy as np
import pytest

from teascout.bundle.files import Bundle
from teascout.bundle.memory import MEMORY, Memory
from teascout.bundle.namer import Namer
from teascout.learning.check import HeldOut, trials
from teascout.learning.examples import Examples
from teascout.learning.fitting import Fitter
from teascout.learning.learn import Learnt
from teascout.learning.outcome import outcome_of
from teascout.log.schema import NOT_A_LEAF

HEALTHY, DAMAGED = 0, 4


@pytest.fixture(scope="module")
def remembered(starter):
    memory = Memory.from_bytes(starter.contents[MEMORY])
    return np.c_[memory.features, memory.looks].astype(np.float32), memory.labels


def elsewhere(remembered, label, seed):
    """The forest reads them as before, and the trunk sees something new in them."""
    features, labels = remembered
    moved = features[labels == label][:100].copy()
    moved[:, 100:] += np.random.default_rng(seed).normal(0, 1.5, 384) * features[:, 100:].std(0)
    return moved


def fitter_of(start, *groups, scenes=None):
    features = np.concatenate([rows for _, rows in groups]).astype(np.float16)
    labels = np.concatenate([[label] * len(rows) for label, rows in groups])
    ids = np.arange(len(labels)).astype(str)
    examples = Examples(features, labels, ids, ids, ids if scenes is None else scenes, ids != "")
    new = [label for label, _ in groups if label not in (*start.manifest.classes, NOT_A_LEAF)]
    manifest = start.manifest.model_copy(update={"classes": (*start.manifest.classes, *new)})
    return Fitter(start, manifest, examples)


def namer_of(start, fitter):
    return Namer(Bundle.of(fitter.manifest, {**start.contents, **fitter.files()}))


def test_a_lesson_holds_near_its_examples_and_changes_nothing_else(starter, remembered):
    sick = elsewhere(remembered, DAMAGED, 0)
    namer = namer_of(starter, fitter_of(starter, ("blight", sick[:40])))
    votes, winners, novelty = namer(sick[40:])
    assert (winners == 5).mean() > 0.8
    assert (votes >= 0).all() and (votes.sum(1) < 1.001).all()
    assert np.median(novelty) < starter.manifest.thresholds.max_novelty
    before, after = Namer(starter)(remembered[0])[0], namer(remembered[0])[0]
    assert np.isclose(after[:, :5], before).all(1).mean() > 0.99


def test_a_lesson_that_has_not_taken_is_told_in_every_round(starter, remembered):
    features, labels = remembered
    sick = features[labels == DAMAGED]
    first = fitter_of(starter, ("blight", sick[:1]))
    start = Bundle.of(first.manifest, {**starter.contents, **first.files()})
    second = fitter_of(starter, ("blight", sick[:2]), ("red_spider", sick[50:51]))
    checked = trials(second, np.array([False, True, True]))
    notes = " ".join(outcome_of(Learnt(start, second.examples, 0, start, 2, 0, checked)).notes)
    assert "blight has 2 leaves, and wants 10 more" in notes
    assert "red_spider is named in 0 of 1 held-out leaf" in notes


def test_a_background_in_common_does_not_make_a_clean_leaf_sick(starter, remembered):
    sick, clean = (elsewhere(remembered, label, 0) for label in (DAMAGED, HEALTHY))
    winners = namer_of(starter, fitter_of(starter, ("blight", sick[:40])))(clean)[1]
    assert (winners == HEALTHY).mean() > 0.95


def test_confirming_healthy_leaves_clears_no_sick_one(starter, remembered):
    sick, clean = (elsewhere(remembered, label, 0) for label in (DAMAGED, HEALTHY))
    votes = namer_of(starter, fitter_of(starter, ("healthy", clean)))(sick)[0]
    assert votes == pytest.approx(Namer(starter)(sick)[0])


@pytest.mark.parametrize("label", ["healthy", NOT_A_LEAF])
def test_false_alarms_are_cured(starter, remembered, label):
    flagged = elsewhere(remembered, DAMAGED, 1)
    fitter = fitter_of(starter, (label, flagged))
    own, *old = trials(fitter, np.ones(len(flagged), bool))
    assert own.reversed[1].mean() < 0.3 and not any(trial.fails for trial in (own, *old))
    assert (namer_of(starter, fitter)(flagged)[0][:, 1:].sum(1) < 0.6).mean() > 0.8


def test_a_scene_is_held_out_whole_unless_it_is_most_of_its_class(starter, remembered):
    rows = np.concatenate([elsewhere(remembered, DAMAGED, seed)[[seed] * 6] for seed in (0, 1)])
    for scenes, named in ((np.repeat(["a", "b"], 6), 0), (np.repeat(["a", "b"], [11, 1]), 12)):
        own = trials(fitter_of(starter, ("blight", rows), scenes=scenes), np.ones(12, bool))[0]
        assert (own.right[1].sum(), own.one_scene) == (named, named > 0)


def test_a_new_name_for_an_old_class_fails_the_check(starter, remembered):
    features, labels = remembered
    fitter = fitter_of(starter, ("bronzing", features[labels == 2][:100].repeat(4, 0)))
    assert "red_spider" in [t.label for t in trials(fitter, np.ones(400, bool)) if t.fails]


@pytest.mark.parametrize(
    ("leaves", "lost", "gained", "cleared", "fails"),
    [
        (12, 2, 0, 0, False),
        (12, 5, 0, 0, True),
        (40, 8, 4, 0, False),
        (400, 11, 0, 0, False),
        (400, 13, 0, 0, True),
        (12, 1, 3, 1, False),
        (12, 2, 3, 2, True),
    ],
)
def test_noise_passes_and_harm_does_not(leaves, lost, gained, cleared, fails):
    number = np.arange(leaves)
    right = np.array([number < leaves - gained, number >= lost])
    reversed_, no = np.array([number < 0, number < cleared]), number < 0
    assert HeldOut("blight", True, False, False, right, reversed_, no, no, no).fails == fails


def test_small_losses_of_remembered_leaves_do_not_add_up_over_rounds():
    number = np.arange(400)
    for earlier, fails in ((0, False), (8, True)):
        right, no = np.array([number >= earlier, number >= earlier + 8]), number < 0
        assert HeldOut("blight", True, True, False, right, right < 0, no, no, no).fails == fails
