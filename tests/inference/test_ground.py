import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from geographiclib.geodesic import Geodesic

from teascout.core.geo import Pose, moved
from teascout.core.results import Leaf, Result
from teascout.inference.ground import place, project, too_far
from tests.media.photos import photo_capture

# Assam, Kericho, South Carolina, Misiones, and astride the date line in Fiji.
PLACES = [(26.7, 94.2), (-0.37, 35.3), (32.6, -80.2), (-27.4, -55.1), (-16.8, 179.99999)]
DOWN = Pose(26.7, 94.2, 10.0, "rangefinder", 0.0, -90.0, 0.0, 36.0)  # 3600 x 2400: 3600 px focal


def seen_at(pose, x, y):
    """Bearing and distance from the camera, by an independent geodesic."""
    (point,) = project(pose, 3600, 2400, np.array([(x, y)]))
    line = Geodesic.WGS84.Inverse(pose.latitude, pose.longitude, point.latitude, point.longitude)
    return line["azi1"] % 360, line["s12"]


@pytest.mark.parametrize("latitude, longitude", PLACES)
@pytest.mark.parametrize(
    "yaw, pitch, roll, pixel, bearing, metres",
    [
        (0, -90, 0, (3600, 1200), 90, 5),  # right is east
        (30, -90, 0, (1800, 120), 30, 3),  # up is ahead
        (-140, -45, 0, (1800, 1200), 220, 10),
        (90, -45, 0, (1800, 2400), 90, 5),  # tan(45 - atan(1/3)) = 1/2
        (45, -30, 0, (3600, 1200), 75, 20),  # 17.3 m ahead and 10 m to the right
        (10, -90, 180, (1800, 120), 190, 3),  # as DJI writes a gimbal past straight down
        (20, -90, 90, (1800, 120), 110, 3),
    ],
)
def test_a_pixel_lands_where_geometry_says(
    latitude, longitude, yaw, pitch, roll, pixel, bearing, metres
):
    pose = Pose(latitude, longitude, 10.0, "stated", yaw, pitch, roll, 36.0)
    assert seen_at(pose, *pixel) == (pytest.approx(bearing, abs=0.3), pytest.approx(metres, 0.005))


@pytest.mark.parametrize("latitude, longitude", PLACES)
def test_the_flat_earth_is_good_enough_across_an_estate(latitude, longitude):
    there = moved(latitude, longitude, 3000, 4000)
    assert Geodesic.WGS84.Inverse(latitude, longitude, *there)["s12"] == pytest.approx(5000, abs=1)


@pytest.mark.parametrize("missing", ["height_m", "yaw_deg", "pitch_deg", "focal_35mm"])
def test_an_incomplete_pose_gives_only_the_cameras_position(missing):
    leaf = Leaf((0, 0, 99, 99), 0.9, "healthy", 0.9, "healthy")
    result = Result("a.jpg", 0, 3600, 2400, (leaf,))
    assert place(result, DOWN).leaves[0].ground
    placed = place(result, replace(DOWN, **{missing: None}))
    assert (placed.latitude, placed.leaves[0].ground) == (26.7, None)


def test_the_sky_and_the_horizon_are_nowhere():
    pixels = np.array([(1800, 0), (1800, 1300), (1800, 2400)])
    sky, horizon, near = project(replace(DOWN, pitch_deg=0.0), 3600, 2400, pixels)
    assert (sky, horizon) == (None, None) and near


def test_the_error_radius_grows_with_tilt_and_with_a_poorer_height():
    def error_m(**changes):
        return project(replace(DOWN, **changes), 3600, 2400, np.array([(0, 0)]))[0].error_m

    assert 3 <= error_m() < error_m(height_source="stated") < error_m(height_source="take-off")
    assert error_m(pitch_deg=-45.0) > error_m()


def test_a_stated_distance_beats_take_off_but_not_a_rangefinder():
    assert DOWN.with_stated(Pose(height_m=3)).height_m == 10
    assert (
        replace(DOWN, height_source="take-off").with_stated(Pose(height_m=3)).height_source
        == "stated"
    )


def test_both_remedies_for_too_few_pixels_work():
    high = replace(DOWN, height_m=40.0)
    message = too_far(high, 3600, 2400, 32)
    assert "spans 6 px" in message and "within 3 m" in message and "475 mm" in message
    assert too_far(replace(high, height_m=3.0), 3600, 2400, 83) is None
    assert too_far(replace(high, focal_35mm=475.0), 3600, 2400, 83) is None


def test_tilt_adds_distance():
    low = replace(DOWN, height_m=7.0)
    assert not too_far(low, 3600, 2400, 32)
    assert too_far(replace(low, pitch_deg=-20.0), 3600, 2400, 32)


@pytest.mark.parametrize("size", [(640, 480), (5472, 3648)])
def test_without_a_lens_only_a_hopeless_height_is_too_far(size):
    assert "even a 200 mm lens" in too_far(Pose(height_m=40, height_source="take-off"), *size, 80)
    assert too_far(Pose(height_m=10, height_source="take-off"), *size, 80) is None


def test_a_stated_distance_needs_no_position():
    assert too_far(Pose(focal_35mm=24).with_stated(Pose(height_m=9)), 4000, 3000, 80)


def test_a_phone_photo_with_no_height_is_assessed():
    assert too_far(Pose(26.7, 94.2, focal_35mm=26.0), 640, 480, 32) is None


def test_a_park_from_40_m_is_not_assessed(data, scout):
    path = data / "drone/DJI_0024.JPG"
    result = scout(path)
    assert not result.assessed and not result.leaves
    assert result.reason.startswith("too far: from 39.9 m above take-off")
    assert (result.latitude, result.longitude) == pytest.approx((46.8428646, -91.9936967), abs=2e-7)


def test_features_in_two_real_photos_land_together(data):
    paths = [data / f"drone/DJI_00{number}.JPG" for number in (25, 26)]
    quarters = [cv2.imread(str(path), cv2.IMREAD_REDUCED_GRAYSCALE_4) for path in paths]
    (a, a_marks), (b, b_marks) = (cv2.SIFT_create(3000).detectAndCompute(q, None) for q in quarters)
    pairs = cv2.BFMatcher().knnMatch(a_marks, b_marks, k=2)
    matches = [best for best, second in pairs if best.distance < 0.7 * second.distance]
    pixels = 4 * np.array([(a[m.queryIdx].pt, b[m.trainIdx].pt) for m in matches])

    def on_the_ground(index):
        pose = photo_capture(paths[index]).pose
        # These pictures were turned round after they were taken; their metadata was not.
        return project(replace(pose, yaw_deg=pose.yaw_deg + 180), 4000, 2250, pixels[:, index])

    both = list(zip(on_the_ground(0), on_the_ground(1), strict=True))
    apart_m = np.array(
        [
            Geodesic.WGS84.Inverse(p.latitude, p.longitude, q.latitude, q.longitude)["s12"]
            for p, q in both
        ]
    )
    print(f"{len(matches)} features, a median {np.median(apart_m):.2f} m apart")
    assert len(matches) > 50 and np.median(apart_m) < 3
    assert np.mean(apart_m < [math.hypot(p.error_m, q.error_m) for p, q in both]) > 0.9
