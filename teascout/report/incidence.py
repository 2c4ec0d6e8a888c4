"""The report's statistics. All rest on one distribution, the beta-binomial.

It is the binomial for leaves that are alike. `likeness` is the correlation between two of them:
at 0 they are independent, and at 1 they are all flagged together or not at all.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

Z_95 = NormalDist().inv_cdf(0.975)

_LIKENESSES = 1e-5, 1 - 1e-5  # as good as none, and as complete
_LEAST_CHANCE = 1e-9  # below it, a sum from the other end is rounding error
_DOUBT_STOPS = 0.5  # a few stops can agree by luck, so this much of the widest scatter is added


@lru_cache(maxsize=50_000)
def at_most(flagged: int, leaves: int, share: float, likeness: float) -> float:
    """The chance of so few flagged leaves or fewer, where the true share is `share`."""
    if not 0 <= flagged < leaves:
        return float(flagged >= 0)
    least, most = _LIKENESSES
    share, weight = min(max(share, 1e-9), 1 - 1e-9), 1 / min(max(likeness, least), most) - 1
    a, b, k = share * weight, (1 - share) * weight, np.arange(flagged)
    none = math.lgamma(b + leaves) - math.lgamma(b) + math.lgamma(weight)
    none -= math.lgamma(weight + leaves)
    steps = np.log((leaves - k) * (k + a) / ((k + 1) * (leaves - k - 1 + b)))
    return min(1.0, float(np.exp(np.append(none, steps).cumsum()).sum()))


def at_least(flagged: int, leaves: int, share: float, likeness: float) -> float:
    return max(_LEAST_CHANCE, 1 - at_most(flagged - 1, leaves, share, likeness))


def ruled_out(flagged: int, leaves: np.ndarray, likeness: float, chance: float) -> float:
    """The least share that gives so few flags only with this chance. `leaves` is by stop."""
    total = int(leaves.sum())
    # Only the pairs of leaves that share a stop are alike.
    pooled = likeness * float((leaves * (leaves - 1)).sum()) / max(total * (total - 1), 1)
    low, high = 0.0, 1.0
    for _ in range(16):
        middle = (low + high) / 2
        possible = at_most(flagged, total, middle, pooled) > chance
        low, high = (middle, high) if possible else (low, middle)
    return high


@dataclass(frozen=True)
class Share:
    flagged: int
    assessed: int
    worth: float  # the independent leaves that would tell as much

    @property
    def value(self) -> float:
        return self.flagged / self.assessed

    @property
    def interval(self) -> tuple[float, float]:
        """At 95%."""
        return wilson(self.value, self.worth)


def share_of(
    flagged: np.ndarray, assessed: np.ndarray, distinct: np.ndarray, likeness: float
) -> Share:
    """From each stop's counts. It is worth less where stops differ more than `likeness` says."""
    seen = assessed > 0
    shares, weights = flagged[seen] / assessed[seen], assessed[seen] / assessed.sum()
    mean, stops = float(shares @ weights), 1 / float(weights @ weights)
    # Variances, each as a part of what it would be for a single leaf.
    least = float(weights**2 @ (likeness + (1 - likeness) / distinct[seen]))
    if len(shares) == 1:
        return Share(int(flagged.sum()), int(assessed.sum()), 1 / least)
    scatter = stops * float(weights @ (shares - mean) ** 2) / max(mean * (1 - mean), 1e-12)
    scatter = min(1, (scatter + _DOUBT_STOPS) / (stops - 1 + _DOUBT_STOPS))
    return Share(int(flagged.sum()), int(assessed.sum()), 1 / max(least, scatter / stops))


def wilson(share: float, count: float) -> tuple[float, float]:
    pull = Z_95**2 / count
    centre = share + pull / 2
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return max(0, (centre - half) / (1 + pull)), min(1, (centre + half) / (1 + pull))


def change(before: Share, after: Share) -> tuple[float, float, float]:
    """The difference, and its 95% interval by Newcombe's method."""
    (low_0, high_0), (low_1, high_1) = before.interval, after.interval
    step = after.value - before.value
    down = math.hypot(after.value - low_1, high_0 - before.value)
    up = math.hypot(high_1 - after.value, before.value - low_0)
    return step, step - down, step + up
