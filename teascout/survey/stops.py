"""Stops: pictures that may show the same leaves count as one."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np

from teascout.core.geo import offsets_m
from teascout.media.look_alikes import scenes
from teascout.media.thumbnails import LOOK_BYTES

STOP_RADIUS_M = 15.0  # the widest picture that can be judged is about 12 m across; add GPS error
BUSH_RADIUS_M = 1.5  # how far a scout reaches without taking a step

_CELLS = 7.5  # to a radius; only the first position in each needs looking at
_AROUND = tuple(product((0, -1, 1), repeat=2))


def stop_numbers(
    lon_lat: np.ndarray, looks: Sequence[bytes | None], cameras: np.ndarray, aloft: np.ndarray
) -> np.ndarray:
    """Number the stops of one survey's frames from 0. Give the frames in the order taken.

    `lon_lat` is NaN without GPS, and a frame is `aloft` if it has a height above the canopy.
    Photos taken by hand are one stop where they show one bush or were taken from one place. Other
    frames go by their place alone, or failing that by their number in `cameras`.
    """
    placed = ~np.isnan(lon_lat).any(axis=1)
    seen = np.array([len(look or b"") == LOOK_BYTES for look in looks], bool)
    by_hand = placed & seen & ~aloft
    xy_m = offsets_m(lon_lat, *lon_lat[placed][0, ::-1]) if placed.any() else lon_lat
    first = np.arange(len(lon_lat))  # of each frame's stop

    def join(chosen: np.ndarray, groups: np.ndarray) -> None:
        first[chosen] = chosen[_firsts(groups)]

    def join_look_alikes(chosen: np.ndarray, places: np.ndarray) -> None:
        pairs = enumerate(_firsts(places).tolist())
        join(chosen, scenes([looks[index] or b"" for index in chosen], pairs))

    unknown = np.flatnonzero(~placed & ~seen)
    join(unknown, cameras[unknown])
    wide = np.flatnonzero(placed & ~by_hand)
    join(wide, stops(xy_m[wide]))
    unplaced = np.flatnonzero(~placed & seen)
    join_look_alikes(unplaced, unplaced)
    areas = stops(xy_m[by_hand])
    for area in np.flatnonzero(np.bincount(areas) > 1):
        near = np.flatnonzero(by_hand)[areas == area]
        join_look_alikes(near, stops(xy_m[near], BUSH_RADIUS_M))
    return np.unique(first, return_inverse=True)[1]


def _firsts(groups: np.ndarray) -> np.ndarray:
    _, firsts, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return firsts[inverse]


def stops(xy_m: np.ndarray, radius_m: float = STOP_RADIUS_M) -> np.ndarray:
    """Number each position's stop: the earliest one within reach of it, else a new one."""
    cells = np.floor(xy_m * (_CELLS / radius_m)).astype(np.int64)
    _, firsts, cell_of = np.unique(cells @ (1 << 32, 1), return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    centres: dict[tuple[int, int], list[tuple[int, float, float]]] = defaultdict(list)
    numbers, count = np.empty(len(firsts), int), 0
    for cell, (x, y) in zip(order.tolist(), xy_m[firsts[order]].tolist(), strict=True):
        column, row = int(x // radius_m), int(y // radius_m)
        in_reach = [
            number
            for right, up in _AROUND
            for number, stop_x, stop_y in centres.get((column + right, row + up), ())
            if math.hypot(x - stop_x, y - stop_y) <= radius_m
        ]
        numbers[cell] = min(in_reach, default=count)
        if not in_reach:
            centres[column, row].append((count, x, y))
            count += 1
    return numbers[cell_of]
