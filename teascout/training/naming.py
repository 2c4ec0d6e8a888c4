"""The half of a bundle that names a leaf: features, the forest, and its memory."""

from functools import partial

import numpy as np
from sklearn.cluster import KMeans

from teascout.bundle.files import FOREST, PROTOTYPES, Bundle
from teascout.bundle.memory import MEMORY, Memory, summaries_of
from teascout.bundle.prototypes import Prototypes
from teascout.core.results import DAMAGED, HEALTHY
from teascout.inference.scout import Scout
from teascout.learning.examples import describe
from teascout.training.classifier import encoder_of, train_classifier
from teascout.training.forest import grow_forest
from teascout.training.lessons import Encoder, Lessons, lessons_of
from teascout.training.pictures.examples import Example
from teascout.training.relearning import taught_further
from teascout.training.run import NOVELTY, Plan, Run

PROTOTYPES_A_CLASS = 48
REMEMBERED, REMEMBERED_A_CLASS = 2400, 100  # leaves in all; but so many of a rare class


def train_naming(
    plan: Plan,
    train: list[Example],
    simulated: list[Example],
    val: list[Example],
    run: Run,
    start: Bundle | None,
    device: str,
) -> dict[str, bytes]:
    """Files for the bundle. Trees grow on `train`, and are weighted on `val`."""
    recipe, labels = plan.recipe, len(plan.classes) + 1
    rng = np.random.default_rng([recipe.seed, 1])
    encode = (
        partial(describe, Scout(start, precision="fp32")) if start else encoder_of(recipe, device)
    )
    lessons, unseen = drawn(plan, encode, rng, train, simulated), drawn(plan, encode, rng, val, [])
    if start:
        return taught_further(start, plan, lessons, unseen)
    network = train_classifier(lessons, unseen, labels, recipe, run.classifier_file, device)
    known, checked = (_described(some, network.describe) for some in (lessons, unseen))
    forest = grow_forest(
        known.features, known.labels, checked.features, checked.labels, labels, recipe.forest, rng
    )
    prototypes = _prototypes(known, len(plan.classes), recipe.seed)
    return {
        NOVELTY: str(prototypes.limit(checked.looks[checked.labels < labels - 1])).encode(),
        FOREST: forest.flat().to_bytes(),
        PROTOTYPES: prototypes.to_bytes(),
        MEMORY: _remembered(known, rng).to_bytes(),
    }


def drawn(
    plan: Plan,
    encode: Encoder,
    rng: np.random.Generator,
    examples: list[Example],
    simulated: list[Example],
) -> Lessons:
    classes = plan.index_of(HEALTHY), plan.index_of(DAMAGED), len(plan.classes)
    return lessons_of(examples, simulated, classes, plan.recipe.classifier, encode, rng)


def _described(lessons: Lessons, pool: Encoder) -> Memory:
    return Memory(lessons.labels, pool(lessons.inputs), summaries_of(lessons.inputs))


def _prototypes(known: Memory, classes: int, seed: int) -> Prototypes:
    centres, owners = [], []
    for label in np.unique(known.labels[known.labels < classes]):
        own = np.unique(known.looks[known.labels == label], axis=0)
        if len(own) > PROTOTYPES_A_CLASS:
            own = KMeans(PROTOTYPES_A_CLASS, n_init=1, random_state=seed).fit(own).cluster_centers_
        centres.append(own)
        owners += [label] * len(own)
    return Prototypes(np.concatenate(centres), np.array(owners))


def _remembered(known: Memory, rng: np.random.Generator) -> Memory:
    """A sample in the classes' own proportions, so that a forest grown on it leans as this one."""
    rows = []
    for label in np.unique(known.labels):
        own = np.flatnonzero(known.labels == label)
        count = max(REMEMBERED_A_CLASS, REMEMBERED * len(own) // len(known.labels))
        rows.append(rng.permutation(own)[:count])
    kept = known[np.concatenate(rows)]
    return Memory(kept.labels, kept.features.astype(np.float16), kept.summaries.astype(np.float16))
