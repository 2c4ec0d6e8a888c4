import random
import sqlite3
from contextlib import closing

import pytest

from teascout.core.errors import TeascoutError
from teascout.log.merge import merge
from teascout.media.images import read_bgr
from teascout.survey import answers
from teascout.survey.answers import Seen, give, last_answer, take_back
from teascout.survey.browsing import crop_path, frame_path
from teascout.survey.reading import NoSuchLeaf, leaf_records
from tests.log.logs import corrected, ids, shot, write

BOX = (300.0, 300.0, 500.0, 400.0)


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "log", [shot(n, "healthy", "ambiguous") for n in range(2)])


def test_an_answer_is_given_once_and_taken_back_once(log):
    first, *rest = ids(log)
    give(log, "ann", "1", "blight", [Seen(first)])
    for _ in range(2):
        outcome = give(log, "ann", "2", "Red spider", [Seen(leaf) for leaf in rest])
        assert (outcome.last.label, len(outcome.leaves)) == ("red_spider", 3)
    assert last_answer(log, "ann") == outcome.last
    for _ in range(2):
        assert take_back(log, "ann", "2").last.id == "1"
    give(log, "ann", "2", "red_spider", [Seen(rest[0])])  # it was held up on its way
    assert take_back(log, "bo", "1").last is None
    assert corrected(log) == {first: "blight"}


def test_nobody_overrules_an_answer_unseen_or_undoes_anothers(log):
    leaf, other, *_ = ids(log)
    give(log, "ann", "1", "blight", [Seen(leaf)])
    for _ in range(2):
        outcome = give(log, "bo", "1", "healthy", [Seen(leaf), Seen(other)])
        assert [one["corrected"] for one in outcome.disputed] == ["blight"]
    assert not give(log, "bo", "2", "healthy", [Seen(leaf, "blight")]).disputed
    take_back(log, "ann", "1")
    assert corrected(log) == {leaf: "healthy", other: "healthy"}


def test_a_screenful_is_saved_whole_or_not_at_all(log):
    with pytest.raises(NoSuchLeaf):
        give(log, "ann", "1", "blight", [Seen(ids(log)[0]), Seen("a-1-0")])
    assert not corrected(log)


def test_each_reviewer_can_undo_all_of_their_own_in_turn(log):
    rng, given = random.Random(0), []
    for number in range(30):
        reviewer, label, held = rng.choice("ab"), rng.choice("xyz"), corrected(log)
        if rng.random() < 0.4 and (own := [one for one in given if one[0] == reviewer]):
            take_back(log, reviewer, last_answer(log, reviewer).id)
            given = [one for one in given if one is not own[-1]]
        else:
            leaves = rng.sample(ids(log), 2)
            give(log, reviewer, str(number), label, [Seen(one, held.get(one)) for one in leaves])
            given.append((reviewer, label, leaves))
        assert corrected(log) == {leaf: label for _, label, leaves in given for leaf in leaves}


def test_an_answer_is_dated_by_the_logs_clock(log, monkeypatch):
    monkeypatch.setattr(answers, "now_s", lambda _: 1.8e9)
    give(log, "ann", "1", "blight", [Seen(ids(log)[0])])
    with closing(sqlite3.connect(log / "log.sqlite")) as db:
        assert db.execute("SELECT time_s FROM corrections").fetchall() == [(1.8e9,)]


def test_a_missed_leaf_is_logged_once_and_reaches_the_office(log, tmp_path):
    list(merge([log], office := tmp_path / "office"))
    for answer_id in "112":
        (leaf,) = give(log, "ann", answer_id, "blight", [Seen(ids(log)[0], missed=BOX)]).leaves
    assert (leaf["box"], len(ids(log))) == (list(BOX), 5)
    list(merge([log], office))
    assert list(leaf_records(office)) == list(leaf_records(log))
    assert read_bgr(crop_path(office, leaf["id"])).shape == (100, 200, 3)


@pytest.mark.parametrize("box", [(5, 5, 9, 90), (90, 90, 5, 5), (-9, 0, 90, 90), (0, 0, 90, 641)])
def test_a_box_that_can_hold_no_leaf_is_refused(log, box):
    with pytest.raises(TeascoutError, match="box"):
        give(log, "ann", "1", "blight", [Seen(ids(log)[0], missed=box)])
    assert len(ids(log)) == 4


def test_no_leaf_is_added_to_a_picture_that_is_gone(log):
    frame_path(log, ids(log)[0]).unlink()
    with pytest.raises(TeascoutError, match="not kept"):
        give(log, "ann", "1", "blight", [Seen(ids(log)[0], missed=BOX)])
