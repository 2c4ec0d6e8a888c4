import numpy as np
import pytest
from ensemble_boxes import weighted_boxes_fusion

from teascout.inference.detections import Detections, merged
from teascout.inference.fusion import fuse


def detections(boxes, scores):
    return Detections(np.reshape(boxes, (-1, 4)) * 1.0, np.array(scores), np.ones((len(scores), 2)))


@pytest.mark.parametrize("seed", range(20))
def test_matches_ensemble_boxes(seed):
    rng = np.random.default_rng(seed)
    cells = np.indices((5, 5)).reshape(2, -1).T * 0.19 + 0.02
    found, weights = [], rng.integers(1, 4, rng.integers(2, 4)).tolist()
    for _ in weights:
        seen = cells[rng.random(25) < 0.7]
        boxes = np.c_[seen, seen + 0.1] + rng.uniform(-0.005, 0.005, (len(seen), 4))
        boxes += 0.06 * (rng.random((len(seen), 1)) < 0.2)  # too far off to fuse
        found.append(detections(boxes, rng.uniform(0.1, 1, len(seen))))
    boxes, scores, _ = weighted_boxes_fusion(
        [own.boxes_xyxy for own in found],
        [own.scores for own in found],
        [np.zeros(len(own)) for own in found],
        weights,
    )
    fused = fuse(found, weights).leaves
    assert fused.scores == pytest.approx(scores, abs=1e-5)
    assert fused.boxes_xyxy == pytest.approx(boxes, abs=1e-5)


def test_follows_the_papers_equations():
    a, b = np.array([10, 10, 50, 50]), np.array([14, 12, 54, 56])
    fused = fuse([detections(a, [0.9]), detections(b, [0.6])], (1, 1))
    assert fused.leaves.boxes_xyxy[0] == pytest.approx((0.9 * a + 0.6 * b) / (0.9 + 0.6))
    assert fused.leaves.scores == pytest.approx([(0.9 + 0.6) / 2])
    assert fused.members.tolist() == [[0, 0]]


@pytest.mark.parametrize("seed", range(10))
def test_each_detector_votes_once_and_only_weight_ratios_matter(seed):
    rng = np.random.default_rng(seed)
    crowd = [rng.uniform(0, 3, (8, 4)) + np.array([0, 0, 40, 40]) for _ in range(2)]
    found = [detections(boxes, rng.uniform(0.9, 1, 8)) for boxes in crowd]
    fused = fuse(found, (2, 1))
    assert (fused.leaves.scores <= 1).all()
    assert [sorted(column[column >= 0]) for column in fused.members.T] == [list(range(8))] * 2
    assert fuse(found, (0.2, 0.1)).leaves.scores == pytest.approx(fused.leaves.scores)


def test_detectors_that_disagree_on_the_class_give_one_leaf():
    box, score = np.array([[0.0, 0, 9, 9]]), np.array([0.8])
    found = [Detections(box, score, np.array([classes])) for classes in ([1, 0], [0, 1])]
    assert fuse(found, (1, 1)).leaves.class_scores.tolist() == [[0.5, 0.5]]


def test_nothing_found():
    nothing = detections([], [])
    assert len(fuse([nothing, nothing], (1, 1)).leaves) == len(merged(nothing, 0.5)) == 0
    assert fuse([nothing, detections([0, 0, 5, 5], [0.8])], (1, 1)).leaves.scores == [0.4]


def test_merging_averages_the_boxes_of_one_leaf_and_keeps_others_apart():
    found = detections([[0, 0, 10, 10], [0, 0, 12, 10], [30, 0, 40, 10]], [0.5, 0.5, 0.9])
    expected = np.array([[30, 0, 40, 10], [0, 0, 11, 10]])
    assert merged(found, 0.45).boxes_xyxy == pytest.approx(expected)
