"""The alerter on a real log and a real command, with clocks that the test turns."""

import json
import sys
import time
from contextlib import contextmanager, suppress

import pytest

from teascout.edge.alerts import outbox
from teascout.edge.alerts.alerter import Alerter
from teascout.edge.alerts.outbreaks import Lookout, outbreaks
from teascout.edge.config import Alerts, ReportFiles
from teascout.edge.status import CameraStatus, Status
from teascout.log.clock import Clock
from teascout.log.merge import merge
from teascout.log.writer import LogWriter
from teascout.report.estate import Estate
from teascout.report.findings import survey
from teascout.survey.events import event_records
from tests.log.logs import DAY_S, NOW_S, picture, write
from tests.survey.test_fleet import COUNTS, WELL

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the commands need sh")


@pytest.fixture
def _no_outbreaks(monkeypatch):
    monkeypatch.setattr(Lookout, "poll", lambda *_: None)


def received(folder):
    return [json.loads(line) for line in (folder / "sent").read_text().splitlines()]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def alerting(folder, script='cat >> "$0/sent"', boot="a", uptime_s=100, wall_s=NOW_S, **settings):
    clock = Clock(lambda: False, lambda: wall_s, lambda: uptime_s, boot)
    alerts = Alerts(command=["sh", "-c", script, str(folder)], **settings)
    with (
        LogWriter(folder / "log", clock=clock, patient=True, name="চা $(1)") as log,
        Alerter(alerts, alerts, log, []) as alerter,
    ):
        alerter.poll(Status.of(log, "running"))
        yield alerter, log


@pytest.mark.usefixtures("_no_outbreaks")
def test_one_heartbeat_a_day_across_restarts_reboots_and_a_clock_that_is_reset(tmp_path):
    starts = [
        ({}, 1),
        ({"uptime_s": 200, "wall_s": NOW_S + 9 * DAY_S}, 1),  # only the clock has moved
        ({"boot": "b", "wall_s": 100}, 1),
        ({"boot": "c", "wall_s": 100}, 1),
        ({"boot": "c", "uptime_s": DAY_S}, 2),
        ({"boot": "d", "wall_s": NOW_S + DAY_S}, 3),
    ]
    for clocks, count in starts:
        with alerting(tmp_path, **clocks):
            pass
        assert [alert["kind"] for alert in received(tmp_path)] == ["heartbeat"] * count
    assert received(tmp_path)[0]["text"].startswith("চা $(1): working; ")


@pytest.mark.usefixtures("_no_outbreaks")
def test_a_command_that_hangs_is_killed_with_its_children_and_its_alert_waits(tmp_path):
    hangs = 'mkfifo "$0/pipe"; cat "$0/pipe" >> "$0/sent" & wait'
    with alerting(tmp_path, hangs, timeout_seconds=1) as (alerter, log):
        wait_for(lambda: not alerter.busy)
        (problem,) = Status.of(log, "running", **alerter.status_fields()).faults()
    assert problem == "alerts cannot be sent, and 1 wait: sh did not finish in 1 s"
    with alerting(tmp_path):
        pass
    (raised,) = event_records(tmp_path / "log", kinds=["alert"])
    assert received(tmp_path) == [raised["facts"]]


@pytest.mark.usefixtures("_no_outbreaks")
def test_a_stop_does_not_wait_for_a_hung_command(tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "_GRACE_S", 0.3)
    with alerting(tmp_path, 'touch "$0/began"; sleep 3000', timeout_seconds=3000):
        wait_for((tmp_path / "began").exists)
    with alerting(tmp_path):
        pass
    assert len(received(tmp_path)) == 1


@pytest.mark.usefixtures("_no_outbreaks")
def test_a_daemon_that_crashes_again_and_again_says_so_once(tmp_path):
    for _ in range(3):
        with suppress(RuntimeError), alerting(tmp_path):
            raise RuntimeError("no GPU")
    with alerting(tmp_path, settle_seconds=0) as (alerter, log):
        log.clock.uptime_s = lambda: 200
        alerter.poll(Status.of(log, "running"))
    assert [a["kind"] for a in received(tmp_path)] == ["heartbeat", "fault", "recovery"]
    assert received(tmp_path)[1]["text"].endswith("teascout stopped: no GPU")


@pytest.mark.usefixtures("_no_outbreaks")
def test_alerts_that_wait_in_a_merged_log_are_not_sent_from_here(tmp_path):
    with alerting(tmp_path / "there", "exit 1"):
        pass
    list(merge([tmp_path / "there/log"], tmp_path / "log"))
    with alerting(tmp_path):
        pass
    assert len(received(tmp_path)) == 1
    assert len(list(event_records(tmp_path / "log", kinds=["alert"]))) == 2


@pytest.mark.usefixtures("_no_outbreaks")
def test_the_first_heartbeat_waits_until_the_cameras_have_been_tried(tmp_path):
    alerts = Alerts(command=["sh", "-c", 'cat >> "$0/sent"', str(tmp_path)])
    with LogWriter(tmp_path) as log, Alerter(alerts, alerts, log, ["row"]) as alerter:
        for state in ("closed", "connecting", "lost"):
            camera = CameraStatus(name="row", **WELL | {"state": state}, **COUNTS)
            alerter.poll(Status.of(log, "running", cameras=[camera]))
    assert "row is lost" in received(tmp_path)[0]["text"]


def views(camera, **leaves):
    return [picture(ago_days=n / 10, more={"camera": camera}, **leaves) for n in range(6)]


def test_outbreaks_are_the_reports_visits_but_none_of_merged_records(tmp_path):
    write(tmp_path / "here", views("east", red_spider=30) + views("west", healthy=30))
    write(tmp_path / "there", views("north", red_spider=30))  # on the same device, even
    list(merge([tmp_path / "there"], tmp_path / "here"))
    visits = survey(tmp_path / "here", {}, Estate()).visits
    assert {section.name for section in visits} == {"east", "north"}
    (tmp_path / "estate.toml").write_text(
        '[cameras]\neast = "Block 7"\n[thresholds]\nmosquito_bug = "5%"\n'
        '[[diary]]\ndate = 2026-03-01\nwork = "sprayed"\nsections = ["Block 9"]'
    )
    found = outbreaks(tmp_path / "here", ReportFiles(estate=tmp_path / "estate.toml"))
    assert [(each.section, each.label) for each in found] == [("Block 7", "red_spider")]


def test_a_look_that_fails_is_a_problem_and_not_an_all_clear(tmp_path):
    (estate := tmp_path / "estate.toml").write_text("")
    with LogWriter(tmp_path) as log:
        lookout = Lookout(ReportFiles(estate=estate), log)
        estate.unlink()
        wait_for(lambda: lookout.poll(0) is not None or lookout.failure)
    assert "estate.toml" in lookout.failure
