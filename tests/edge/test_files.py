from pathlib import Path

import pytest

from teascout.edge.files import judge_files, media_files, without_own
from teascout.survey.log import LogWriter

USERS = ["a.jpg", "crops/b.jpg", "unit/c.jpg", "unit/incoming/d.mp4"]
LOGGED = ["unit/crops/2027-01-02/09/e.jpg", "unit/crops/frames/run/1.jpg"]
MARKED = ["marked/a.jpg"]


@pytest.fixture(autouse=True)
def card(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in map(Path, [*USERS, *LOGGED, *MARKED, "unit/log.sqlite"]):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


@pytest.mark.parametrize(
    "asked, expected",
    [
        (".", USERS),
        ("unit", USERS[2:]),
        ("unit/incoming", USERS[3:]),
        ("unit/crops", LOGGED),
        ("marked", MARKED),
        (LOGGED[0], LOGGED[:1]),
    ],
)
def test_own_output_is_left_out_unless_it_is_asked_for(asked, expected, tmp_path):
    assert media_files([Path(asked)], tmp_path / "marked") == list(map(Path, expected))


def test_a_watched_folder_never_gives_a_logs_pictures():
    assert without_own(map(Path, USERS + LOGGED)) == list(map(Path, USERS))


def test_a_skipped_photo_holds_nothing_of_its_file(scout):
    (skipped,) = judge_files(scout, [Path("a.jpg")])
    assert "a.jpg" in str(skipped)
    assert (skipped.__traceback__, skipped.__context__, skipped.__cause__) == (None, None, None)


def test_a_drone_photo_that_was_too_far_is_judged_again_at_a_stated_distance(scout, data):
    def judged(distance_m):
        with LogWriter(Path("survey")) as log:
            photos = [data / "drone" / "DJI_0024.JPG"]
            found = list(judge_files(scout, photos, log.logged_frames, distance_m))
            log.record(*(each.entry(scout) for each in found))
        return [each.result.pose.height_m for each in found]

    assert [judged(distance_m) for distance_m in (None, None, 30, 30)] == [[39.9], [], [30], []]
