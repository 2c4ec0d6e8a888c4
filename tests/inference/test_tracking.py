"""The tracker on the simulated row, with the simulator's own boxes in place of a detector."""

import json
from collections import Counter

import cv2
import numpy as np
import pytest

from teascout.bundle.files import STARTER, Bundle
from teascout.core.boxes import areas
from teascout.edge.sources.simulated import SimOptions, SimulatedCamera
from teascout.inference.decision import decide
from teascout.inference.detections import Detections
from teascout.inference.pipeline import Pipeline, Sightings
from teascout.inference.tracking.follower import Follower
from teascout.inference.tracking.motion import camera_motion, carried, thumbnail
from teascout.inference.tracking.pacing import LATEST_S
from teascout.inference.tracking.tracker import PROMPT_S
from teascout.media.frames import Frame
from teascout.simulation.row import TeaRow

BUNDLE = Bundle.open(STARTER)


class Rig(Pipeline):
    """Each leaf's true id travels in `detector_classes`."""

    def __init__(self, options, repeat_s=3600, miss_rate=0.0):
        super().__init__(BUNDLE, None)
        self.camera = SimulatedCamera(SimOptions.parse(options))
        self.follower = Follower(repeat_s)
        self.rng, self.miss_rate = np.random.default_rng(0), miss_rate
        self.visible, self.settled, self.searches, self.readings = set(), [], 0, 0
        self.health, self.known = [], {}  # the vote for `healthy` at each next reading; else 1

    def show(self, time_s, change=lambda image: image, zoom=1):
        view = self.camera.view_at(time_s)
        boxes = np.clip([leaf.box_xyxy for leaf in view.leaves], 0, [640, 480] * 2)
        large = areas(boxes) > 4000
        ids, image = np.array([leaf.id for leaf in view.leaves])[large], change(view.image_bgr)
        self.visible.update(ids.tolist())
        self.known[id(image)] = image, boxes[large] * zoom, ids
        shot, settled = self.follower.take(self, Frame(image), time_s, None)
        self.settled += settled
        return shot.result

    def locate(self, image_bgr):
        _, boxes, ids = self.known[id(image_bgr)]
        self.searches += 1
        seen, ones = self.rng.random(len(ids)) >= self.miss_rate, np.ones((len(ids), 5))
        leaves = Detections(boxes + self.rng.normal(0, 2, boxes.shape), ones[:, 0], ones)
        return Sightings(leaves, ones[:, :2], np.c_[ids, ids])[seen]

    def vote(self, cuttings_bgr):
        count = len(cuttings_bgr)
        self.readings += count
        health = self.health.pop(0) if count and self.health else 1.0
        votes = np.tile([health, 0, 1 - health, 0, 0], (count, 1))
        return votes, votes.argmax(1), np.zeros(count)

    def play(self, start_s, end_s, fps=5):
        for time_s in np.arange(start_s, end_s, 1 / fps):
            self.show(time_s)
        return self

    def logged(self):
        self.settled += self.follower.flush(0)
        return Counter(int(leaf.evidence.detector_classes[0, 0]) for leaf in self.settled)

    def labels(self):
        read = [leaf.evidence for leaf in self.settled if leaf.evidence.readable]
        return {decide(evidence, self.manifest)[0].label for evidence in read}


def small(image_bgr):
    return cv2.equalizeHist(thumbnail(Frame(image_bgr).grey))


@pytest.mark.parametrize(
    "options", ["start=0", "start=0,speed=700,wind=6,seed=1", "still,wind=14,seed=2"]
)
def test_each_leaf_is_logged_once_though_the_detector_blinks(options):
    rig = Rig(options, miss_rate=0.1).play(0, 6)
    logged = rig.logged()
    assert set(logged.values()) == {1}
    assert len(logged) >= 0.95 * len(rig.visible)


def test_a_leaf_in_view_is_logged_promptly_and_then_once_a_period_under_one_track():
    rig = Rig("still", repeat_s=60).play(0, PROMPT_S + 0.3)
    assert len(rig.settled) == len(rig.visible)
    readings = rig.readings
    rig.play(57, 59)
    assert (len(rig.settled), rig.readings) == (len(rig.visible), readings)
    rig.play(63, 68)
    assert set(Counter(leaf.track for leaf in rig.settled).values()) == {2}


def test_a_leaf_is_read_once_at_its_sharpest_look():
    rig = Rig("still")
    for look in range(3):
        rig.show(look / 4, lambda image, n=look: image if n == 1 else cv2.blur(image, (3, 3)))
    readable = [leaf for leaf in rig.settled if leaf.evidence.readable]
    assert {leaf.origin.time_s for leaf in readable} == {0.25}
    assert rig.readings == len(readable) >= 4


@pytest.mark.parametrize(
    ("health", "readings", "label"),
    [([0.7, 1], 2, "healthy"), ([0.82, 0.5], 2, "uncertain"), ([0.35, 1], 1, "red_spider")],
)
def test_only_doubt_earns_a_second_reading_and_the_two_are_pooled(health, readings, label):
    rig = Rig("still")
    rig.health = health
    rig.play(0, 1)
    assert rig.labels() == {label}
    assert rig.readings == readings * sum(leaf.evidence.readable.item() for leaf in rig.settled)


@pytest.mark.parametrize(("options", "most"), [("still,wind=1", 7), ("start=0,speed=100", 9)])
def test_few_frames_are_searched_and_no_leaf_is_lost(options, most):
    rig = Rig(options).play(0, 2 * LATEST_S, fps=15)
    assert rig.logged() == Counter(rig.visible) and rig.searches <= most


def test_what_came_into_view_just_before_a_cut_is_logged():
    rig = Rig("start=0,speed=100").play(0, 4.7, fps=10)
    other = TeaRow(9).view(0).image_bgr
    rig.known[id(other)] = other, np.zeros((0, 4)), np.zeros(0, int)
    rig.settled += rig.follower.take(rig, Frame(other), 4.8, None)[1]
    assert {int(leaf.evidence.detector_classes[0, 0]) for leaf in rig.settled} == rig.visible


def test_darkness_is_noticed_at_once_and_nothing_is_recounted_after_it():
    rig = Rig("still").play(0, 4)
    assert rig.show(4, lambda image: image // 10).reason == "dark"
    assert rig.show(4.1).assessed and set(rig.play(4.2, 6).logged().values()) == {1}


def test_a_gale_between_slow_frames_does_not_make_a_new_scene():
    logged = Rig("still,wind=16,seed=2").play(0, 5, fps=1.2).logged()
    # Leaf 4 is a sliver at the edge, narrower than its sway; such a one can be counted again.
    assert [logged[leaf] for leaf in (0, 1, 2, 3, 5)] == [1] * 5


def test_a_flicker_is_no_leaf():
    rig = Rig("still")
    rig.show(0)
    rig.miss_rate = 1
    assert not rig.play(0.2, 2).logged()


def test_a_restart_recounts_nothing_but_another_bush_is_counted():
    first = Rig("still,wind=6").play(0, 3)
    memory = json.loads(json.dumps(first.follower.tracker.remembered(3)))
    for options, expected in [("still,wind=6", 0), ("still,seed=5", 1)]:
        rig = Rig(options)
        rig.follower.tracker.restore(memory, then_s=100)
        assert len(rig.play(110, 112).logged()) == expected * len(rig.visible)


def test_a_change_of_size_resets_tracks_and_boxes_follow_it():
    rig = Rig("still").play(0, 3)
    before = len(rig.settled)
    rig.show(3, lambda image: cv2.resize(image, None, fx=2, fy=2), zoom=2)
    assert set(rig.logged().values()) == {2}
    assert max(leaf.evidence.boxes_xyxy.max() for leaf in rig.settled[before:]) > 1000


@pytest.mark.parametrize(("turn_deg", "zoom", "shift"), [(0, 1, 190), (6, 1, 30), (-3, 1.06, -40)])
def test_camera_motion_is_recovered_under_a_passing_cloud(turn_deg, zoom, shift):
    scene = TeaRow(3).view(0, 1200).image_bgr
    truth = cv2.getRotationMatrix2D((320, 240), turn_deg, zoom) + np.array([[0, 0, shift], [0] * 3])
    offset = truth - np.column_stack([np.zeros((2, 2)), truth[:, 0] * 280])
    after = cv2.warpAffine(scene, offset, (640, 480), borderMode=cv2.BORDER_REFLECT)
    motion = camera_motion(small(scene[:, 280:920]), small(after // 2))
    motion[:, 2] *= 4
    box = np.array([[200.0, 100, 350, 250]])
    np.testing.assert_allclose(carried(box, motion), carried(box, truth), atol=6)


def test_different_bushes_are_not_taken_for_one():
    scenes = [small(TeaRow(seed).view(0).image_bgr) for seed in range(6)]
    assert all(camera_motion(a, b) is None for a in scenes for b in scenes if a is not b)
