"""The daemon in this process, on the starter and the simulated row."""

import json
import sqlite3
import time
from contextlib import closing
from functools import partial

import numpy as np
import pytest

from teascout.bundle.store import activate, read_state, stored_path
from teascout.core.errors import BackendError, TeascoutError
from teascout.core.preprocess import crop, resize
from teascout.edge.config import Config
from teascout.edge.daemon import model as model_module
from teascout.edge.daemon.loop import Daemon
from teascout.edge.sources import watch
from teascout.edge.status import read_status
from teascout.media.images import encode_jpeg, read_bgr
from teascout.simulation.row import TeaRow
from teascout.survey.browsing import crop_path, frame_path, leaf_page
from tests.media.photo_forms import write_video

STILL = "sim:still,wind=3,fps=20"


@pytest.fixture(autouse=True)
def _shared_engines(monkeypatch, scout):
    """Compiling takes seconds and is tested elsewhere. A bundle named `faulty` fails on frames."""

    def build(bundle, *_):
        twin = scout.with_bundle(bundle)
        if bundle.manifest.name == "faulty":
            twin.pipeline.locate = fail
        return twin

    def fail(*_):
        raise BackendError("engine fault")

    monkeypatch.setattr(model_module, "Scout", build)


def run(data_dir, *cameras, until=lambda daemon: False, **fields):
    cameras = [{"source": str(c)} if not isinstance(c, dict) else c for c in cameras]
    deadline = time.monotonic() + 120
    with Daemon(Config(data_dir=data_dir, camera=cameras, **fields)) as daemon:
        daemon.run(lambda: until(daemon) or time.monotonic() > deadline)
    assert time.monotonic() < deadline
    return daemon


def frames(count):
    return lambda daemon: all(feed.frames >= count for feed in daemon.feeds)


def rows(data_dir, query):
    with closing(sqlite3.connect(data_dir / "log.sqlite")) as db:
        return db.execute(query).fetchall()


def leaves(data_dir):
    return rows(data_dir, "SELECT count(*) FROM leaves")[0][0]


def test_a_restart_does_not_recount_a_still_cameras_leaves(tmp_path):
    first = run(tmp_path, STILL, until=frames(12))
    logged = leaves(tmp_path)
    assert 4 <= logged <= 8
    second = run(tmp_path, STILL, until=frames(8))
    assert leaves(tmp_path) <= logged + 1  # a leaf on the detector's threshold may show up late
    judged = first.feeds[0].frames + second.feeds[0].frames
    assert rows(tmp_path, "SELECT sum(count) FROM frames") == [(judged,)]
    assert all((tmp_path / crop).exists() for (crop,) in rows(tmp_path, "SELECT crop FROM leaves"))


def test_a_tracked_leaf_keeps_the_very_frame_that_its_box_is_in(tmp_path):
    run(tmp_path, "sim:start=0,speed=480,fps=20", until=frames(12))
    kept = [leaf for leaf in leaf_page(tmp_path) if frame_path(tmp_path, leaf["id"])]
    assert kept
    for leaf in kept:
        cut = crop(read_bgr(frame_path(tmp_path, leaf["id"])), np.array(leaf["box"]))
        stored = read_bgr(crop_path(tmp_path, leaf["id"]))
        assert np.abs(resize(cut, 32, 32).astype(int) - resize(stored, 32, 32)).mean() < 4


def test_two_cameras_keep_their_own_names_and_places_over_bursts(tmp_path):
    east = {"source": STILL, "name": "east", "latitude": 26.75, "longitude": 94.2}
    west = {"source": STILL + ",seed=1", "name": "west"}
    states = []

    def second_burst(daemon):
        state = daemon.feeds[0].source.health().state == "closed"
        assert [feed.status().position for feed in daemon.feeds] == ["fixed", "none"]
        states.extend([state] * (states[-1:] != [state]))
        return states.count(False) == 2

    schedule = {"every_minutes": 0.04, "burst_seconds": 0.2}
    run(tmp_path, east, west, until=second_burst, schedule=schedule)
    query = "SELECT DISTINCT camera, latitude FROM frames JOIN leaves ON frame_key = key ORDER BY 1"
    assert rows(tmp_path, query) == [("east", 26.75), ("west", None)]


def test_a_folder_logs_what_scan_finds_once_and_skips_what_is_broken(tmp_path, scout):
    photos = [tmp_path / f"{name}.jpg" for name in "ab"]
    for x_px, photo in enumerate(photos):  # alike: a tracker would take them for one view
        photo.write_bytes(encode_jpeg(TeaRow().view(x_px).image_bgr))
    (tmp_path / "broken.jpg").write_bytes(b"no photo")
    for _ in range(2):
        assert run(tmp_path / "data", tmp_path).feeds[0].skipped == 1
    found = list(scout.scan(photos))
    expected = [(r.source, *leaf.box, leaf.label) for r in found for leaf in r.leaves]
    query = "SELECT source, x1, y1, x2, y2, label FROM frames JOIN leaves ON frame_key = key"
    assert rows(tmp_path / "data", query + " ORDER BY key, number") == expected != []


def test_a_video_loses_nothing_resumes_and_keeps_dark_frames_apart(tmp_path):
    row = TeaRow(2)
    images = [row.view(60 * number).image_bgr for number in range(14)]
    video = write_video(tmp_path / "row.mp4", images + [np.zeros_like(images[0])] * 3)
    run(tmp_path / "whole", video)
    run(tmp_path / "parts", video, until=frames(8))
    assert 0 < leaves(tmp_path / "parts") < leaves(tmp_path / "whole")
    run(tmp_path / "parts", video)
    assert run(tmp_path / "parts", video).feeds[0].frames == 0
    tallies = "SELECT reason, sum(count) FROM frames GROUP BY reason"
    boxes = "SELECT frame, x1, label FROM frames JOIN leaves ON frame_key = key ORDER BY 1, 2"
    assert rows(tmp_path / "parts", tallies) == [(None, 14), ("dark", 3)]
    assert rows(tmp_path / "parts", boxes) == rows(tmp_path / "whole", boxes)


def test_a_new_model_takes_over_without_losing_or_doubling_a_leaf(tmp_path, starter):
    run(tmp_path / "plain", STILL, until=frames(10))
    new, changed_at = starter.with_manifest(name="new"), []

    def story(daemon):
        if daemon.feeds[0].frames and not read_state(tmp_path).installed:
            activate(tmp_path, new)
        if daemon.model.id == new.id:
            changed_at.append(daemon.feeds[0].frames)
        return changed_at and changed_at[-1] >= changed_at[0] + 6

    daemon = run(tmp_path, STILL, until=story)
    assert abs(leaves(tmp_path) - leaves(tmp_path / "plain")) <= 1
    tallies = dict(rows(tmp_path, "SELECT model, sum(count) FROM frames GROUP BY model"))
    assert tallies.keys() == {starter.id, new.id}
    assert sum(tallies.values()) == daemon.feeds[0].frames


def test_models_that_are_damaged_or_fail_on_frames_are_rolled_back(tmp_path, starter):
    faulty, damaged = (starter.with_manifest(name=name) for name in ("faulty", "damaged"))
    activate(tmp_path, faulty)
    activate(tmp_path, damaged)
    stored_path(tmp_path, damaged.id).write_bytes(b"cut short")
    run(tmp_path, STILL, until=frames(2))
    assert [note.id for note in read_state(tmp_path).withdrawn] == [damaged.id, faulty.id]
    assert rows(tmp_path, "SELECT DISTINCT model FROM frames") == [(starter.id,)]
    assert len(rows(tmp_path, "SELECT * FROM events WHERE kind = 'rollback'")) == 2


def test_no_model_is_withdrawn_when_the_machine_is_at_fault(tmp_path, starter, monkeypatch):
    def no_backend(*_):
        raise BackendError("no backend")

    activate(tmp_path, starter.with_manifest(name="good"))
    monkeypatch.setattr(model_module, "Scout", no_backend)
    with pytest.raises(BackendError):
        run(tmp_path, STILL)
    assert len(read_state(tmp_path).installed) == 1


def test_a_precision_that_the_model_lacks_is_refused_and_rolls_nothing_back(tmp_path, starter):
    plain = [starter.with_manifest(name=name, precisions=("fp32",)) for name in "ab"]
    for bundle in plain:
        activate(tmp_path, bundle)
    with pytest.raises(TeascoutError, match=f"{plain[1].id} does not allow int8"):
        run(tmp_path, STILL, precision="int8")
    assert read_state(tmp_path).installed == [bundle.id for bundle in plain]
    assert all(stored_path(tmp_path, bundle.id).exists() for bundle in plain)


def test_a_running_daemon_keeps_its_model_if_the_new_one_lacks_its_precision(tmp_path, starter):
    both = starter.with_manifest(name="both", precisions=("int8", "fp32"), refused=())
    plain = starter.with_manifest(name="plain", precisions=("fp32",))
    refusals = "SELECT message FROM events WHERE message LIKE 'staying with%'"
    activate(tmp_path, both)

    def story(_):
        if read_state(tmp_path).active == both.id:
            activate(tmp_path, plain)
        return rows(tmp_path, refusals)

    daemon = run(tmp_path, STILL, until=story, precision="int8", schedule={"max_fps": 2})
    assert (daemon.model.id, read_state(tmp_path).active) == (both.id, plain.id)
    assert len(rows(tmp_path, refusals)) == 1


def test_status_names_a_lost_camera_and_a_silent_daemon(tmp_path):
    seen = []

    def has_problem(_):
        seen[:] = [(tmp_path / "status.json").read_text(), *read_status(tmp_path).problems]
        return seen[1:]

    run(tmp_path, {"source": f"usb:{tmp_path}/unplugged", "name": "east"}, until=has_problem)
    assert seen[1].startswith("east is lost")
    assert read_status(tmp_path).problems == ["the daemon is not running"]
    (tmp_path / "status.json").write_text(json.dumps(json.loads(seen[0]) | {"uptime_s": -1000}))
    assert "PROBLEM: no word since" in read_status(tmp_path).in_words()


@pytest.mark.parametrize("kind", ["watch:", ""])
def test_a_long_video_and_a_camera_take_turns(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(watch, "Quiet", partial(watch.Quiet, video_s=0))
    (card := tmp_path / "card").mkdir()
    write_video(card / "long.mp4", [np.zeros((64, 64, 3), np.uint8)] * 3000)
    counts = set()

    def both_are_served(daemon):
        camera, video = (feed.frames for feed in daemon.feeds)
        counts.update([camera] * bool(video))
        return len(counts) > 2 or video == 3000

    daemon = run(tmp_path / "data", STILL, f"{kind}{card}", until=both_are_served)
    assert 0 < daemon.feeds[1].frames < 3000


def test_a_suspend_waits_for_the_alerts(tmp_path):
    order = tmp_path / "order"
    alerts = {"command": ["sh", "-c", 'sleep 3; echo alert >> "$0"', str(order)]}
    hook = ["sh", "-c", 'echo suspend >> "$0"', str(order)]
    schedule = {"every_minutes": 5, "burst_seconds": 0.1, "suspend_command": hook}

    def suspended(_):
        return order.exists() and "suspend" in order.read_text()

    run(tmp_path, STILL, until=suspended, alerts=alerts, schedule=schedule)
    assert order.read_text().split() == ["alert", "suspend"]


def test_status_tells_of_a_log_that_was_removed(tmp_path):
    def story(daemon):
        if not daemon.log.last_loss and (tmp_path / "log.sqlite").exists():
            for path in tmp_path.glob("log.sqlite*"):
                path.unlink()
            assert read_status(tmp_path).problems
        return daemon.log.last_loss and daemon.log.last_loss[1] in read_status(tmp_path).problems

    run(tmp_path, STILL, until=story, schedule={"max_fps": 1})
    assert not rows(tmp_path, "SELECT * FROM events WHERE kind IN ('alert', 'sent')")
