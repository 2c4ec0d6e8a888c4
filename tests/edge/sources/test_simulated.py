from dataclasses import replace

import cv2
import numpy as np

from teascout.edge.sources import open_source
from teascout.edge.sources.simulated import SimOptions, SimulatedCamera
from tests.edge.sources.helpers import PATIENT, next_frame


def view(options, time_s):
    return SimulatedCamera(SimOptions.parse(options)).view_at(time_s)


def ids(options):
    return {leaf.id for leaf in view(options, 0).leaves}


def test_a_restart_meets_new_leaves_unless_the_camera_is_still():
    assert ids("seed=3").isdisjoint(ids("seed=3"))
    assert ids("still") == ids("still") != set()


def test_a_still_scene_is_not_frozen():
    with open_source("sim:still,fps=100", patience=replace(PATIENT, frozen_s=0.01)) as source:
        next_frame(source, lambda frame: frame.number > 10)
        assert source.events() == []


def test_the_camera_moves_at_its_speed():
    first, later = (view("start=0, Speed = 50", time_s) for time_s in (0, 2))
    assert np.array_equal(first.image_bgr[:, 100:], later.image_bgr[:, :-100])


def test_known_outlines_sway_with_the_picture():
    def colours_inside(seen):
        masks = [np.zeros(seen.image_bgr.shape[:2], np.uint8) for _ in seen.leaves[:4]]
        for mask, leaf in zip(masks, seen.leaves, strict=False):
            cv2.fillPoly(mask, [leaf.outline_xy.round().astype(np.int32)], 1)
        return np.array([cv2.mean(seen.image_bgr, mask)[:3] for mask in masks])

    calm, windy = view("still", 0.4), view("still,wind=15", 0.4)
    assert np.abs(windy.leaves[0].outline_xy - calm.leaves[0].outline_xy).max() > 5
    assert np.abs(colours_inside(windy) - colours_inside(calm)).max() < 3
