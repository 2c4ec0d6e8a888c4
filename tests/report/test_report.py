import csv
import json
import re
import shutil
import subprocess
from collections import Counter
from datetime import date
from xml.etree import ElementTree

import pytest
import shapely

from teascout.core.geo import moved
from teascout.log.merge import merge
from teascout.report.drawings import draw_map
from teascout.report.estate import Estate
from teascout.report.exports import export
from teascout.report.findings import survey
from teascout.report.page import write_page
from teascout.report.simulated_estate import EstatePlan, outlines, write_devices
from teascout.report.verdict import SectionStatus
from teascout.survey.sections import read_sections
from tests.log.logs import HOME, Model, picture, write
from tests.report.surveys import flight

PLAN = EstatePlan(date(2026, 3, 29))


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("estate")
    truth = write_devices(folder / "devices", PLAN)
    for _ in range(2):
        list(merge([folder / "devices"], folder / "office"))
    return folder / "office", truth


@pytest.fixture(scope="module")
def findings(estate):
    return survey(estate[0], outlines(), PLAN.estate())


def test_counts_are_exact_after_merging_three_devices_twice(estate, findings):
    counted = Counter()
    for section in findings.sections:
        (series,) = section.series
        for leaves in (each.leaves for each in series):
            for name in leaves.verdicts:
                counted[section.name, name.replace("ambiguous", "uncertain")] += leaves.total(name)
    assert counted == estate[1]


def test_the_outbreaks_are_ranked_and_the_gaps_are_shown(findings):
    assert {section.name for section in findings.visits} == {"A2", "B1", "C3"}
    found = {section.name: section for section in findings.sections}
    assert found["A4"].status is SectionStatus.UNREADABLE
    assert found["B4"].latest.last_day == date(2026, 3, 21)


def test_the_command_writes_one_file_that_needs_no_other(cli, estate, findings, tmp_path):
    shapes = [{"id": n, "geometry": o.__geo_interface__} for n, o in outlines().items()]
    (tmp_path / "map.geojson").write_text(json.dumps({"features": shapes}))
    diary = '[[diary]]\ndate = 2026-03-10\nwork = "spraying"\nsections = "B3"\nproduct = "neem"'
    (tmp_path / "estate.toml").write_text(diary, "utf-8-sig", newline="\r\n")
    arguments = ("--sections", "map.geojson", "--estate", "estate.toml", "--export", "all.csv")
    done = cli("report", "--data-dir", estate[0], *arguments, cwd=tmp_path)
    assert done.stdout.startswith("SIMULATED") and "Visit A2: Red spider at" in done.stdout
    page = (tmp_path / "report.html").read_text("utf-8")
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:", "#sect"}
    assert "<script" not in page and "url(" not in page
    assert "SIMULATED" in page and "10 Mar: spraying, neem" in page and "rusty or bronze" in page
    with (tmp_path / "all.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == (12 * 6 - 1) * len(findings.labels)
    assert [row["share"] for row in rows if row["section"] == "A4"][-1] == ""  # unknown is not 0
    for row in filter(lambda row: row["share"], rows):
        share = int(row["leaves_flagged"]) / int(row["leaves_assessed"])
        assert float(row["share"]) == round(share, 4)


@pytest.mark.parametrize("leaves, title", [(130, "1.1 A"), (500, "?.1 A")])
def test_a_hotspot_is_on_the_map_and_in_the_exports(conclude, tmp_path, leaves, title):
    stops, hot = (
        flight("A", 30, healthy=leaves),
        flight("A", 30, healthy=leaves - 20, red_spider=20),
    )
    findings, _ = conclude([hot[n] if n in (11, 12, 17) else stops[n] for n in range(30)])
    drawn = draw_map(findings)
    assert Counter(dot.label for dot in drawn.dots) == {"": 27, "red_spider": 3}
    assert len(drawn.patches) == 1
    for name in ("gpx", "geojson"):
        export(findings, tmp_path / f"a.{name}")
    _, patch = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert 6_000 < patch["properties"]["area_m2"] < 8_500  # three discs of 30 m, which overlap
    outline = shapely.geometry.shape(patch["geometry"])
    (waypoint,) = ElementTree.parse(tmp_path / "a.gpx").getroot()
    assert shapely.contains_xy(outline, float(waypoint.get("lon")), float(waypoint.get("lat")))
    assert not shapely.contains_xy(outline, *moved(*HOME, 0, 80)[::-1])
    name, note = waypoint.itertext()
    assert name == title and f"Red spider on 60 of {3 * leaves:,} leaves at 3 stops" in note


def test_many_classes_draw_no_more_charts(conclude, tmp_path):
    model = Model("many", ("healthy", *(f"c{n}" for n in range(400))))
    leaves = {"healthy": 20} | {f"c{n}": 1 for n in range(10)}
    findings, _ = conclude([e for ago in (0, 7) for e in flight("A", 3, ago, model, **leaves)])
    write_page(findings, tmp_path, tmp_path / "a.html", back="/findings")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert page.count("<figure>") == 4 and 'href="/findings"' in page


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="needs GDAL: run .ci/system-packages")
@pytest.mark.parametrize(
    "name, shown",
    [("geojson", "kind (String) = patch"), ("kml", "kind (String) = patch"), ("gpx", "1.1 ")],
)
def test_gdal_reads_each_map(findings, tmp_path, name, shown):
    export(findings, tmp_path / f"a.{name}")
    done = subprocess.run(
        ["ogrinfo", "-al", tmp_path / f"a.{name}"], capture_output=True, text=True, check=True
    )
    assert not done.stderr and shown in done.stdout and "Red spider on" in done.stdout


def test_names_stay_text(tmp_path):
    name = '</text><i x="&">'
    model = Model(name, ("healthy", name))
    write(tmp_path, [picture((0, 0), model=model, more={"camera": name}, **{name: 20})])
    findings = survey(tmp_path, {name: outlines()["A1"]}, Estate(name=name))
    write_page(findings, tmp_path, tmp_path / "a.html")
    assert "<i x" not in (tmp_path / "a.html").read_text("utf-8")
    export(findings, tmp_path / "a.kml")
    assert list(read_sections(tmp_path / "a.kml")) == [name]


@pytest.mark.parametrize("entry", [picture(), picture(flaw="dark"), picture((0, 0), healthy=1)])
def test_the_least_of_logs_makes_a_report(tmp_path, entry):
    findings = survey(write(tmp_path, [entry]), {}, Estate())
    write_page(findings, tmp_path, tmp_path / "a.html")
    for name in ("csv", "geojson", "kml", "gpx"):
        export(findings, tmp_path / f"a.{name}")
    assert findings.sections[0].status is not SectionStatus.CLEAN
    assert "No section is ranked" in (tmp_path / "a.html").read_text("utf-8")
