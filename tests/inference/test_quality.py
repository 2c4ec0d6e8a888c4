import cv2
import numpy as np
import pytest

from teascout.core.images import find_files, read_bgr
from teascout.core.simulator import TeaRow
from teascout.inference.quality import flaw

SPOILT = {
    "night": ("dark", lambda image: cv2.convertScaleAbs(image, alpha=0.1)),
    "glare": ("overexposed", lambda image: cv2.convertScaleAbs(image, alpha=8, beta=40)),
    "defocus": ("blurred", lambda image: cv2.GaussianBlur(image, (0, 0), 8)),
    "shake": ("blurred", lambda image: cv2.blur(image, (25, 25))),
    "fog": ("blurred", lambda image: np.full_like(image, 150)),
    "night mode": ("colourless", lambda image: image[..., [1, 1, 1]]),
}


def with_sensor_noise(image):
    noise = np.random.default_rng(0).integers(-4, 5, image.shape, np.int16)
    return cv2.add(image, noise, dtype=cv2.CV_8U)


@pytest.mark.parametrize("size", [(640, 480), (1920, 1080)])
@pytest.mark.parametrize("fault", SPOILT)
def test_a_spoilt_picture_is_named(size, fault):
    row = TeaRow(1).view(0, 1920).image_bgr
    image = np.vstack([row, row[::-1], row])[: size[1], : size[0]]
    reason, spoil = SPOILT[fault]
    assert flaw(image) is None
    assert flaw(with_sensor_noise(spoil(image))) == reason


def test_real_photos_pass_and_their_spoilt_copies_do_not(data):
    for path in [*find_files(data / "tea-field/val/images")[::60], *find_files(data / "canopy")]:
        image = read_bgr(path)
        assert flaw(image) is None, path
        for reason, spoil in SPOILT.values():
            assert flaw(with_sensor_noise(spoil(image))) == reason, path


def test_a_leaf_on_white_paper_is_not_overexposed():
    image = np.full((480, 640, 3), 255, np.uint8)
    image[150:330, 200:440] = TeaRow().view(0).image_bgr[30:210, :240]
    assert flaw(image) is None


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (3, 2)])
def test_a_picture_too_small_to_hold_anything_is_not_assessed(shape):
    assert flaw(np.full((*shape, 3), 120, np.uint8)) == "blurred"
