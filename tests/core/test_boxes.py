import numpy as np
import pytest

from teascout.core.boxes import areas, close_pairs, corners, intersections, ious


@pytest.mark.parametrize("counts", [(0, 5), (5, 0), (1, 1), (60, 400)])
def test_close_pairs_miss_no_box_that_lies_mostly_in_another(counts):
    rng = np.random.default_rng(0)
    a, b = (corners(rng.integers(0, (300, 300, 90, 90), (n, 4)).astype(float)) for n in counts)
    rows, columns, shared, overlaps = close_pairs(a, b)
    assert shared == pytest.approx(intersections(a, b)[rows, columns])
    assert overlaps == pytest.approx(ious(a, b)[rows, columns])
    unmeasured = intersections(a, b)
    unmeasured[rows, columns] = 0
    assert (unmeasured <= areas(b) / 2).all()
