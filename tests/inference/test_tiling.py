import numpy as np
import pytest

from teascout.core.boxes import areas, intersections
from teascout.inference.tiling import distinct, one_a_leaf


@pytest.mark.parametrize("count", [0, 1, 400])
def test_comparing_neighbours_keeps_what_comparing_all_pairs_would(count):
    rng = np.random.default_rng(count)
    corners = rng.uniform(0, 600, (count, 2))
    boxes = np.c_[corners, corners + rng.uniform(20, 150, (count, 2))]
    scores, views = rng.random(count), rng.integers(3, size=count)
    held = (intersections(boxes, boxes) > 0.8 * areas(boxes)) & (views[:, None] != views)
    expected = []
    for index in distinct(boxes, scores):
        if not held[expected, index].any():
            expected.append(index)
    assert one_a_leaf(boxes, scores, views).tolist() == expected
    assert count < 2 or len(expected) < len(distinct(boxes, scores)) < count
