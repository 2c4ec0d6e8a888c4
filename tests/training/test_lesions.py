import numpy as np
import pytest

from teascout.core.leaf_art import draw_leaf
from teascout.training.augment import regreening, retextured
from teascout.training.blemishes import blemished, torn
from teascout.training.lesions import Grafter, lesions_of, mask_of


def changed(leaf, pixels):
    return np.abs(pixels.astype(int) - leaf.pixels_bgr).max(2) > 20


def test_a_clean_leaf_has_no_lesions():
    rng = np.random.default_rng(0)
    assert not any(lesions_of(draw_leaf(rng, "healthy", 200)) for _ in range(10))


@pytest.mark.parametrize(("ailment", "paler"), [("leaf_rust", True), ("mosquito_bug", False)])
def test_a_graft_marks_the_host_as_the_donor_was(ailment, paler):
    rng = np.random.default_rng(0)
    grafter = Grafter([(draw_leaf(rng, ailment, 200), 7, "scene")])
    for _ in range(10):
        host = draw_leaf(rng, "healthy", int(rng.integers(120, 260)))
        pixels, label = grafter(host, rng)
        marks = changed(host, pixels)
        assert label == 7
        assert not marks[mask_of(host) == 0].any()
        assert 0.003 < marks.sum() / mask_of(host).sum() < 0.3
        assert (pixels[marks].mean() > host.pixels_bgr[marks].mean()) == paler


def test_a_blemish_is_always_larger_than_a_spot():
    rng = np.random.default_rng(0)
    for _ in range(30):
        leaf = draw_leaf(rng, "healthy", 160)
        assert changed(leaf, blemished(leaf, rng)).sum() > 0.02 * mask_of(leaf).sum()


def test_tearing_takes_a_part_of_the_leaf_and_adds_nothing():
    rng = np.random.default_rng(0)
    for _ in range(30):
        leaf = draw_leaf(rng, "healthy", int(rng.integers(41, 200)))
        whole, left = mask_of(leaf), mask_of(torn(leaf, rng))
        assert 0.3 * whole.sum() < left.sum() < whole.sum()
        assert not left[whole == 0].any()


def test_retexturing_brings_smooth_and_rough_leaves_closer():
    rng = np.random.default_rng(0)
    smooth, rough = (rng.normal(120, s, (64, 64, 3)).astype(np.uint8) for s in (3, 18))
    after = [np.mean([retextured(x, rng).std() for _ in range(20)]) for x in (smooth, rough)]
    assert after[1] / after[0] < 0.5 * rough.std() / smooth.std()


def test_regreening_moves_foliage_and_leaves_grey_and_brown():
    colours = np.array([(45, 160, 110), (120, 120, 120), (40, 75, 100)])
    leaf, grey, brown = np.abs(colours @ regreening(np.ones(3)).T - colours).max(1)
    assert leaf > 50
    assert max(grey, brown) < 2
