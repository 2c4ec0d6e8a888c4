import json
import time
from zipfile import ZipFile

import pytest

from teascout.log import clock as clock_module
from teascout.log.archive import pack
from teascout.log.clock import Clock, now_s
from teascout.log.merge import merge
from teascout.log.schema import BY_PHONE
from teascout.log.writer import LogWriter, set_time
from teascout.media.readings import seconds
from tests.log.logs import DAY_S, column, picture

TRUE_S = 1.8e9


@pytest.fixture(autouse=True)
def _system_at_1970(monkeypatch):
    defaults = (lambda: False, lambda: 5.0, clock_module.uptime_s, None)
    monkeypatch.setattr(Clock.__init__, "__defaults__", defaults)
    monkeypatch.setattr(time, "localtime", lambda at_s=5, real=time.localtime: real(5))


def days_off(data_dir):
    query = "SELECT time_s FROM frames WHERE clock_trusted ORDER BY sequence"
    return [round((time_s - TRUE_S) / DAY_S) for time_s in column(data_dir, query)]


def test_a_phones_time_serves_other_processes_and_names_the_archive(tmp_path):
    unit = tmp_path / "unit"
    assert now_s(unit) < DAY_S
    with LogWriter(unit, name="Pole 3 / ชา"):
        pass
    assert set_time(unit, TRUE_S).trusted and 0 <= now_s(unit) - TRUE_S < 60
    ((path, _),) = pack(unit, tmp_path)
    assert path.name.startswith("teascout-Pole-3-202701") and not ZipFile(path).testzip()
    list(merge([path], tmp_path / "office"))
    query = "SELECT facts FROM events WHERE kind = 'packed' AND clock_trusted"
    assert json.loads(*column(tmp_path / "office", query)) == {
        "unit": "Pole 3 / ชา",
        "running": False,
    }


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "the later archive first"])
def test_a_right_phone_corrects_what_a_wrong_one_dated(tmp_path, order):
    unit, live = tmp_path / "unit", picture(healthy=1, more={"time_s": None})
    photo = picture(healthy=1, more={"time_s": TRUE_S - 3 * DAY_S})
    with LogWriter(unit) as log:
        log.record(live, photo)
        log.commit()
        log.clock.offer(TRUE_S + 400 * DAY_S, BY_PHONE)
        log.record(live)
    assert days_off(unit) == [400, -3, 400]
    archives = [path for path, _ in pack(unit, tmp_path)]
    set_time(unit, TRUE_S)
    archives += [path for path, _ in pack(unit, tmp_path)]
    list(merge(archives[::order], tmp_path / "office"))
    assert days_off(unit) == days_off(tmp_path / "office") == [0, -3, 0]


def test_what_gps_dated_is_never_moved(tmp_path):
    with LogWriter(tmp_path) as log:
        log.clock.offer(TRUE_S, "GPS")
        log.record(picture(more={"time_s": None}))
    set_time(tmp_path, TRUE_S + 9 * DAY_S)
    assert days_off(tmp_path) == [0]


def test_a_refused_time_is_never_applied():
    network = [True]
    clock = Clock(lambda: network[0], lambda: TRUE_S, lambda: 100.0)
    clock.offer(TRUE_S + DAY_S, BY_PHONE)
    clock.poll()
    network[0] = False
    assert (clock.poll(), clock.now_s(), clock.trusted) == (None, TRUE_S, True)


def test_a_date_in_the_future_is_doubted_only_by_a_trusted_clock():
    clocks = [Clock(lambda sure=sure: sure, lambda: TRUE_S, lambda: 1.0) for sure in (True, False)]
    for clock in clocks:
        clock.poll()
    assert [clock.doubts(TRUE_S + 9 * DAY_S) for clock in clocks] == [True, False]


@pytest.mark.parametrize("year", [1904, 2099, 2999, 9999])
def test_a_date_that_no_survey_has_is_not_believed_by_any_clock(year):
    time_s = seconds(f"{year}:12:31 23:59:59")
    assert time_s is None or Clock().doubts(time_s)
