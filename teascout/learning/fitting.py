"""Fitting a bundle's lessons: what the forest lacks on the examples, and nothing elsewhere.

The leaves that the bundle remembers from its training are fitted too, each to "no change". That is
what keeps the old classes.
"""

import numpy as np

from teascout.bundle.files import EXAMPLES, TAUGHT, Bundle
from teascout.bundle.manifest import Manifest
from teascout.bundle.memory import MEMORY, Memory
from teascout.bundle.namer import Namer
from teascout.bundle.taught import Kernel, Taught
from teascout.learning.examples import Examples, places
from teascout.log.schema import NOT_A_LEAF

_REMEMBERED_CENTRES, _MAX_TAUGHT_CENTRES, _MAX_FAMILIAR = 400, 600, 200
_RIDGE = 0.1
# The kernel's exponent for one leaf's usual distance from the mean. The pooled features carry a
# lesson to other bushes, and the trunk's own keep it from spreading to old classes.
_POOLED_REACH, _TRUNK_REACH = 0.2, 0.4
_WHITENING_FLOOR = 3  # in mean variances: only the loudest directions are evened out
_CLEARING = 0.7  # a lesson that takes a flag away reaches less far than one that gives it
_OVER_DAMAGE, _OVER_A_CAUSE = 1, -0.25  # see `_boosts`
_MISTAKEN = 0.2  # an example of which the forest lacks this much of the vote has something to teach
_OPEN_VOTE, _LEAST_VOTE = 0.4, 0.02  # see `_gates`


class Fitter:
    """`manifest` has the classes of the result, with all of the forest's and the examples'."""

    def __init__(self, start: Bundle, manifest: Manifest, examples: Examples) -> None:
        self.manifest, self.examples, self._namer = manifest, examples, Namer(start)
        names = [*manifest.classes, NOT_A_LEAF]
        self.flags = np.array([name not in (manifest.healthy, NOT_A_LEAF) for name in names])
        self.labels = np.array([names.index(label) for label in examples.labels], int)
        own = np.array([names.index(name) for name in (*forest_classes(start), NOT_A_LEAF)])
        self._forest_labels = own[: int(self._namer.forest.classes)]
        votes = self._namer.forest.predict(examples.features)[1]
        self.forest_votes = votes @ np.eye(len(names))[self._forest_labels]

        blocks, labels = _remembered(start, self._namer)
        self.remembered, self.remembered_labels = np.hstack(blocks), own[labels]
        # Any flag is right for a leaf of which people know only that it is damaged.
        self._any_cause = np.outer([name == manifest.damaged for name in names], self.flags)
        right = np.eye(len(names), dtype=bool) | self._any_cause
        self._lacking = 1 - (self.forest_votes * right[self.labels]).sum(1)
        self._kernel = self._kernel_for(blocks)
        rows = self._kernel.likeness(self.remembered), self._kernel.likeness(examples.features)
        self._basis = _orthonormal_basis(self._kernel.centres)
        self._remembered_rows, self._example_rows = (own @ self._basis for own in rows)

    def fit(self, chosen: np.ndarray, recalled: np.ndarray) -> Taught:
        """On the examples' rows and the remembered leaves in these two masks."""
        rows, old = self._example_rows[chosen], self._remembered_rows[recalled]
        strengths = np.diag(np.where(self.flags, 1, _CLEARING))
        needs = np.interp(self._lacking[chosen], (_MISTAKEN / 2, 2 * _MISTAKEN), (0, 1))
        targets = needs[:, None] * strengths[self.labels[chosen]]
        gram = rows.T @ rows + old.T @ old + _RIDGE * np.eye(rows.shape[1])
        weights = self._basis @ np.linalg.solve(gram, rows.T @ targets)
        return Taught(
            self._kernel.mean,
            self._kernel.projection,
            self._kernel.centres,
            self._forest_labels,
            weights.astype(np.float32),
            self._gates(chosen),
            self._boosts(),
            self._familiar(chosen),
        )

    def files(self) -> dict[str, bytes]:
        """For the bundle, fitted on everything."""
        taught = self.fit(np.ones(len(self.examples), bool), np.ones(len(self.remembered), bool))
        return {TAUGHT: taught.to_bytes(), EXAMPLES: self.examples.to_bytes()}

    def novelty(self, taught: Taught, features: np.ndarray) -> np.ndarray:
        assert self._namer.prototypes
        return self._namer.prototypes.with_more(taught.familiar).novelty(features.astype("f"))

    def _kernel_for(self, blocks: list[np.ndarray]) -> Kernel:
        mean = self.remembered.mean(0)
        projection, start = np.zeros((len(mean), len(mean)), np.float16), 0
        reaches = [_POOLED_REACH, _TRUNK_REACH] if blocks[1:] else [_POOLED_REACH + _TRUNK_REACH]
        for block, reach in zip(blocks, reaches, strict=True):
            variances, directions = np.linalg.eigh(np.cov(block.T))
            spreads = variances + _WHITENING_FLOOR * variances.mean() + 1e-6
            own = slice(start, start := start + len(spreads))
            projection[own, own] = directions * np.sqrt(
                reach / spreads / max((variances / spreads).sum(), 1)
            )
        # Every class gets its turn, and so do its mistaken examples.
        turns = places(2 * self.labels + (self._lacking > _MISTAKEN))
        centres = np.r_[
            self.remembered[:: -(-len(self.remembered) // _REMEMBERED_CENTRES)],
            self.examples.features[np.argsort(turns)[:_MAX_TAUGHT_CENTRES], -len(mean) :],
        ]
        return Kernel(mean, projection, ((centres - mean) @ projection).astype(np.float16))

    def _gates(self, chosen: np.ndarray) -> np.ndarray:
        """A label takes over fully where the forest gives its side, sick or not, `_OPEN_VOTE`.

        Where the forest gave the examples themselves less, that much will do.
        """
        sides = self.flags[:, None] == self.flags
        needed = np.full(len(sides), _OPEN_VOTE)
        mistaken = chosen & (self._lacking > _MISTAKEN)
        for label in np.unique(self.labels[mistaken]):
            votes = self.forest_votes[mistaken & (self.labels == label)] @ sides[label]
            needed[label] = min(_OPEN_VOTE, np.quantile(votes, 0.1))
        return (sides + _LEAST_VOTE) / (needed + _LEAST_VOTE)

    def _boosts(self) -> np.ndarray:
        """A cause reaches further over unnamed damage than over an answer that it would undo."""
        rivals = np.outer(self.flags, self.flags) & ~np.eye(len(self.flags), dtype=bool)
        return np.where(self._any_cause, _OVER_DAMAGE, _OVER_A_CAUSE * rivals)

    def _familiar(self, chosen: np.ndarray) -> np.ndarray:
        """Taught leaves that were on their way to `unfamiliar`."""
        prototypes = self._namer.prototypes
        assert prototypes
        looks = self.examples.features[:, -prototypes.features.shape[1] :]
        strange = prototypes.novelty(looks.astype("f")) > self.manifest.thresholds.max_novelty / 2
        rows = np.flatnonzero(chosen & strange & (self.examples.labels != NOT_A_LEAF))
        return looks[rows[np.argsort(places(self.examples.scenes[rows]))[:_MAX_FAMILIAR]]]


def forest_classes(bundle: Bundle) -> list[str]:
    """Those that its forest was grown on, in the forest's order."""
    classes = bundle.manifest.classes
    if TAUGHT not in bundle.contents:
        return list(classes)
    labels = Taught.from_bytes(bundle.contents[TAUGHT]).forest_labels
    return [classes[label] for label in labels if label < len(classes)]


def _remembered(bundle: Bundle, namer: Namer) -> tuple[list[np.ndarray], np.ndarray]:
    """Blocks of the reader's last columns, and labels. Format 1 kept only prototypes."""
    if MEMORY not in bundle.contents:
        assert namer.prototypes
        return [namer.prototypes.features.astype(np.float32)], namer.prototypes.classes
    memory = Memory.from_bytes(bundle.contents[MEMORY])
    pooled = [memory.features.astype(np.float32)] if memory.summaries.size else []
    return [*pooled, memory.looks], memory.labels


def _orthonormal_basis(centres: np.ndarray) -> np.ndarray:
    """Nyström's map, from likeness to features in which plain ridge regression is the kernel's."""
    points = centres.astype(np.float64)
    lengths = (points * points).sum(1)
    values, vectors = np.linalg.eigh(np.exp(2 * points @ points.T - lengths - lengths[:, None]))
    kept = values > 1e-4  # the rest are repeated centres
    return (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)
