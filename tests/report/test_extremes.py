"""Random logs of the counts that break statistics: none, one, and every leaf alike."""

import random
import re
from datetime import date, timedelta

import pytest
import shapely

from teascout.report.estate import Estate
from teascout.report.exports import export
from teascout.report.findings import survey
from teascout.report.page import write_page
from teascout.report.verdict import SectionStatus
from tests.log.logs import HOME, MODEL, TWO_STEP, picture, write

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def random_pictures(rng, name, verdicts, model):
    """Of a fixed camera, a flight or a walk without GPS, on a few days."""
    way = rng.choice(["camera", "flight", "walk"])
    for days in rng.sample([0, 1, 2, 8, 15, 40], rng.randint(1, 4)):
        some = rng.sample(verdicts, rng.choice([1, 1, 2]))
        for n in range(rng.choice([1, 2, 12])):
            leaves = {verdict: rng.choice([0, 1, 1, 30, 30]) for verdict in some}
            more = {"camera": name} if way == "camera" else {"section": name}
            more["content"] = source = f"{name}-{days}-{n}"
            north_m = 1000 * (name == "sick")  # an outline would take its pictures
            at_m = (rng.choice([0, 9 * n]), north_m) if way == "flight" else None
            yield picture(at_m, days, source, model=model, more=more, **leaves)


@pytest.mark.parametrize("seed", range(12))
def test_any_log_gets_a_report_and_sick_leaves_alone_are_never_clean(tmp_path, seed):
    rng = random.Random(seed)
    model = rng.choice([MODEL, TWO_STEP])
    anything = [*model.classes, "ambiguous", "unfamiliar", "unreadable"]
    entries = [*random_pictures(rng, "sick", ["red_spider"] * 2, model)]
    for name in "abc":
        entries += random_pictures(rng, name, anything, model)
    sprayed = {"date": date.today() - timedelta(rng.choice([1, 5, 12])), "work": "spraying"}
    estate = Estate(diary=[sprayed], thresholds=rng.choice([{}, {"red_spider": "10%"}]))
    lat, lon = HOME
    outlines = rng.choice([{}, {"a": shapely.MultiPolygon([shapely.Point(lon, lat).buffer(5e-4)])}])
    findings = survey(write(tmp_path, entries), outlines, estate)

    write_page(findings, tmp_path, tmp_path / "a.html")
    for name in ("csv", "geojson", "gpx", "kml") * 2:  # each replaces its own
        export(findings, tmp_path / f"a.{name}")
    assert not re.search(r"[ >(\"](nan|inf)[ %<\",]", (tmp_path / "a.html").read_text("utf-8"))
    statuses = {section.name: section.status for section in findings.sections}
    assert statuses["sick"] is not SectionStatus.CLEAN
