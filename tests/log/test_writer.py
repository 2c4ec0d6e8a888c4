import os
import random
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.kills import kill_repeatedly
from teascout.core.errors import LogError
from teascout.core.results import Leaf, Result
from teascout.log import writer as log_module
from teascout.log.clock import Clock
from teascout.log.writer import Entry, LogWriter
from teascout.media.images import read_bgr
from tests.log.logs import column, fill, system

LEAF = Leaf((10, 20, 210, 120), 0.9, "healthy", 0.8, "healthy", votes={"healthy": 1.0})
NOISE = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)


@pytest.fixture(autouse=True)
def _quick_commits(monkeypatch):
    monkeypatch.setattr(log_module, "COMMIT_EVERY_S", 0.02)


@pytest.fixture
def entry(starter):
    def make(frame=0, **fields):
        return Entry(Result("a.mp4", frame, 320, 240, (LEAF, LEAF)), starter, "test", **fields)

    return make


def logged(data_dir):
    return column(data_dir, "SELECT frame FROM frames")


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_record_is_committed_though_no_other_follows_and_a_reader_lingers(tmp_path, entry):
    with LogWriter(tmp_path) as log, closing(sqlite3.connect(tmp_path / "log.sqlite")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM frames").fetchall()
        log.record(entry(7, fingerprint="f", image_bgr=NOISE), state={"key": "value"})
        until(lambda: logged(tmp_path) == [7])
        assert log.recall("key") == "value"
    crops = column(tmp_path, "SELECT crop FROM leaves")
    assert [read_bgr(tmp_path / crop).shape for crop in crops] == [(100, 200, 3)] * 2


def test_there_is_one_writer(tmp_path):
    with LogWriter(tmp_path), pytest.raises(LogError, match="another teascout"):
        LogWriter(tmp_path)
    with LogWriter(tmp_path):
        pass


def test_a_newer_log_is_left_alone(tmp_path):
    column(tmp_path, "PRAGMA user_version = 99")
    before = (tmp_path / "log.sqlite").read_bytes()
    with pytest.raises(LogError, match="newer teascout"):
        LogWriter(tmp_path)
    assert (tmp_path / "log.sqlite").read_bytes() == before


def test_a_name_that_is_not_utf8_is_logged(tmp_path, entry):
    result = replace(entry().result, source=os.fsdecode(b"th\xe9.jpg"))
    with LogWriter(tmp_path) as log:
        log.record(replace(entry(), result=result))
    assert column(tmp_path, "SELECT source FROM frames") == ["th\\xe9.jpg"]


def test_a_restored_backup_repeats_no_id(tmp_path, entry):
    def ids_after_a_run(name):
        with LogWriter(tmp_path / name) as log:
            log.record(entry())
        return set(column(tmp_path / name, "SELECT run || sequence FROM frames"))

    shared = ids_after_a_run("unit")
    shutil.copytree(tmp_path / "unit", tmp_path / "backup")
    assert ids_after_a_run("unit") & ids_after_a_run("backup") == shared


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_kills_lose_and_double_nothing(tmp_path):
    assert kill_repeatedly(tmp_path, kills=8, seed=1, longest_s=0.1) > 0


def test_a_clock_that_jumps_both_ways_is_flagged_and_then_corrected(tmp_path, entry):
    now = {"wall": 1e6, "up": 100.0}

    def clock(boot):
        return Clock(lambda: False, lambda: now["wall"], lambda: now["up"], boot)

    def frames(field):
        return column(tmp_path, f"SELECT {field} FROM frames ORDER BY sequence")

    with LogWriter(tmp_path, clock=clock("earlier")) as log:
        log.record(entry(0))
    with LogWriter(tmp_path, clock=clock("this")) as log:
        for frame, wall_s in [(1, 5e9), (2, 50.0)]:
            now["wall"] = wall_s
            until(lambda wall_s=wall_s: log.clock.now_s() == wall_s)
            log.record(entry(frame, uptime_s=90.0 + frame))
            until(lambda frame=frame: frame in frames("frame"))
    assert frames("frame") == [0, 1, 2]
    assert frames("clock_trusted") == [0, 0, 0]
    with LogWriter(tmp_path, clock=clock("this")) as log:
        log.clock.offer(1.8e9, "GPS")
    now["wall"] = 3e9  # no longer heeded, also after a restart
    with LogWriter(tmp_path, clock=clock("this")) as log:
        log.record(entry(3))
    assert frames("time_s") == [1e6, 1.8e9 - 9, 1.8e9 - 8, 1.8e9]
    assert frames("clock_trusted") == [0, 1, 1, 1]
    assert column(tmp_path, "SELECT kind FROM events") == ["clock"] * 3


@pytest.fixture
def damaged(tmp_path, entry):
    """Damages a log of 600 frames, starts a writer, and returns the frames that are whole."""
    with LogWriter(tmp_path) as log:
        log.record(*(entry(frame) for frame in range(600)))

    def survivors(damage):
        content = damage(bytearray((tmp_path / "log.sqlite").read_bytes()))
        (tmp_path / "log.sqlite").write_bytes(content)
        with LogWriter(tmp_path) as log:
            log.record(entry(600))
        assert (tmp_path / "damaged/1/log.sqlite").read_bytes() == content
        assert column(tmp_path, "PRAGMA integrity_check") == ["ok"]
        assert column(tmp_path, "SELECT kind FROM events") == ["salvage"]
        leaves = "(SELECT count(*) FROM leaves WHERE frame_key = key)"
        assert set(column(tmp_path, f"SELECT {leaves} FROM frames WHERE reason IS NULL")) == {2}
        whole = column(tmp_path, "SELECT frame FROM frames WHERE reason IS NULL ORDER BY sequence")
        assert whole[-1] == 600
        return len(whole) - 1

    return survivors


@pytest.mark.parametrize("page", [0, 25, 26, 27, 40])
def test_a_bad_page_costs_only_its_own_rows(damaged, page):
    def damage(content):
        content[4096 * page : 4096 * (page + 1)] = random.Random(page).randbytes(4096)
        return content

    assert damaged(damage) >= 550


def test_a_log_cut_short_keeps_its_start(damaged):
    assert damaged(lambda content: content[: len(content) * 3 // 4]) >= 300


def test_a_file_that_is_no_database_is_set_aside(damaged):
    assert damaged(lambda _: b"not a database" * 999) == 0


def test_pictures_go_first_when_space_runs_low(small_disk, entry):
    with LogWriter(small_disk) as log:
        for frame in range(0, 120, 5):
            log.record(*(entry(frame + n, image_bgr=NOISE[:100, :160]) for n in range(5)))
            until(lambda frame=frame: frame in logged(small_disk))
    crops = column(small_disk, "SELECT crop FROM leaves ORDER BY frame_key")
    kept = [bool(crop) and (small_disk / crop).exists() for crop in crops]
    assert (len(kept), kept[0], kept[-1]) == (240, False, True)
    assert "oldest leaf pictures" in str(column(small_disk, "SELECT message FROM events"))


@pytest.mark.parametrize("room", [1000, 12])
def test_a_camera_outlasts_a_full_disk_and_any_loss_is_told(small_disk, entry, monkeypatch, room):
    monkeypatch.setattr(log_module, "MAX_HELD", room)
    with LogWriter(small_disk, patient=True) as log:
        fill(small_disk)
        log.record(*(entry(frame, image_bgr=NOISE) for frame in range(10)))
        until(lambda: log.problem)
        (small_disk / "ballast").unlink()
        until(lambda: not log.problem)
    frames = column(small_disk, "SELECT frame FROM frames ORDER BY sequence")
    assert frames == list(range(10))[: len(frames)]
    assert (len(frames) == 10) == (room == 1000)
    messages = column(small_disk, "SELECT message FROM events")
    assert f"the log can be written again; {10 - len(frames)} frames were lost" in messages


def test_files_stop_at_a_full_disk_since_they_can_be_read_again(small_disk, entry):
    with pytest.raises(LogError, match="disk has space"), LogWriter(small_disk) as log:
        fill(small_disk)
        log.record(entry())


def test_a_disk_that_is_read_only_from_the_start_is_named(small_disk):
    system("mount", "-o", "remount,ro", small_disk)
    with pytest.raises(LogError, match="Read-only file system"):
        LogWriter(small_disk)


def test_a_camera_outlasts_a_disk_that_turns_read_only(tmp_path, entry):
    """Immutable files refuse writes through open descriptors, as a failing card's do."""
    with LogWriter(tmp_path, patient=True) as log:
        log.record(entry(0, fingerprint="f"))
        until(lambda: logged(tmp_path))
        system("chattr", "-R", "+i", tmp_path)
        try:
            log.record(entry(1, image_bgr=NOISE))
            until(lambda: log.problem)
            log.record(entry(2))
        finally:
            system("chattr", "-R", "-i", tmp_path)
        until(lambda: not log.problem)
    assert column(tmp_path, "SELECT frame FROM frames ORDER BY sequence") == [0, 1, 2]
