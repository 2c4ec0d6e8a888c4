import time
from dataclasses import replace
from datetime import date

import pytest
import shapely

from teascout.core.errors import TeascoutError
from teascout.core.geo import Pose, moved
from teascout.core.settings import read_toml
from teascout.inference.ground import place
from teascout.log.database import open_log
from teascout.media.thumbnails import look_of
from teascout.report.estate import Estate
from teascout.report.findings import visits_now
from teascout.report.page import write_page
from teascout.report.sprays import sprays
from teascout.report.summary import summary
from teascout.report.verdict import SectionStatus
from teascout.survey.filters import Period
from tests.log.logs import DAY_S, HOME, NOW_S, Model, noise, picture
from tests.report.surveys import flight, pole, walk

SICK = {"healthy": 12, "red_spider": 8}


def ago(days):
    return date.fromtimestamp(NOW_S - days * DAY_S)


def page(findings, data_dir):
    write_page(findings, data_dir, data_dir / "a.html")
    return (data_dir / "a.html").read_text("utf-8")


def test_more_frames_of_the_same_bushes_never_narrow_an_interval(conclude):
    def photos(name):
        return flight(name, 3, healthy=9, red_spider=1) + flight(name, 2, red_spider=4)

    _, found = conclude(
        photos("once") + photos("often") * 50 + pole("v1", **SICK) + pole("v50", **SICK) * 50
    )
    spans = {name: found[name].latest.share("red_spider").interval for name in found}
    assert spans["once"] == pytest.approx(spans["often"]) and spans["v1"] == spans["v50"]
    assert found["often"].latest.stops == 3


def test_each_section_has_its_latest_survey_and_its_age(conclude, tmp_path):
    findings, found = conclude(
        pole("pole", healthy=150)
        + flight("flown", ago_days=8, **SICK)
        + flight("cured", ago_days=6, **SICK)
        + flight("cured", healthy=20)
        + flight("two days", ago_days=0.95, healthy=20)[:10]  # a day may have 23 hours
        + flight("two days", healthy=20)[10:]
        + flight("glance", ago_days=5, **SICK)
        + flight("glance", 2, healthy=20)
        + flight("last year", ago_days=300, healthy=20)
    )
    assert {section.name for section in findings.visits} == {"flown", "glance"}
    assert (found["cured"].status, found["two days"].latest.stops) == (SectionStatus.CLEAN, 20)
    assert f"[{(ago(0) - ago(8)).days} days old]" in summary(findings, tmp_path)
    assert found["last year"].note == f"no records in these dates; its last is of {ago(300)}"
    with open_log(tmp_path) as db:
        elsewhere = Estate(
            thresholds={"blight": "1%"}, diary={"date": ago(1), "work": "x", "sections": "y"}
        )
        assert [section.name for section in visits_now(db, {}, elsewhere, NOW_S)] == ["glance"]
        assert visits_now(db, {}, elsewhere, NOW_S + 100 * DAY_S) == []


def test_a_pole_and_a_flight_in_one_section_hide_nothing_of_each_other(conclude):
    _, found = conclude(
        pole("a1", healthy=150)
        + flight("a2", ago_days=30, **SICK)
        + pole("b1", red_spider=20)
        + flight("b2", healthy=100)
        + pole("c1", 30, red_spider=20)
        + flight("c2", healthy=100),
        cameras={name + n: name for name in "abc" for n in "12"},
    )
    assert [section.status.value for section in found.values()] == ["visit", "visit", "looks clean"]


def test_no_glance_lifts_a_visit_unless_it_looks_clean(conclude):
    _, found = conclude(
        [entry for name in "abcde" for entry in flight(name, ago_days=20, healthy=90, leaf_spot=20)]
        + flight("a", 1, ago_days=9, healthy=20)
        + flight("a", 1, healthy=20)
        + walk("b", ["healthy"])
        + flight("c", 1, red_spider=20)
        + walk("d", ["healthy"] * 10)
        + flight("e", ago_days=9, healthy=20)
        + flight("e", 1, healthy=20)
    )
    causes = [{cause.label for cause in section.causes} for section in found.values()]
    assert causes == [{"leaf_spot"}, {"leaf_spot"}, {"leaf_spot", "red_spider"}, set(), set()]


def test_a_survey_of_the_other_half_lifts_no_visit(conclude):
    entries = [e for name in "ab" for e in flight(name, 20, ago_days=2, **SICK)]
    _, found = conclude(entries + flight("a", 40, healthy=20)[20:] + flight("b", 40, healthy=20))
    assert [section.status.value for section in found.values()] == ["visit", "looks clean"]


@pytest.mark.parametrize("how", ["aloft", "filmed", "crowded"])
def test_a_walk_and_wider_pictures_of_one_day_are_judged_apart(conclude, how):
    def wide(name, stops, sick=0):
        leaves = 100 if how == "crowded" else 20
        for n, entry in enumerate(flight(name, stops, healthy=leaves - sick, red_spider=sick)):
            pose = replace(entry.result.pose, height_m=2.0 if how == "aloft" else None)
            tracks = tuple(f"{name}{n}-{k}" for k in range(leaves * (how == "filmed")))
            first = replace(entry.result.leaves[0], box=(300, 300, 340, 340))
            others = (replace(each, box=(0, 0, 40, 40)) for each in entry.result.leaves[1:])
            result = replace(entry.result, pose=pose, leaves=(first, *others))
            yield replace(entry, result=result, tracks=tracks)

    spotted = ("leaf_spot", *("healthy",) * 6)
    _, found = conclude(
        walk("hotspot", ["healthy"] * 20)
        + list(wide("hotspot", 4, sick=6))
        + walk("well", ["healthy"] * 10)
        + walk("well", ["healthy"] * 10, spotted, range(10, 20))
        + list(wide("well", 25))
    )
    assert [section.status.value for section in found.values()] == ["visit", "looks clean"]


def test_a_few_odd_photos_do_not_turn_a_pole_into_a_walk(conclude):
    def photos(seeds, **leaves):
        return [picture(more={"camera": "p", "look": look_of(noise(n))}, **leaves) for n in seeds]

    dark, grown = photos(range(2, 20), flaw="dark"), photos(range(20, 30), healthy=150)
    earlier = [replace(p, time_s=NOW_S - n * DAY_S) for n, p in enumerate(grown, 1)]
    _, found = conclude(photos([0, 0, 1, 0], healthy=150) + dark + earlier)
    assert found["p"].note.endswith("in view of camera p")


def test_a_cameras_night_is_no_survey_but_a_dark_day_is(conclude):
    midnight = (NOW_S - time.mktime(ago(0).timetuple())) / DAY_S  # in days ago
    entries = [*pole("a", midnight + 0.3, healthy=150), *pole("b", midnight + 1.3, healthy=150)]
    _, found = conclude(
        entries + [picture(None, midnight - 0.01, flaw="dark", more={"camera": n}) for n in "ab"]
    )
    assert [section.status.value for section in found.values()] == ["looks clean", "unreadable"]


def test_chosen_dates_are_stated_and_may_leave_out_a_section_of_the_diary(conclude, tmp_path):
    entries = flight("a", ago_days=2, **SICK) + flight("a", **SICK) + pole("gone", 20, healthy=9)
    work = {"date": ago(21), "work": "pruning", "sections": "gone"}
    findings, found = conclude(entries, period=Period(NOW_S - 3 * DAY_S), diary=work)
    assert summary(findings, tmp_path).startswith(f"{ago(2)} to {ago(0)}\n1. Visit a")
    assert found["gone"].status is SectionStatus.NOT_SURVEYED


def test_a_spray_is_shown_before_and_after_beside_unsprayed_sections(conclude, tmp_path):
    def both(name, before, after, days=6):
        return flight(name, ago_days=days, **before) + flight(name, **after)

    well, spray = {"healthy": 20}, {"date": ago(1), "work": "spraying", "product": "sulphur"}
    findings, _ = conclude(
        both("sprayed", SICK, {"healthy": 19, "red_spider": 1})
        + both("next day", SICK, SICK, days=1)
        + both("other product", SICK, well)
        + both("left", SICK, SICK)
        + both("well", well, well)
        + flight("once", **SICK),
        diary=[
            spray | {"sections": ["sprayed", "next day", "once"]},
            spray | {"sections": "other product", "date": ago(3)},
            spray | {"sections": "other product", "date": ago(3), "product": "oil"},
            {"date": ago(2), "work": "plucking"},
        ],
    )
    latest, _ = sprays(findings)
    (outcome,) = latest.outcomes
    trends = [(each.section, each.trend) for each in outcome.sprayed + outcome.unsprayed]
    assert trends == [
        ("next day", "no clear change"),
        ("sprayed", "lower"),
        ("left", "no clear change"),
    ]
    assert (outcome.unaffected, latest.uncompared) == (["well"], ["once"])
    assert "(20 of 400 leaves, 5.0%) after; -35.0 points (" in summary(findings, tmp_path)
    shown = page(findings, tmp_path)
    assert "left <small>not sprayed" in shown and "none before or after: well." in shown
    assert "sulphur + oil" in shown and "spraying oil + spraying sulphur" in shown


def test_a_spray_is_not_compared_by_a_glance_nor_a_visit_called_nothing(conclude, tmp_path):
    old = Model("old", ("healthy", "leaf_rust"))
    findings, _ = conclude(
        flight("glance", ago_days=9, **SICK)
        + flight("glance", 1, ago_days=7, healthy=20)
        + flight("glance", ago_days=3, healthy=20)
        + flight("glance", 1, **SICK)
        + pole("threshold", 9, healthy=95, leaf_spot=5)
        + pole("threshold", healthy=95, leaf_spot=5)
        + flight("renamed", ago_days=9, model=old, healthy=10, leaf_rust=10)
        + flight("renamed", healthy=20),
        thresholds={"leaf_spot": "5%"},
        diary=[
            {"date": ago(6), "work": "spraying", "sections": name}
            for name in ("glance", "threshold", "renamed")
        ],
    )
    glance, threshold, renamed = sprays(findings)
    assert [each.trend for each in glance.outcomes[0].sprayed] == ["lower"]
    assert [outcome.label for outcome in threshold.outcomes] == ["leaf_spot"]
    assert (renamed.compared, renamed.uncompared) == ([], ["renamed"])
    shown = page(findings, tmp_path)
    assert "Nothing stood out" not in shown and "Not looked for: Leaf rust." in shown


def test_simulated_frames_and_wild_clocks_stay_out_of_a_real_report(conclude, tmp_path):
    findings, found = conclude(
        flight("a", healthy=20)
        + flight("a", source="sim:", red_spider=20)
        + flight("a", 3, ago_days=-9000, red_spider=20)
    )
    assert (found["a"].status, findings.logged.simulated) == (SectionStatus.CLEAN, False)
    assert "Left out: 3 records from one" in summary(findings, tmp_path)


@pytest.mark.parametrize("days", [9, 200])
def test_what_weakens_a_report_is_said(conclude, tmp_path, days):
    old = flight("a", ago_days=days, model=Model("old", ("healthy", "blight")), healthy=9)
    unmeasured = flight("a", model=Model(false_alarm_rate=None), healthy=9)
    undated = [replace(unmeasured[0], camera_clock_reset=True)]
    findings, _ = conclude(old + unmeasured + undated, thresholds={"blight": "5%"})
    said = summary(findings, tmp_path)
    assert "knows blight, so your threshold" in said and "never measured" in said
    assert "The dates of 1 picture from one are unconfirmed" in said


def test_a_long_lens_surveys_the_section_that_it_looks_at(conclude):
    south, west = moved(*HOME, -20, 20)
    outlines = {"across": shapely.MultiPolygon([shapely.box(west, south, west + 1, south + 1)])}
    entry = picture(healthy=3)
    pose = Pose(*HOME, 20.0, "rangefinder", 0.0, -30.0, 0.0, 1200.0)
    tilted = replace(entry, result=place(entry.result, pose))
    _, found = conclude([tilted, picture((0, 0), healthy=1)], outlines)
    assessed = {name: section.latest.assessed for name, section in found.items()}
    assert assessed == {"across": 3, "Outside the sections": 1}


@pytest.mark.parametrize(
    "text, message",
    [
        ("[thresholds]\nred_spider = 0.1", 'such as "10%"'),
        ('[[diary]]\ndate = "01/02/2026"\nwork = "spraying"', "diary 1 date.*year first"),
        ('treshold = "1%"', "treshold: no such key"),
        ("name = Hillside", "not valid TOML"),
    ],
)
def test_an_ambiguous_estate_file_is_refused(tmp_path, text, message):
    (tmp_path / "estate.toml").write_text(text)
    with pytest.raises(TeascoutError, match=message):
        read_toml(tmp_path / "estate.toml", Estate)
