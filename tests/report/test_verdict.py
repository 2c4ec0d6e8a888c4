from dataclasses import replace

import numpy as np
import pytest

from benchmarks import real_walks
from benchmarks.estate_honesty import DESIGNS, Simulation
from teascout.core.errors import TeascoutError
from teascout.log.schema import NOT_A_LEAF
from teascout.report.verdict import CHANCE_VISIT, SectionStatus
from teascout.survey.corrections import correct
from teascout.survey.reading import leaf_records
from tests.log.logs import TWO_STEP, Model, ids, picture
from tests.report.surveys import STARTER, flight, pole, walk


def statuses(found):
    return {name: section.status.value for name, section in found.items()}


def test_the_kinds_of_not_knowing_are_kept_apart(conclude):
    _, found = conclude(
        flight("clean", healthy=20)
        + flight("sick", healthy=12, red_spider=8)
        + flight("slight", healthy=20)[3:]
        + flight("slight", 3, healthy=19, red_spider=1)
        + flight("few", 5, healthy=20)
        + flight("muddled", healthy=5, ambiguous=15)
        + flight("dark", flaw="dark")
        + flight("bare")
        + flight("blurred", healthy=2, unreadable=18)
        + flight("odd", healthy=10, unfamiliar=10)
        + flight("odd", ago_days=9, healthy=10, unfamiliar=10),
        cameras={"silent camera": "never"},
    )
    assert statuses(found) == {
        "clean": "looks clean",
        "sick": "visit",
        **dict.fromkeys(["slight", "few", "muddled"], "inconclusive"),
        **dict.fromkeys(["dark", "bare", "blurred"], "unreadable"),
        "never": "not surveyed",
        "odd": "unfamiliar",
    }
    assert found["sick"].note.startswith("Red spider at 20 of 20 stops (160 of 400 leaves, 40%)")
    assert found["clean"].note == "rules out a known disease on 3.0% or more of leaves"
    assert "too few stops: it rules out only a known disease on 1" in found["few"].note


def test_an_inconclusive_section_is_given_its_true_cause(conclude):
    _, found = conclude(
        flight("noisy", 40, healthy=94, red_spider=6)
        + flight("plain", healthy=20, model=Model("m", ("healthy", "damaged")))
        + flight("muddled", healthy=140, ago_days=9)
        + walk("muddled", ["ambiguous"] * 12 + ["healthy"] * 8),
        false_alarms="6%",
    )
    assert found["plain"].note.endswith("knows no disease to rule out")
    assert found["noisy"].note.startswith("Red spider on 240 of 4,000 leaves (6.0%): too little")
    assert found["muddled"].note == "the model could not name most leaves"


def test_a_close_up_counts_by_the_leaf_that_it_was_aimed_at(conclude):
    def mains(**sick):
        return ([label for label, count in sick.items() for _ in range(count)] + ["healthy"] * 20)[
            :20
        ]

    spotted = ("leaf_spot", *("healthy",) * 6)
    _, found = conclude(
        walk("background", mains(damaged=1), bushes=range(20))[:14]
        + walk("background", ["healthy"] * 6, spotted, range(14, 20))
        + walk("six", mains(red_spider=6))
        + walk("one", mains(mosquito_bug=1))
        + walk("four unnamed", mains(damaged=4))
        + walk("untaught", mains(damaged=6, leaf_spot=2, mosquito_bug=1))
        + walk("one bush", mains(red_spider=10), bushes=[0] * 10 + [*range(1, 11)])
        + walk("off centre", mains(), ("red_spider",) * 3 + ("healthy",) * 4)
        + walk("short", mains()[:10])
    )
    assert statuses(found) == {
        "background": "looks clean",
        **dict.fromkeys(["six", "untaught", "one bush", "off centre"], "visit"),
        **dict.fromkeys(["one", "four unnamed", "short"], "inconclusive"),
    }
    assert found["six"].note.startswith("Red spider at 6 of 20 stops (6 of 160 leaves")
    assert "at 1 of 11 stops, on the main leaf in 10 of 20 photos" in found["one bush"].note
    assert found["background"].note.startswith(
        "rules out a known disease at 30% of stops or more; 6 flagged in the background"
    )


@pytest.mark.parametrize(("vote", "status"), [(0.1, "looks clean"), (0.4, "inconclusive")])
def test_damage_counts_as_disease_where_it_is_much_like_one(conclude, vote, status):
    def voted(entry):
        votes = {"damaged": 1 - vote, "leaf_spot": vote / 2, "red_spider": vote / 2}
        leaves = [
            replace(x, votes=votes) if x.label == "damaged" else x for x in entry.result.leaves
        ]
        return replace(entry, result=replace(entry.result, leaves=leaves))

    _, found = conclude([*map(voted, walk("a", ["damaged"] * 2 + ["healthy"] * 18))])
    assert statuses(found) == {"a": status}


@pytest.mark.parametrize("stops", [5, 10])
def test_nine_percent_of_450_leaves_earns_a_visit(conclude, stops):
    leaves = {"red_spider": 40 // stops, "healthy": 410 // stops}
    findings, _ = conclude([entry for name in "abcd" for entry in flight(name, stops, **leaves)])
    assert len(findings.visits) == 4


def test_the_estates_threshold_always_wins(conclude):
    noisy = Model(false_alarm_rate=0.125)
    _, found = conclude(
        flight("over", 2, model=noisy, healthy=189, red_spider=11) + flight("none", healthy=20),
        thresholds={"Red Spider": "5%"},
    )
    assert statuses(found) == {"over": "visit", "none": "looks clean"}
    assert "5.5%), at or over your threshold of 5%" in found["over"].note
    assert "of 5.25%" in conclude([], thresholds={"red_spider": "5.25%"})[1]["over"].note
    strict = conclude([], thresholds={"red_spider": "1%"})[1]["none"]
    assert strict.status is SectionStatus.INCONCLUSIVE  # 400 leaves cannot rule out 1%
    with pytest.raises(TeascoutError, match="use one of red_spider"):
        conclude([], thresholds={"red spiders": "60%"})


@pytest.mark.parametrize("name", ["leaf_rust", "Leaf spot"])
def test_a_threshold_follows_a_renamed_class(conclude, name):
    old = Model("old", ("healthy", "leaf_rust"))
    entries = flight("new", 2, model=TWO_STEP, healthy=9, leaf_spot=1)
    entries += flight("old", 2, model=old, healthy=9, leaf_rust=1)
    assert len(conclude(entries, thresholds={name: "6%"})[0].visits) == 2
    findings, _ = conclude([], thresholds={"leaf_rust": "6%", "leaf_spot": "50%"})
    assert [section.name for section in findings.visits] == ["old"]


def test_a_camera_is_judged_against_its_own_history(conclude):
    def week(name, **leaves):
        return [entry for ago in range(1, 8) for entry in pole(name, ago, **leaves)]

    today = {"healthy": 410, "red_spider": 40}
    _, found = conclude(
        week("rise", healthy=450)
        + pole("rise", **today)
        + week("glare", **today)
        + pole("glare", **today)
        + pole("new", **today)
        + pole("all sick", mosquito_bug=12)
        + pole("a third", healthy=14, red_spider=4, leaf_spot=3)
        + pole("well", healthy=150)
        + pole("narrow", healthy=40)
    )
    assert statuses(found) == {
        **dict.fromkeys(["rise", "all sick", "a third"], "visit"),
        **dict.fromkeys(["glare", "new", "narrow"], "inconclusive"),
        "well": "looks clean",
    }
    assert found["well"].note.endswith("in view of camera well")


def test_only_unusual_damage_or_a_rise_counts(conclude):
    def canopy(name, damaged, stops=12, **more):
        return flight(name, stops, healthy=50 - damaged, damaged=damaged, unreadable=60, **more)

    _, found = conclude(
        canopy("usual", 4)
        + canopy("rough", 8)
        + canopy("rough", 8, ago_days=9)
        + canopy("raised", 12)
        + canopy("rising", 12)
        + canopy("rising", 3, ago_days=9)
        + canopy("pole", 16, 1)
        + canopy("ruined", 20)
    )
    assert statuses(found) == {
        **dict.fromkeys(["usual", "rough"], "looks clean"),
        **dict.fromkeys(["raised", "pole"], "inconclusive"),
        **dict.fromkeys(["rising", "ruined"], "visit"),
    }
    assert conclude([], thresholds={"damaged": "15%"})[1]["rough"].causes


def test_unfamiliar_leaves_rise_only_under_one_model(conclude):
    new = replace(STARTER, id="m-2")
    _, found = conclude(
        [entry for name in "ab" for entry in flight(name, ago_days=9, healthy=20)]
        + flight("a", healthy=16, unfamiliar=4)
        + flight("b", healthy=16, unfamiliar=4, model=new)
    )
    assert (bool(found["a"].causes), bool(found["b"].causes)) == (True, False)


def test_each_cause_is_judged_against_its_own_false_alarms(conclude):
    spots = flight("spots", model=TWO_STEP, healthy=39, leaf_spot=1)
    findings, _ = conclude(spots + flight("mites", model=TWO_STEP, healthy=39, red_spider=1))
    assert [section.name for section in findings.visits] == ["mites"]
    assert not conclude([], false_alarms="3%")[0].visits


@pytest.mark.parametrize("classes", [("healthy", "red_spider"), ()])  # salvage may lose them
def test_an_unmeasured_model_still_shows_an_outbreak(conclude, classes):
    model = Model("m", classes, None, None)
    _, found = conclude(flight("a", healthy=10, red_spider=10, model=model))
    assert "against 5.0% from false alarms" in found["a"].note


def test_reviews_confirm_and_measure_false_alarms(conclude, tmp_path):
    entries = flight("glare", healthy=38, red_spider=2) + flight("real", healthy=21, red_spider=19)
    assert len(conclude(entries)[0].visits) == 2
    flags = [record["id"] for record in leaf_records(tmp_path, labels=["red_spider"])]
    for leaf in flags[:8]:
        correct(tmp_path, leaf, "healthy")
    correct(tmp_path, flags[-1], "red_spider")
    _, found = conclude([])
    assert statuses(found) == {"glare": "inconclusive", "real": "visit"}
    assert "380 of 800 leaves" in found["real"].note and "1 confirmed" in found["real"].note


def test_corrections_count_in_place_of_the_models_answers(conclude, tmp_path):
    conclude(flight("a", healthy=20, red_spider=2)[:19] + flight("b", 8, healthy=10))
    for n, record in enumerate(list(leaf_records(tmp_path, labels=["red_spider"]))):
        correct(tmp_path, record["id"], NOT_A_LEAF if n % 2 else "healthy")
    correct(tmp_path, ids(tmp_path)[-1], "blight")
    findings, found = conclude([])
    assert (found["a"].status, found["a"].latest.assessed) == (SectionStatus.CLEAN, 19 * 21)
    assert not findings.looked_for(found["a"].latest, "blight")
    assert found["b"].note == "Blight at 1 of 8 stops (1 of 80 leaves, 1.2%), 1 confirmed in review"


@pytest.mark.parametrize(
    ("reasons", "flaw"),
    [(["dark", "too far: 30 m", "too far: 31 m"], "too far"), (["damaged"], "damaged")],
)
def test_unassessed_pictures_are_counted_by_flaw_even_after_salvage(conclude, reasons, flaw):
    findings, _ = conclude([picture(flaw=reason) for reason in reasons])
    assert [section.note for section in findings.sections] == [f"pictures not assessed: {flaw}"]


def test_walks_of_real_photos(data, scout):
    healthy = [*map(scout, sorted(data.glob("tea-healthy/val/images/*"))[:40:2])]
    photos = sorted(data.glob("tea-field/val/images/*"))[::8]
    scanned = real_walks.grouped([*map(scout, photos)], "val")
    sick = [result for group in scanned.values() for result in group]
    walks = [healthy, sick[:4] + healthy[4:], sick[:10] + healthy[10:]]
    for gps in (True, False):
        clean, four, ten = real_walks.statuses(walks, gps)
        assert (clean, ten) == ("looks clean", "visit") and four != "looks clean"


def test_both_mistakes_are_rare_in_simulation():
    simulation, designs = (
        Simulation(np.random.default_rng(0)),
        [d for d in DESIGNS if d.choice != 1],
    )
    healthy = np.array([simulation.estate(design) for design in designs * 20])
    sick = np.array([simulation.estate(design, 0.05) for design in designs * 10])
    assert (healthy == SectionStatus.VISIT).any(axis=1).mean() < CHANCE_VISIT
    assert (healthy == SectionStatus.CLEAN).mean() > 0.6
    assert (sick == SectionStatus.CLEAN).mean() < 0.01
