import csv

import numpy as np
import pytest

from teascout.core.geo import moved
from teascout.media.thumbnails import LOOK_BYTES, looks_of
from teascout.survey.stops import STOP_RADIUS_M, stop_numbers, stops

A, B, C, D = (np.random.default_rng(seed).bytes(LOOK_BYTES) for seed in range(4))


def numbers(looks, east_m=None, aloft=False, cameras=None):
    east_m = east_m or [None] * len(looks)
    places = [(np.nan,) * 2 if m is None else moved(26.5, 94, m, 0)[::-1] for m in east_m]
    cameras = np.array(cameras or [0] * len(looks))
    lon_lat = np.reshape(places, (-1, 2))
    return stop_numbers(lon_lat, looks, cameras, np.full(len(looks), aloft)).tolist()


def test_without_gps_a_stop_is_a_bush():
    assert numbers([A, A, B, C, A]) == [0, 0, 1, 2, 0]
    assert numbers([]) == []


def test_frames_with_neither_place_nor_look_are_one_stop_a_camera():
    assert numbers([None, b"damaged", None, A], cameras=[4, 4, 2, 4]) == [0, 0, 1, 2]


def test_a_few_paces_make_a_new_stop_only_for_another_bush():
    assert numbers([A, B, C, D], [0, 3, 6, 9]) == [0, 1, 2, 3]
    assert numbers([A, A, B, C], [0, 6, 10, 10.5]) == [0, 0, 1, 1]
    assert numbers([A, A, A], [0, 40, None]) == [0, 1, 2]


def test_wide_pictures_go_by_their_place_alone():
    assert numbers([A, B, C, D], [0, 3, 9, 30], aloft=True) == [0, 0, 0, 1]
    assert numbers([None] * 4, [0, 3, 9, 30]) == [0, 0, 0, 1]


def test_real_bushes_stay_apart_and_real_bursts_shrink(data):
    with (data / "tea-field/scenes.csv").open() as file:
        scene_of = dict(sorted(row for row in csv.reader(file) if row[0].startswith("val/")))
    found = numbers(looks_of([data / "tea-field" / name for name in scene_of]))
    assert len({*zip(found, scene_of.values(), strict=True)}) == len({*found}) < len(found) / 3
    bushes = sorted((data / "tea-healthy/val/images").iterdir())
    assert len({*numbers(looks_of(bushes))}) == pytest.approx(len(bushes), abs=1)


def test_a_hover_is_one_stop_wherever_it_is():
    rng = np.random.default_rng(0)
    hovers = 40 * np.indices((10, 10)).reshape(2, -1).T + rng.uniform(-205, -195, (100, 2))
    which = rng.integers(100, size=3000)
    numbers = stops(hovers[which] + rng.normal(0, 2, (3000, 2)))
    assert len({*zip(which, numbers, strict=True)}) == len({*numbers}) == 100


def test_a_pass_is_cut_by_distance_not_by_frames():
    for frames in (300, 30_000):
        along = np.c_[np.linspace(0, 300, frames), np.zeros(frames)]
        assert 16 <= len({*stops(along)}) <= 300 / STOP_RADIUS_M
