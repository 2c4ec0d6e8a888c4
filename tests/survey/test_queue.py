import os
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from teascout.core.boxes import corners, ious
from teascout.core.results import Opinion
from teascout.survey.browsing import crop_path
from teascout.survey.corrections import correct, undo
from teascout.survey.desk import LOAN_S, Desk
from teascout.survey.filters import EVERYTHING
from teascout.survey.queue import review_queue
from tests.log.logs import ids, noise, picture, shot, write

MAIN = (100.0, 100.0, 500.0, 450.0)


def sources(data_dir, **options):
    return [leaf["source"] for leaf in review_queue(data_dir, **options)]


def altered(entry, **fields):
    leaves = tuple(replace(leaf, **fields) for leaf in entry.result.leaves)
    return replace(entry, result=replace(entry.result, leaves=leaves))


def test_doubt_comes_before_health_and_what_cannot_be_judged_never_comes(tmp_path):
    opinions = {"cbam": Opinion(0.5, "healthy"), "gam": Opinion(0.5, "red_spider")}
    entries = [shot(n, v) for n, v in enumerate(["unfamiliar", "unreadable", "unfamiliar"])]
    entries += [altered(shot(3, "red_spider"), opinions=opinions), shot(4, "healthy")]
    entries += [altered(shot(5, "unfamiliar"), score=0.35), picture(unfamiliar=1)]
    write(tmp_path, entries)
    crop_path(tmp_path, ids(tmp_path)[2]).unlink()
    queue = review_queue(tmp_path)
    assert [(leaf["source"][0], leaf["why"]) for leaf in queue] == [
        ("0", "unfamiliar"),
        ("3", "detectors disagree"),
        ("4", "spot check"),
    ]
    correct(tmp_path, queue[0]["id"], "blight")
    assert sources(tmp_path, skip=[queue[1]["id"], "gone"]) == ["4.jpg"]
    undo(tmp_path, queue[0]["id"])
    assert review_queue(tmp_path) == queue


def test_a_photos_main_sick_leaf_comes_before_the_doubts_around_it(tmp_path):
    write(tmp_path, [shot(0, ("unfamiliar", (0.0, 0.0, 90.0, 90.0)), ("red_spider", MAIN))])
    assert [leaf["label"] for leaf in review_queue(tmp_path)] == ["red_spider", "uncertain"]


def test_a_sharp_leaf_comes_before_a_soft_one(tmp_path):
    sharp = cv2.resize(noise(0, 24, 24), (640, 640), interpolation=cv2.INTER_NEAREST)
    write(tmp_path, [shot(0, "damaged", image_bgr=sharp), shot(1, "damaged")])
    assert sources(tmp_path) == ["0.jpg", "1.jpg"]


def test_a_leaf_is_offered_once_until_the_models_answer_changes(tmp_path):
    darker = (noise(0) * 0.8).astype("u1")
    burst = [shot(0, "ambiguous"), shot(1, "ambiguous", image_bgr=darker)]
    tracked = [shot(n, "healthy", tracks=("t",)) for n in (2, 3)]
    write(tmp_path, burst + tracked)
    assert sources(tmp_path) in ([f"{n}.jpg", "3.jpg"] for n in (0, 1))
    for leaf in review_queue(tmp_path):
        correct(tmp_path, leaf["id"], "healthy")
    assert sources(tmp_path) == []
    write(tmp_path, [shot(4, "red_spider", tracks=("t",), image_bgr=noise(3))])
    assert sources(tmp_path) == ["4.jpg"]


def test_similar_leaves_share_the_guess_and_come_by_their_votes(tmp_path):
    shares = {0: 0.9, 1: 0.5, 2: 0.85}
    entries = [
        altered(shot(n, "red_spider"), votes={"red_spider": share, "healthy": 1 - share})
        for n, share in shares.items()
    ]
    write(tmp_path, [*entries, shot(3, "healthy")])
    assert sources(tmp_path, like=ids(tmp_path)[0]) == ["2.jpg", "1.jpg"]


def test_reviewers_get_different_leaves_until_a_loan_runs_out(tmp_path):
    write(tmp_path, [shot(n, "ambiguous") for n in range(4)])
    now_s = 0
    desk = Desk(tmp_path, lambda: now_s)

    def lent(reviewer, **options):
        return {leaf["id"] for leaf in desk.lend(reviewer, EVERYTHING, 2, **options).leaves}

    first, second = lent("one"), lent("two")
    assert len(first | second) == 4
    assert lent("one") == first  # as after a reload
    assert lent("one", like=min(first)) == {max(first)}
    assert vars(desk.lend("three", EVERYTHING, 2)) == {"leaves": [], "others": 2}
    now_s = LOAN_S + 1
    assert lent("three") == first


def test_on_real_photos_the_first_leaves_are_those_that_were_photographed(cli, tmp_path):
    if not (data := os.environ.get("TEASCOUT_DATA")):
        pytest.skip("needs TEASCOUT_DATA")
    split = Path(data, "tea-field/val")
    cli("scan", *sorted(split.glob("images/*"))[::12], "--data-dir", tmp_path)

    def is_boxed(leaf):
        boxes = np.loadtxt(split / f"labels/{Path(leaf['source']).stem}.txt", ndmin=2)[:, 1:]
        return ious(np.array([leaf["box"]]), corners(boxes * 640)).max() > 0.5

    assert sum(map(is_boxed, review_queue(tmp_path, limit=10))) >= 6
