"""The share of leaves flagged, and how far it can be trusted.

Leaves of one bush are alike, and one leaf is seen many times. So the sample is of spots (cameras
or stops), each with equal weight, and never of leaves.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

Z_95 = NormalDist().inv_cdf(0.975)
LIKENESS = 0.1  # the least correlation assumed within a spot, which is so worth 10 leaves at most
CHANCE_VISIT = 0.05  # that a report on a healthy estate sends the scout anywhere

# A few spots can agree by luck, so half a spot of the widest scatter is always added.
_DOUBT_SPOTS = 0.5


@dataclass(frozen=True)
class Share:
    value: float  # the mean of the spots' shares
    spots: int
    worth: float  # the independent leaves that would tell as much

    @property
    def interval(self) -> tuple[float, float] | None:
        """At 95%. One spot says nothing about the rest of its section."""
        return wilson(self.value, self.worth) if self.spots > 1 else None


def worth(distinct_leaves: np.ndarray) -> np.ndarray:
    """How many independent leaves each spot's leaves are worth."""
    return distinct_leaves / (1 + LIKENESS * (distinct_leaves - 1))


def estimate(shares: np.ndarray, worths: np.ndarray) -> Share:
    """From the share and worth of each of one or more spots."""
    spots, mean = len(shares), float(shares.mean())
    # The variance between spots, as a part of what it would be if each were all or nothing.
    scatter = float(((shares - mean) ** 2).sum()) / max(mean * (1 - mean), 1e-12)
    scatter = (scatter + _DOUBT_SPOTS) / (spots - 1 + _DOUBT_SPOTS)
    return Share(mean, spots, spots / min(1, max(scatter, float((1 / worths).mean()))))


def wilson(share: float, count: float) -> tuple[float, float]:
    pull = Z_95**2 / count
    centre = share + pull / 2
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return max(0, (centre - half) / (1 + pull)), min(1, (centre + half) / (1 + pull))


def exceeds(share: float, count: float, floor: float, comparisons: int) -> bool:
    """Whether a share is above the floor by more than luck gives in this many comparisons.

    A likelihood-ratio test: Wilson's bound is too eager this far into the tail of a rare event.
    """
    if share <= floor:
        return False
    floor = max(floor, 1e-3)
    divergence = sum(p * math.log(p / q) for p, q in ((share, floor), (1 - share, 1 - floor)) if p)
    # Sections are tested whole and spot by spot; each kind of test has half of the chance.
    needed = NormalDist().inv_cdf(1 - CHANCE_VISIT / 2 / comparisons)
    return share > floor and 2 * count * divergence > needed**2
