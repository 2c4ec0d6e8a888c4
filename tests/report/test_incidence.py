import numpy as np
import pytest

from teascout.report.incidence import Share, at_most, change, ruled_out, share_of, wilson


def test_intervals_match_the_published_examples():  # both Newcombe, 1998
    assert wilson(81 / 263, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    step = change(Share(48, 80, 80), Share(56, 70, 70))
    assert step == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize(
    "leaves, share, likeness", [(20, 0.03, 0.1), (500, 0.2, 0.01), (3, 0.5, 0.5)]
)
def test_the_beta_binomial_is_scipys(leaves, share, likeness):
    stats, weight = pytest.importorskip("scipy.stats"), 1 / likeness - 1
    expected = stats.betabinom(leaves, share * weight, (1 - share) * weight).cdf
    counts = range(-1, leaves + 1)
    assert [at_most(k, leaves, share, likeness) for k in counts] == pytest.approx(expected(counts))


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_leaves_that_are_wholly_alike_are_flagged_together(share):
    chances = [at_most(flagged, 30, share, 1) for flagged in (0, 15, 29, 30)]
    assert chances == pytest.approx([1 - share] * 3 + [1], abs=1e-3)


def test_single_leaves_rule_out_what_the_binomial_does():
    assert ruled_out(0, np.ones(20, int), 0.5, 0.01) == pytest.approx(1 - 0.01**0.05, abs=1e-4)


@pytest.mark.parametrize("stops, likeness", [(4, 0.15), (10, 0.15), (10, 0.3), (30, 0.2)])
@pytest.mark.parametrize("truth", [0.1, 0.4])
def test_intervals_cover_about_95_percent(stops, likeness, truth):
    rng, size = np.random.default_rng(0), (1000, stops)
    own = rng.beta(truth * (1 / likeness - 1), (1 - truth) * (1 / likeness - 1), size)
    leaves = 1 + rng.poisson(20, size)
    draws = zip(rng.binomial(leaves, own), leaves, leaves, strict=True)
    low, high = np.array([share_of(*draw, 0.1).interval for draw in draws]).T
    assert 0.91 <= np.mean((low <= truth) & (truth <= high)) <= 0.99
