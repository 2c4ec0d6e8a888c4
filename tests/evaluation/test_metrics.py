import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from teascout.core.results import Leaf
from teascout.evaluation.leaf_score import leaf_score, outcomes_of
from teascout.evaluation.metrics import COCO_IOUS, Found, Truth, precision_curves


def coco_rows(items):
    rows = [
        {"image_id": image, "category_id": int(label), "bbox": [x1, y1, x2 - x1, y2 - y1]}
        for image, item in enumerate(items)
        for (x1, y1, x2, y2), label in zip(item.boxes_xyxy.tolist(), item.classes, strict=True)
    ]
    return [row | {"id": n, "area": 1, "iscrowd": 0} for n, row in enumerate(rows, 1)]


@pytest.mark.parametrize("seed", range(5))
def test_map_matches_pycocotools(seed):
    rng = np.random.default_rng(seed)
    truths, found = [], []
    for count in rng.integers(0, 6, 15):
        corner = rng.uniform(0, 120, (count, 2))
        truth = Truth(
            np.c_[corner, corner + rng.uniform(40, 90, (count, 2))], rng.integers(3, size=count)
        )
        picks = rng.integers(max(count, 1), size=2 * count)
        classes = np.where(rng.random(2 * count) < 0.8, truth.classes[picks], 3)
        boxes = truth.boxes_xyxy[picks] + rng.normal(0, 5, (2 * count, 4))
        truths.append(truth)
        found.append(Found(boxes, classes, rng.random(2 * count).round(1)))

    reference = COCO()
    reference.dataset = {
        "info": {},
        "images": [{"id": index} for index in range(15)],
        "categories": [{"id": label} for label in range(4)],
        "annotations": coco_rows(truths),
    }
    reference.createIndex()
    scores = np.concatenate([result.scores for result in found])
    results = [row | {"score": s} for row, s in zip(coco_rows(found), scores, strict=True)]
    judge = COCOeval(reference, reference.loadRes(results), "bbox")
    judge.evaluate()
    judge.accumulate()
    judge.summarize()

    ours = [np.mean(list(precision_curves(found, truths, iou).values())) for iou in COCO_IOUS]
    assert (np.mean(ours), ours[0]) == pytest.approx(tuple(judge.stats[:2]))


def test_what_counts_against_leaf_f1():
    def leaf(x, label, score=0.9):
        return Leaf((x, 0, x + 10, 10), score, label, 0.9, label)

    truth = Truth(np.array([[x, 0, x + 10, 10] for x in (0, 20, 40, 60)]), np.array([1, 1, 1, 0]))
    leaves = [
        leaf(0, "rust"),
        leaf(1, "healthy", score=0.5),  # a second box on a labelled leaf
        leaf(20, "uncertain"),
        leaf(60, "rust"),
        *(leaf(x, label) for x, label in ((100, "healthy"), (120, "uncertain"), (140, "rust"))),
    ]
    score = leaf_score(outcomes_of(leaves, truth, ["healthy", "rust"]), "healthy")
    assert (score.found, score.recall, score.precision, score.alarmed) == (0.75, 0.25, 0.25, 1)
