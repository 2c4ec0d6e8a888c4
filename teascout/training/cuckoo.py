"""Integer tree weights by cuckoo search."""

import math

import numpy as np

MAX_WEIGHT = 6
ABANDONED_SHARE = 0.25
_BETA = 1.5
_LEVY_SIGMA = (
    math.gamma(1 + _BETA)
    * math.sin(math.pi * _BETA / 2)
    / (math.gamma((1 + _BETA) / 2) * _BETA * 2 ** ((_BETA - 1) / 2))
) ** (1 / _BETA)


def search_weights(
    votes: np.ndarray, labels: np.ndarray, rng: np.random.Generator, nests: int, iterations: int
) -> np.ndarray:
    """Weights 0..6 that minimise the weighted vote's error; `votes` is (samples, trees) classes.

    Of two nests with equal error, the one that gives the true class more of the vote wins.
    One nest starts at equal weights, so the search never does worse than a plain forest.
    """
    samples, trees = votes.shape
    right = votes == labels[:, None]
    contested = ~right.all(1)  # no weighting can change the others
    votes, right = votes[contested], right[contested].astype(np.float32)
    # leads[c] @ weights is how far the true class is ahead of class c, for each sample.
    rivals = [(votes == label) & (right == 0) for label in np.unique(votes)]
    leads = [(right - rival).T for rival in rivals] or [right.T]

    def cost(positions: np.ndarray) -> np.ndarray:
        weights = positions.round().astype(np.float32)
        margins = np.minimum.reduce([weights @ lead for lead in leads])
        total = weights.sum(1)
        share = weights @ right.sum(0) / np.maximum(total, 1) / samples
        return np.where(total > 0, (margins <= 0).sum(1) + 0.5 * (1 - share), np.inf)

    positions = rng.uniform(0, MAX_WEIGHT, (nests, trees))
    positions[0] = MAX_WEIGHT / 2
    costs = cost(positions)
    abandoned = int(nests * ABANDONED_SHARE)
    for _ in range(iterations):
        shape = positions.shape
        flights = rng.normal(0, _LEVY_SIGMA, shape) / np.abs(rng.normal(size=shape)) ** (1 / _BETA)
        reach = 0.1 + 0.2 * np.abs(positions - positions[costs.argmin()])
        eggs = (positions + flights * reach).clip(0, MAX_WEIGHT)
        egg_costs = cost(eggs)
        hosts = rng.permutation(nests)
        better = egg_costs < costs[hosts]
        positions[hosts[better]], costs[hosts[better]] = eggs[better], egg_costs[better]
        worst = np.argsort(costs)[nests - abandoned :]
        positions[worst] = rng.uniform(0, MAX_WEIGHT, (abandoned, trees))
        costs[worst] = cost(positions[worst])
    return positions[costs.argmin()].round().astype(np.int32)
