"""A survey: one walk or flight over a section, or one day of a fixed camera."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import numpy as np

from teascout.core.results import DAMAGED
from teascout.report.incidence import Share, share_of
from teascout.report.patches import Layout

UNFAMILIAR, AMBIGUOUS, UNREADABLE = "unfamiliar", "ambiguous", "unreadable"
UNNAMED_SIGNS = (DAMAGED, UNFAMILIAR)  # every bush has some

# The correlation between two leaves of a stop. In photos of ordinary bushes it measures up to 0.06
# for false diagnoses, and 0.05 for damage.
STOP_LIKENESS, UNNAMED_LIKENESS = 0.1, 0.05
DAY_LIKENESS = 0.01  # of one camera's day, against its other days
RETAKE_LIKENESS = 0.5  # of the close-ups of one stop, which may show one leaf

_GLANCE = 0.25


@dataclass(frozen=True, eq=False)
class Counts:
    """Leaves, by stop."""

    assessed: np.ndarray
    distinct: np.ndarray  # of the assessed: those in one picture, or with tracks of their own
    verdicts: dict[str, np.ndarray]  # only those that were given

    def of(self, verdict: str) -> np.ndarray:
        return self.verdicts.get(verdict, np.zeros_like(self.assessed))

    def total(self, *verdicts: str) -> int:
        return sum(int(self.verdicts[name].sum()) for name in verdicts if name in self.verdicts)

    def share(self, *verdicts: str) -> float:
        return self.total(*verdicts) / max(int(self.assessed.sum()), 1)


@dataclass(frozen=True, eq=False)
class Survey:
    first_day: date
    last_day: date
    models: frozenset[str]
    lon_lat: np.ndarray  # of each stop; NaN without GPS
    leaves: Counts
    main_leaves: Counts | None = None  # of a survey in close-ups, one a photo
    camera: str = ""  # a fixed one's name
    suspects: int = 0  # close-ups whose main leaf is damaged, and much like some disease
    confirmed: dict[str, np.ndarray] = field(default_factory=dict)  # by people, at each stop
    false_shares: dict[str, float] = field(default_factory=dict)  # by reviews, where enough
    pictures: Counter[str | None] = field(default_factory=Counter)  # by why not assessed
    leaf_indices: tuple[np.ndarray, ...] = ()  # into the log's: the sample's, then the others'

    @property
    def sample(self) -> Counts:
        """The leaves by which the survey is judged."""
        return self.main_leaves or self.leaves

    @property
    def stops(self) -> int:
        return int(np.count_nonzero(self.leaves.assessed))

    @property
    def assessed(self) -> int:
        return int(self.leaves.assessed.sum())

    @property
    def way(self) -> str:
        if self.camera:
            return f"camera {self.camera}"
        return "close-ups" if self.main_leaves else "wide pictures"

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.lon_lat)

    @property
    def is_mostly_unnamed(self) -> bool:
        return self.sample.share(AMBIGUOUS, UNFAMILIAR) > 0.5

    def is_glance_beside(self, other: "Survey") -> bool:
        """Too small to take its place: in leaves, or in stops if they were made in two ways."""
        if self.way == other.way:
            return self.assessed < _GLANCE * other.assessed
        return self.stops < _GLANCE * other.stops

    def likeness(self, label: str) -> float:
        """Of the leaves that one stop has in the sample."""
        if self.main_leaves:
            return RETAKE_LIKENESS
        return UNNAMED_LIKENESS if label in UNNAMED_SIGNS else STOP_LIKENESS

    def share(self, label: str) -> Share:
        """Of all assessed leaves, of which there must be some. A camera's is of its own view."""
        leaves, likeness = self.leaves, DAY_LIKENESS if self.camera else STOP_LIKENESS
        return share_of(leaves.of(label), leaves.assessed, leaves.distinct, likeness)


Series = list[Survey]  # of one section, made in one way, the oldest first
