"""Stops. GPS cannot tell one leaf from the next, so pictures that may overlap count as one."""

import math
from collections import defaultdict
from itertools import product

import numpy as np

STOP_RADIUS_M = 15.0  # the widest picture that can be judged is about 12 m across; add GPS error

_CELL_M = 2.0  # finer than GPS, and so the most that needs looking at
_AROUND = tuple(product((0, -1, 1), repeat=2))


def stops(xy_m: np.ndarray) -> np.ndarray:
    """Number each position's stop: the earliest one within reach of it, else a new one."""
    cells = np.floor(xy_m / _CELL_M).astype(np.int64)
    _, firsts, cell_of = np.unique(cells @ (1 << 32, 1), return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    centres: dict[tuple[int, int], list[tuple[int, float, float]]] = defaultdict(list)
    numbers, count = np.empty(len(firsts), int), 0
    for cell, (x, y) in zip(order.tolist(), xy_m[firsts[order]].tolist(), strict=True):
        column, row = int(x // STOP_RADIUS_M), int(y // STOP_RADIUS_M)
        in_reach = [
            number
            for right, up in _AROUND
            for number, stop_x, stop_y in centres.get((column + right, row + up), ())
            if math.hypot(x - stop_x, y - stop_y) <= STOP_RADIUS_M
        ]
        numbers[cell] = min(in_reach, default=count)
        if not in_reach:
            centres[column, row].append((count, x, y))
            count += 1
    return numbers[cell_of]
