import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from teascout.core.errors import ImageError
from teascout.core.geo import Pose
from teascout.edge.files import FileLogger
from teascout.edge.recorder import entry_of
from teascout.log.fingerprints import Start
from teascout.log.writer import LogWriter
from teascout.media.images import encode_jpeg
from teascout.media.inputs import media_files, pictures_in, without_own
from teascout.simulation.row import TeaRow
from teascout.survey.reading import leaf_records
from tests.media.photo_forms import write_video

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
    skipped = scout.attempt(Path("a.jpg"))
    assert "a.jpg" in str(skipped)
    assert (skipped.__traceback__, skipped.__context__, skipped.__cause__) == (None, None, None)


def test_a_drone_photo_that_was_too_far_is_judged_again_at_a_stated_distance(scout, data):
    def judged(distance_m):
        with LogWriter(Path("survey")) as log:
            photos = [data / "drone" / "DJI_0024.JPG"]
            found = list(FileLogger(log, stated=Pose(height_m=distance_m)).take(scout, photos))
        return [each.result.pose.height_m for each in found if each]

    assert [judged(distance_m) for distance_m in (None, None, 30, 30)] == [[39.9], [], [30], []]


def clip(name="clips/row.mp4", frames=12):
    Path(name).parent.mkdir(exist_ok=True)
    return write_video(Path(name), [TeaRow(2).view(30 * n).image_bgr for n in range(frames)])


def logged(data_dir):
    return sorted((x["frame"], x["box"], x["label"]) for x in leaf_records(Path(data_dir)))


def tallies(data_dir):
    with closing(sqlite3.connect(Path(data_dir, "log.sqlite"))) as db:
        return dict(db.execute("SELECT reason IS NULL, sum(count) FROM frames GROUP BY 1"))


def take(scout, video, distance_m=None):
    with LogWriter(Path("survey")) as log:
        logger = FileLogger(log, stated=Pose(height_m=distance_m))
        return list(filter(None, logger.take(scout, [video], classify=False)))


def test_a_clip_logs_each_leaf_once_by_every_route(cli):
    video, as_json = clip(), ("--format", "jsonl")
    printed = cli("scan", video, "--data-dir", "scan", *as_json).stdout
    cli("run", "--source", video.parent, "--data-dir", "folder")
    cli("run", "--source", video, "--data-dir", "clip")
    assert printed == cli("scan", video, *as_json).stdout
    counts = [len(json.loads(line)["leaves"]) for line in printed.splitlines()]
    assert len(counts) == 12 and max(counts) <= len(logged("scan")) <= 2 * max(counts)
    assert logged("scan") == logged("folder") == logged("clip") != []
    assert cli("scan", video, "--data-dir", "clip", *as_json).stdout == ""


def test_only_a_clips_far_frames_are_judged_again_at_a_stated_distance(scout):
    video = clip(frames=6)
    cues = [(0, 1.6), (300, 40.0)]  # in milliseconds and metres; no position is needed
    video.with_suffix(".SRT").write_text(
        "".join(f"00:00:00,{ms:03} --> x\n[focal_len: 240.0] [rel_alt: {m}]\n" for ms, m in cues)
    )
    again = [take(scout, video, distance_m) for distance_m in (None, None, 1, 1, 2, None)]
    numbers = [[judged.frame.number for judged in each] for each in again]
    assert numbers == [[0, 1, 2, 3, 4, 5], [], [3, 4, 5], [], [], []]
    assert tallies("survey") == {True: 6, False: 3}


def test_a_cut_off_clip_is_named_each_time_and_logged_once(scout):
    video = clip("clips/row.mkv", frames=8)
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 3 // 4])
    *frames, damage = take(scout, video)
    before = logged("survey"), tallies("survey")
    assert isinstance(damage, ImageError) and before[0] and before[1] == {True: len(frames)}
    assert list(map(str, take(scout, video))) == [str(damage)]
    assert (logged("survey"), tallies("survey")) == before


def test_a_clip_that_an_earlier_release_logged_frame_by_frame_is_passed_over(scout):
    video = clip(frames=3)
    mark = Start.of(video).fingerprint(video.name)
    with LogWriter(Path("survey")) as log:
        for frame in pictures_in(video):
            log.record(entry_of(scout, scout.judge(frame), fingerprint=mark))
    assert (take(scout, video), tallies("survey")) == ([], {True: 3})


def test_annotate_replaces_its_own_copies_and_nobody_elses(cli):
    Path("photos").mkdir()
    photo, users = encode_jpeg(TeaRow().view(0).image_bgr), Path("marked/a.jpg")
    for path in (Path("photos/a.jpg"), Path("photos/b.jpg"), users):
        path.write_bytes(photo)
    for _ in range(2):
        said = cli("scan", "photos", "--annotate", "marked", status=1).stderr
        assert f"kept {users}" in said and "b.jpg" not in said
    assert users.read_bytes() == photo != Path("marked/b.jpg").read_bytes()


def test_the_demo_keeps_a_report_that_it_did_not_write(cli):
    Path("report.html").write_text("mine")
    assert "kept report.html" in cli("demo", "--out", ".", status=1).stderr
    assert Path("report.html").read_text() == "mine"
