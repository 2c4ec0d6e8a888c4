"""Units as an office sees them, from logs that the daemon's own parts wrote."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from teascout.core.errors import LogError
from teascout.core.results import Flaw
from teascout.edge.daemon.vitals import Vitals
from teascout.edge.status import CameraStatus, Status
from teascout.log.archive import pack
from teascout.log.clock import Clock, uptime_s
from teascout.log.merge import merge
from teascout.log.writer import LogWriter
from teascout.report.estate import Estate
from teascout.report.findings import survey
from teascout.report.page import write_page
from teascout.survey.events import event_records
from teascout.survey.fleet import read_fleet
from tests.log.logs import DAY_S, NOW_S, picture, write

COUNTS = dict.fromkeys(["frames", "leaves", "dropped", "reconnects"], 0)
WELL = {"state": "ok", "detail": "", "not_assessed": {}, "last_reason": None, "position": "none"}


def clock_at(ago_days, trusted=True):
    return Clock(lambda: trusted, lambda: NOW_S - ago_days * DAY_S, lambda: 50, f"boot{ago_days}")


def view(camera="row", ago_days=0, **more):
    return picture(ago_days=ago_days, more={"camera": camera}, **more)


@contextmanager
def daemon(data_dir, name, ago_days=0, cameras=("row",), device=None, clock=None, **status):
    """It ends as a power cut ends it, with no `stop`."""
    with LogWriter(data_dir, device, clock or clock_at(ago_days), name=name) as log:
        log.commit()
        states = [CameraStatus(name=camera, **WELL, **COUNTS) for camera in cameras]
        log.vitals = Vitals(log, live=True).__enter__()
        log.vitals.note(Status.of(log, "running", model="m-1", cameras=states, **status))
        yield log


def office(folder, *data_dirs):
    list(merge(data_dirs or [folder / "stick"], folder / "office"))
    return {unit.name: unit for unit in read_fleet(folder / "office").units}


def packed(data_dir):
    (data_dir.parent / "stick").mkdir(exist_ok=True)
    list(pack(data_dir, data_dir.parent / "stick"))


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    """Units that all share this machine, as in a trial on one PC."""
    folder = tmp_path_factory.mktemp("estate")
    with daemon(folder / "1", "pole-1", clock=Clock()) as log:
        log.record(view(healthy=3))
        log.commit()
        packed(folder / "1")
    with daemon(folder / "2", "<b>pole-2", clock=Clock()) as log:
        log.event("lost", "lost: unplugged\x1b[2J", "row")
        log.commit()
        packed(folder / "2")
    with daemon(folder / "3", "pole-3", clock=Clock()):
        pass
    packed(folder / "3")
    with daemon(folder / "4", "pole-4", ago_days=5):
        pass
    with daemon(folder / "5", "pole-5") as log:
        log.vitals.__exit__(None, None, None)
    write(folder / "6", [picture(ago_days=90, more={"fingerprint": "f"})], "laptop")
    office(folder, folder / "stick", *(folder / name for name in "456"))
    return folder / "office"


def test_the_worst_come_first_and_a_unit_that_died_before_its_archive_is_dead(estate):
    units = read_fleet(estate).units
    assert [(unit.name, unit.state) for unit in units] == [
        ("pole-3", "dead"),
        ("pole-5", "stopped"),
        ("pole-4", "silent"),
        ("<b>pole-2", "fault"),
        ("pole-1", "working"),
        ("laptop", "files"),
    ]
    assert units[2].faults == ["not heard from for 5 days"]
    assert (units[4].model, units[4].cameras[0].leaves) == ("m-1", 3)
    assert units[4].free_bytes > 0


def test_the_commands_and_the_report_tell_of_them(estate, cli, tmp_path):
    words = cli("fleet", "--data-dir", estate).stdout
    assert words.startswith("Units that need attention: pole-3 (dead), ")
    assert "PROBLEM: row is lost since" in words
    assert "\x1b" not in words
    listed = json.loads(cli("fleet", "--data-dir", estate, "--json").stdout)["units"]
    assert listed[2]["hours_since"] == pytest.approx(120, abs=3)
    events = cli("events", "--data-dir", estate, "--unit", "POLE-5", "--json").stdout.splitlines()
    assert [json.loads(line)["kind"] for line in events][-2:] == ["start", "stop"]
    write_page(survey(estate, {}, Estate()), estate, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "not heard from for 5 days" in page
    assert "&lt;b&gt;pole-2" in page


def test_events_are_narrowed_and_a_misspelt_unit_is_refused(estate):
    assert [event["camera"] for event in event_records(estate, kinds=["lost"])] == ["row"]
    with pytest.raises(LogError, match=r"no unit 'pole-9'; it has .*pole-1"):
        list(event_records(estate, units=["pole-9"]))


def test_on_the_unit_itself_a_killed_daemon_is_dead_at_once(tmp_path):
    with daemon(tmp_path, "pole") as log:
        log.commit()
        assert read_fleet(tmp_path).units[0].state == "working"
    assert read_fleet(tmp_path).units[0].state == "dead"


def test_a_hung_daemon_is_dead_even_by_a_clock_that_is_reset(tmp_path):
    clock = Clock(lambda: False, lambda: 0, lambda: uptime_s() - DAY_S)
    with daemon(tmp_path / "unit", "pole", clock=clock) as log:
        log.commit()
        packed(tmp_path / "unit")
    unit = office(tmp_path)["pole"]
    assert (unit.state, unit.clock_trusted) == ("dead", False)
    assert unit.faults[0].startswith("the daemon hung when its last archive was made, 24 hours")


def test_an_old_archive_does_not_kill_a_unit_that_has_started_again(tmp_path):
    with daemon(tmp_path / "unit", "pole", clock=Clock()):
        pass
    packed(tmp_path / "unit")
    with daemon(tmp_path / "unit", None, clock=Clock()) as log:
        log.commit()
        packed(tmp_path / "unit")
    unit = office(tmp_path)["pole"]
    assert unit.state == "working"
    assert unit.notes == ["restarts after a crash or power cut, in its last week: 1"]


def test_nor_does_one_from_an_earlier_boot_of_a_unit_without_a_clock(tmp_path, monkeypatch):
    for boot, up_s in [("a", 5 * DAY_S), ("b", 60)]:
        clock = Clock(lambda: False, lambda up_s=up_s: up_s, lambda up_s=up_s: up_s, boot)
        monkeypatch.setattr("teascout.log.archive.clock_of", lambda _, clock=clock: clock)
        with daemon(tmp_path / "unit", "pole", clock=clock) as log:
            log.commit()
            packed(tmp_path / "unit")
    assert office(tmp_path)["pole"].state == "silent"


def test_a_photos_date_says_nothing_of_the_units_clock(tmp_path):
    photo = picture(ago_days=-30, more={"fingerprint": "f"})
    with daemon(tmp_path / "unit", "pole", clock=clock_at(5, trusted=False)) as log:
        log.record(photo)
    with LogWriter(tmp_path / "pc", "pc", clock_at(0, trusted=False)) as log:
        log.record(picture(ago_days=-30, more={"fingerprint": "g"}))
    pole, pc = office(tmp_path, tmp_path / "unit", tmp_path / "pc").values()
    assert (pole.faults, pole.clock_trusted) == (["not heard from for 5 days"], False)
    assert pc.state == "files"


def test_a_unit_stays_one_through_renaming_and_a_removed_log(tmp_path):
    for ago_days, name in [(9, None), (8, "a"), (7, "b")]:
        with daemon(tmp_path / "unit", name, ago_days, ["old"]) as log:
            log.record(view("old", ago_days))
            log.event("lost", "lost: gone", "old")
    office(tmp_path, tmp_path / "unit")
    shutil.rmtree(tmp_path / "unit")
    with daemon(tmp_path / "unit", "b") as log:
        log.record(view())
    (unit,) = office(tmp_path, tmp_path / "unit").values()
    assert (unit.name, unit.state, [c.name for c in unit.cameras]) == ("b", "working", ["row"])


def test_faults_that_no_camera_reports(tmp_path):
    with daemon(tmp_path / "a", "covered") as log:
        log.record(view(ago_days=3), view(flaw=Flaw.DARK.value))
    with daemon(tmp_path / "b", "robbed") as log:
        log.event("loss", "the log was removed")
    with daemon(tmp_path / "c", "cut off", alerts_problem="no signal"):
        pass
    with daemon(tmp_path / "d", "ahead", -400):
        pass
    with daemon(tmp_path / "e", "crashed") as log:
        log.vitals.__exit__(None, RuntimeError("no GPU"), None)
    units = office(tmp_path, *(tmp_path / name for name in "abcde"))
    expected = {
        "covered": "no usable picture since",
        "robbed": "the log was removed",
        "cut off": "no signal",
        "ahead": "clock is ahead",
        "crashed": "no GPU",
    }
    for name, words in expected.items():
        (fault,) = units[name].faults
        assert words in fault
        assert units[name].needs_care


def test_a_daemon_without_a_status_is_judged_by_its_frames_and_events(tmp_path):
    for device, ago_days in [("old-1", 0), ("old-2", 4)]:
        with LogWriter(tmp_path / device, device, clock_at(ago_days)) as log:
            log.event("start", "started")
            log.record(view("east", ago_days), view("west", ago_days))
            log.event("frozen", "frozen: it repeats", "west")
    units = office(tmp_path, tmp_path / "old-1", tmp_path / "old-2")
    assert [unit.state for unit in units.values()] == ["silent", "fault"]
    assert [bool(camera.fault) for camera in units["old-1"].cameras] == [False, True]
    assert (units["old-1"].model, units["old-1"].free_bytes) == ("m-1", None)


@pytest.mark.parametrize("release", sorted(Path(__file__).parents[1].glob("released/*.zip")))
def test_the_log_of_a_release_names_its_unit_and_model(tmp_path, release):
    shutil.unpack_archive(release, tmp_path)
    leaf = json.loads((tmp_path / "log.jsonl").read_text("utf-8").splitlines()[-1])
    (unit,) = read_fleet(tmp_path / "device").units
    assert (unit.name, unit.model) == (leaf["device"], leaf["model"])
    assert all(event["unit"] == unit.name for event in event_records(tmp_path / "device"))
