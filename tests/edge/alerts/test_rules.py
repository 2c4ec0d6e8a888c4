from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from teascout.edge.alerts.rules import DAY_S, HOUR_S, Fault, Outbreak, Told

LOST = Fault("camera", "east", "east is lost")


def story(spells, fault=LOST, step_s=1):
    """The alerts, with their times, of spells of (seconds, faulty). Each spell is a new daemon."""
    told, now_s, alerts = Told(), 0, []
    for seconds, faulty in spells:
        told = Told.model_validate_json(told.model_dump_json())
        assert not list(told.of_faults([], {"east": False}, now_s, 10))  # it is still connecting
        for at_s in range(now_s, now_s + int(seconds), step_s):
            alerts += [(n.kind, at_s) for n in told.of_faults([fault] * faulty, {}, at_s, 10)]
        now_s += int(seconds)
    return alerts


def test_a_fault_and_its_recovery_are_each_told_once_and_a_blip_is_not():
    spells = [(5, True), (100, False), (50, True), (50, True), (50, False), (50, False)]
    assert story(spells) == [("fault", 115), ("recovery", 215)]


def test_a_camera_that_keeps_dropping_out_briefly_is_told():
    assert story([(3, True), (3, False)] * 20) == [("fault", 12)]


@pytest.mark.parametrize("well_s", [120, 1200, 3 * HOUR_S, 6.1 * HOUR_S])
def test_a_flapping_camera_costs_a_few_alerts_a_day(well_s):
    alerts = story([(60, True), (well_s, False)] * int(2 * DAY_S // well_s), step_s=30)
    assert 0 < sum(at_s < DAY_S for _, at_s in alerts) <= 16
    assert sum(DAY_S <= at_s < 2 * DAY_S for _, at_s in alerts) <= 8


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([60, 600, 4 * HOUR_S]), st.booleans()), max_size=12))
def test_the_last_alert_always_comes_to_tell_the_truth(spells):
    for faulty in (True, False):
        kinds = [kind for kind, _ in story([*spells, (7 * HOUR_S, faulty)], step_s=60)]
        assert all(a != b for a, b in pairwise(["recovery", *kinds]))
        assert len(kinds) % 2 == faulty


def test_a_lost_camera_that_is_taken_out_of_the_config_is_not_said_to_be_back():
    for cameras, words in [({"east": True}, "is back"), ({}, "is no longer in the config")]:
        told, polls = Told(), enumerate([[LOST], [], []])
        news = [each for at_s, faults in polls for each in told.of_faults(faults, cameras, at_s, 0)]
        assert [each.text for each in news] == ["east is lost", f"east {words}"]


def test_nights_are_no_fault_but_a_covered_lens_is():
    dark = Fault("pictures", "east", "dark", DAY_S)
    nights = [(DAY_S / 2, True), (DAY_S / 2, False)] * 4
    assert story(nights, dark, 600) == []
    assert story([*nights, (2 * DAY_S, True)], dark, 600) == [("fault", 5 * DAY_S)]


def test_an_outbreak_is_told_again_only_after_a_week_without_it():
    told, mite = Told(), Outbreak("North", "red_spider", "visit North")
    days = [[mite]] * 10 + [[], [mite]] * 3 + [[]] * 7 + [[mite]]
    alerted = [n for n, found in enumerate(days) if list(told.of_outbreaks(found, n * DAY_S))]
    assert alerted == [0, len(days) - 1]
