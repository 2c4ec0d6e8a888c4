import numpy as np

from teascout.media import look_alikes
from teascout.media.look_alikes import scenes


def test_scenes_are_the_chains_of_look_alikes(monkeypatch):
    angles = np.random.default_rng(0).uniform(0, np.pi, 60)
    monkeypatch.setattr(look_alikes, "layouts", lambda _: np.c_[np.cos(angles), np.sin(angles)])
    monkeypatch.setattr(look_alikes, "NEAR_COPY", np.cos(0.08))
    monkeypatch.setattr(look_alikes, "_BLOCK", 7)
    in_order = scenes([b""] * 60, near_copies=True)[np.argsort(angles)]
    gaps = np.diff(np.sort(angles)) > 0.08
    assert ((np.diff(in_order) != 0) == gaps).all()
    assert len(set(in_order)) == gaps.sum() + 1 > 5
    assert set(scenes([b""] * 60, [(0, k) for k in range(60)], near_copies=True)) == {0}


def test_the_next_photo_needs_less_likeness(monkeypatch):
    angles = np.radians([0, 60, 180, -60])
    monkeypatch.setattr(look_alikes, "layouts", lambda _: np.c_[np.cos(angles), np.sin(angles)])
    assert scenes([b""] * 4).tolist() == [0, 0, 2, 3]
