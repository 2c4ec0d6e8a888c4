import pytest

from teascout.core.errors import TeascoutError
from teascout.inference.camera import advice, camera_optics


def test_advice_for_a_camera_with_round_numbers():
    # 36 mm across 3600 px is a focal length of 3600 px: at 3 m a pixel is 1/1200 m.
    lines = advice(camera_optics(None, "3600x2400", 36), 32, 0.5, 40).splitlines()
    assert " ".join(lines[3].split()) == "recommended 3 m 84 px 3.00 x 2.00 m 1/600 s or faster"
    assert lines[4].split()[:5] == ["limit", "7.8", "m", "32", "px"]
    assert "475 mm" in lines[-1]


def test_the_recommended_distance_has_a_margin():
    lines = advice(camera_optics(None, "3600x2400", 36), 80, 0.5, None).splitlines()
    assert [line.split()[1:4] for line in lines[3:5]] == [["2.1", "m", "120"], ["3.1", "m", "81"]]


def test_a_photo_describes_its_camera(cli, data):
    assert "4000 x 2250 px, 20 mm" in cli("camera", data / "drone/DJI_0024.JPG").stdout


@pytest.mark.parametrize("size, focal, fix", [("20MP", 24, "--size"), ("40x30", None, "--focal")])
def test_what_is_missing_is_named(size, focal, fix):
    with pytest.raises(TeascoutError, match=fix):
        camera_optics(None, size, focal)
