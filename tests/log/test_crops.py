import os
import shutil
from types import SimpleNamespace

import pytest

from teascout.log import crops
from teascout.log.crops import CropStore, FrameRation
from teascout.media.images import read_bgr
from teascout.survey.browsing import crop_path, frame_path
from teascout.survey.corrections import correct, undo
from tests.log.logs import column, ids, shot, write


@pytest.fixture
def log(tmp_path):
    write(tmp_path, [shot(n, "healthy") for n in range(6)])
    for age, leaf in enumerate(ids(tmp_path)):
        for path in (crop_path(tmp_path, leaf), frame_path(tmp_path, leaf)):
            os.utime(path, (age, age))
    return tmp_path


def kept(log, path_of):
    return [bool(path_of(log, leaf)) for leaf in ids(log)]


def disk(monkeypatch, total, free):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=total, free=free))


def test_a_full_disk_evicts_all_but_the_reviewed(log, monkeypatch):
    first, second, *_ = ids(log)
    correct(log, first, "healthy")
    correct(log, second, "healthy")
    undo(log, second)
    disk(monkeypatch, 10**9, 0)
    assert "deleted the 10 oldest" in CropStore(log).make_room()
    assert kept(log, crop_path) == kept(log, frame_path) == [True] + [False] * 5


def test_nothing_is_evicted_while_the_reviewed_are_unknown(log, monkeypatch):
    (log / "log.sqlite").write_bytes(b"damaged" * 999)
    disk(monkeypatch, 10**9, 0)
    assert "no pictures until" in CropStore(log).make_room()
    assert len(list(log.rglob("*.jpg"))) == 12


def test_whole_frames_keep_to_their_share_of_the_disk(log, monkeypatch):
    correct(log, ids(log)[0], "healthy")
    frame_bytes = frame_path(log, ids(log)[0]).stat().st_size
    disk(monkeypatch, 4.4 * frame_bytes / crops.FRAMES_SHARE, 10**9)
    write(log, [shot(6, "healthy")])
    assert kept(log, frame_path) == [True, False, False, False, True, True, True]
    assert all(kept(log, crop_path))
    assert "deleted the 3 oldest whole frames" in column(log, "SELECT message FROM events")[0]


def test_a_frame_shrinks_only_as_far_as_its_leaves_allow(tmp_path):
    close, far = ("healthy", (0, 0, 900, 900)), ("healthy", (0, 0, 90, 90))
    write(tmp_path, [shot(0, close, size=(2560, 1920)), shot(1, far, size=(2560, 1920)), shot(2)])
    shapes = [read_bgr(frame_path(tmp_path, leaf)).shape[:2] for leaf in ids(tmp_path)]
    assert shapes == [(960, 1280), (1920, 2560)]
    assert len(list(tmp_path.glob("crops/frames/*/*"))) == 2


def test_a_camera_keeps_a_burst_and_then_one_frame_in_ten_seconds():
    ration = FrameRation()
    assert sum(ration.allows(5.0) for _ in range(100)) == 60
    assert sum(ration.allows(5.0 + second) for second in range(3601)) == 360
    assert sum(ration.allows(10**5) for _ in range(100)) == 60
