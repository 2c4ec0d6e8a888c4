"""Which leaves a person should look at next: clear ones that would teach most, and no repeats."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from teascout.log.database import open_log
from teascout.log.labels import Labels
from teascout.log.schema import CORRECTED, Fields
from teascout.media.look_alikes import NEAR_COPY
from teascout.survey.browsing import newest
from teascout.survey.candidates import CAN_BE_JUDGED, COLUMNS, Candidate, Look, candidate_at
from teascout.survey.filters import EVERYTHING, Filter
from teascout.survey.reading import NoSuchLeaf, leaf_place, leaf_record
from teascout.survey.wanted import ENOUGH

# So that the size of the log does not matter: the newest leaves are ranked by their records a
# batch at a time, and only the best of them are compared by their crops.
_BATCH, _HEALTHY_BATCH, _MAX_BATCHES = 5000, 1000, 5
_POOL, _MAX_COMPARED = 200, 2000
_REMEMBERED = 1000  # of the latest corrections, whose crops are compared too

# The share of its worth that a leaf keeps, by its likeness to the nearest that was shown. One leaf
# seen from another angle keeps its colours, and some of its layout.
_BY_LAYOUT = (0.45, NEAR_COPY), (1, 0.05)
_BY_COLOURS = (0.7, 0.9), (1, 0.15)
_LIKENESS_POWER = 8

_IS_HEALTHY = "l.label IS (SELECT healthy FROM models WHERE id = f.model)"

_Worth = Callable[[Candidate], float]


def review_queue(
    data_dir: str | Path,
    chosen: Filter = EVERYTHING,
    limit: int = 20,
    skip: Collection[str] = (),
    like: str | None = None,
) -> list[Fields]:
    """Unreviewed leaves that can be judged, each with `why`. `skip` has the ids passed over.

    Given the id of a leaf to be `like`, they are others with its guess, the most similar first.
    """
    with open_log(data_dir) as db:
        labels, shown = Labels(db), _Shown(Path(data_dir))
        for place in _seen_before(db, [*skip, like] if like else skip):
            if leaf := candidate_at(db, place, labels):
                shown.add(leaf)
        if like:
            worth = _likeness(leaf_record(db, leaf_place(db, like)), labels)
        else:
            worth = _usefulness(labels, shown.guesses.copy())
        leaves = islice(_varied(_ranked(db, chosen, labels, worth), shown), limit)
        return [leaf_record(db, leaf[:2]) | {"why": leaf.why} for leaf in leaves]


def _usefulness(labels: Labels, guesses: Counter[str]) -> _Worth:
    """A class counts for less as more of it has been shown."""
    healthy = {model.healthy for model in labels.models.values()}
    return lambda leaf: leaf.gain(healthy) * leaf.clarity / (1 + guesses[leaf.guess] / ENOUGH)


def _likeness(first: Fields, labels: Labels) -> _Worth:
    guess, votes = labels.spelt(first["guess"]), first["votes"]
    return lambda leaf: (
        leaf.guess == guess and leaf.clarity * leaf.likeness(votes) ** _LIKENESS_POWER
    )


class _Shown:
    """What a person has seen. A leaf is a repeat if its track or crop is, with the same answer.

    Once the model's answer changes, the leaf may have too, and is worth another look.
    """

    def __init__(self, data_dir: Path) -> None:
        self.data_dir = data_dir
        self.marks: set[tuple] = set()
        self.guesses: Counter[str] = Counter()
        self.looks: list[tuple[Candidate, Look]] = []

    def add(self, leaf: Candidate) -> None:
        self.marks |= _marks(leaf)
        self.guesses[leaf.guess] += 1
        if look := leaf.look(self.data_dir):
            self.looks.append((leaf, look))


def _marks(leaf: Candidate) -> set[tuple]:
    return {leaf[:2], (leaf.track, leaf.label)} if leaf.track else {leaf[:2]}


def _seen_before(db: sqlite3.Connection, ids: Collection[str]) -> set[tuple[int, int]]:
    query = "SELECT frame_key, number FROM corrections WHERE NOT undone ORDER BY key DESC LIMIT ?"
    places = set(db.execute(query, [_REMEMBERED]))
    for leaf_id in ids:
        with suppress(NoSuchLeaf):
            places.add(leaf_place(db, leaf_id))
    return places


def _ranked(
    db: sqlite3.Connection, chosen: Filter, labels: Labels, worth: _Worth
) -> Iterator[tuple[Candidate, float]]:
    """Healthy leaves are batched apart, since they are most of a log and would fill each batch."""
    chosen, waiting = replace(chosen, reviewed=False), f"{CAN_BE_JUDGED} AND {CORRECTED} IS NULL"
    # With a label or a doubt there is one kind, and the other would be sought through all the log.
    mixed = not (chosen.label or chosen.reasons)
    kinds = {f"NOT {_IS_HEALTHY}": _BATCH, _IS_HEALTHY: _HEALTHY_BATCH} if mixed else {"1": _BATCH}
    streams = {kind: newest(db, chosen, None, f"{kind} AND {waiting}", COLUMNS) for kind in kinds}
    for _ in range(_MAX_BATCHES):
        rows = (row for kind, size in kinds.items() for row in islice(streams[kind], size))
        leaves = (Candidate.of(row, labels) for row in rows)
        batch = [(leaf, value) for leaf in leaves if (value := worth(leaf))]
        yield from sorted(batch, key=lambda pair: -pair[1])


def _varied(ranked: Iterator[tuple[Candidate, float]], shown: _Shown) -> Iterator[Candidate]:
    """The best leaf in turn, where each that is shown makes those that look like it worth less."""
    readable = _readable(ranked, shown)
    while pool := list(islice(readable, _POOL)):
        leaves, looks, worths = zip(*pool, strict=True)
        answers, worth = np.array([leaf.label for leaf in leaves]), np.array(worths)
        layouts, colours = (np.array([look[part] for look in looks]) for part in (0, 1))
        by_layout, by_colours, compared = np.zeros(len(pool)), np.zeros(len(pool)), 0
        while True:
            for leaf, look in shown.looks[compared:]:
                alike = layouts @ look.layout
                worth[(alike > NEAR_COPY) & (answers == leaf.label)] = 0
                by_layout = np.maximum(by_layout, alike)
                by_colours = np.maximum(by_colours, colours @ look.colours)
            compared = len(shown.looks)
            left = worth * np.interp(by_layout, *_BY_LAYOUT) * np.interp(by_colours, *_BY_COLOURS)
            if not left[best := left.argmax()]:
                break
            worth[best] = 0
            shown.add(leaves[best])
            yield leaves[best]


def _readable(
    ranked: Iterator[tuple[Candidate, float]], shown: _Shown
) -> Iterator[tuple[Candidate, Look, float]]:
    """Those whose crops are still there; of a track, only the best sighting."""
    unseen = (pair for pair in ranked if shown.marks.isdisjoint(_marks(pair[0])))
    for leaf, worth in islice(unseen, _MAX_COMPARED):
        if look := leaf.look(shown.data_dir):
            shown.marks |= _marks(leaf)
            yield leaf, look, worth * look.sharpness
