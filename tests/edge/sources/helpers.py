import time

import cv2
import numpy as np

from teascout.edge.sources import Patience

# Limits are long unless a test waits for one to run out.
PATIENT = Patience(stall_s=60, frozen_s=60, stuck_s=600, first_retry_s=0.05, last_retry_s=0.2)
RED_BGR = (0, 0, 255)


def until(condition, limit_s=90):
    """The condition's first true value."""
    deadline_s = time.monotonic() + limit_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "the condition never held"
        time.sleep(0.01)
    return value


def next_frame(source, where=lambda frame: True):
    return until(lambda: (frame := source.read(0.1)) and where(frame) and frame)


def event(source, kind):
    return until(lambda: next((each for each in source.events() if each.kind == kind), None))


def card(width=320, height=240):
    return np.full((height, width, 3), RED_BGR, np.uint8)


def noise(width=64, height=48):
    return np.random.default_rng().integers(0, 256, (height, width, 3), np.uint8)


def assert_red(image_bgr):
    assert image_bgr.dtype == np.uint8 and image_bgr.shape[2] == 3
    hue_deg, saturation, value = cv2.split(
        cv2.cvtColor(image_bgr / np.float32(255), cv2.COLOR_BGR2HSV)
    )
    assert np.minimum(hue_deg, 360 - hue_deg).max() < 2
    assert saturation.min() > 0.95 and value.min() > 0.95
