import io
import json

import pytest
import shapely

from teascout.survey import browsing
from teascout.survey.browsing import Filter, choices, leaf_count, leaf_page
from teascout.survey.corrections import correct
from teascout.survey.listing import write_log
from teascout.survey.reading import Period
from tests.log.logs import DAY_S, HOME, NOW_S, ids, picture, write

OUTLINES = {"A1": shapely.MultiPolygon([shapely.Point(HOME[::-1]).buffer(0.001)])}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    places = [((0, 0), "drone"), ((900, 0), "drone"), (None, "gate")]
    entries = [
        picture(at_m, ago_days, more={"camera": camera}, healthy=2, red_spider=1)
        for ago_days in (1, 3, 0, 2)
        for at_m, camera in places
    ]
    data_dir = write(tmp_path_factory.mktemp("log"), entries)
    correct(data_dir, ids(data_dir)[0], "red_spider")
    correct(data_dir, ids(data_dir)[2], "blight")
    return data_dir


@pytest.mark.parametrize(
    "chosen, count",
    [
        (Filter(), 36),
        (Filter(label="red_spider"), 12),
        (Filter(label="Red spider"), 12),
        (Filter(label="healthy"), 23),
        (Filter(label="blight"), 1),
        (Filter(label=["blight", "healthy"]), 24),
        (Filter(section="a 1", outlines=OUTLINES, reviewed=True), 2),
        (Filter(camera="' OR 1 --"), 0),
        (Filter(reviewed=True), 2),
        (Filter(Period(NOW_S - 2 * DAY_S, NOW_S)), 18),
        (Filter(camera="gate", label="red_spider"), 4),
        (Filter(section="A1", outlines=OUTLINES), 12),
        (Filter(section="A1", outlines=OUTLINES, cameras={"gate": "A1"}), 24),
        (Filter(section="Outside the sections", outlines=OUTLINES), 12),
        (Filter(section="drone"), 24),
    ],
)
def test_pages_counts_and_files_have_each_chosen_leaf_once(log, chosen, count, monkeypatch):
    whole = leaf_page(log, chosen)
    write_log(log, chosen, "jsonl", out := io.StringIO())
    listed = [json.loads(line)["id"] for line in out.getvalue().splitlines()]
    assert sorted(listed) == sorted(leaf["id"] for leaf in whole)
    assert leaf_count(log, chosen) == count
    assert len({leaf["id"] for leaf in whole}) == len(whole) == count
    assert [leaf["time"] for leaf in whole] == sorted((f["time"] for f in whole), reverse=True)
    monkeypatch.setattr(browsing, "_PAGE_FRAMES", 2)
    paged = []
    while page := leaf_page(log, chosen, paged[-1]["id"] if paged else None, limit=5):
        paged += page
    assert paged == whole


def test_choices(log):
    found = choices(log, OUTLINES)
    assert (found.labels, found.cameras) == (["healthy", "red_spider", "blight"], ["drone", "gate"])
    assert found.sections == ["A1", "gate", "Outside the sections"]
    assert choices(log).sections == ["drone", "gate"]


def test_doubts_are_those_that_nobody_has_settled(tmp_path):
    write(tmp_path, [picture(ambiguous=2, unfamiliar=1, unreadable=4, healthy=1)])
    correct(tmp_path, ids(tmp_path)[0], "healthy")
    assert leaf_count(tmp_path, Filter(reasons=["ambiguous", "unfamiliar"])) == 2


def test_log_filters_by_camera_and_section_and_names_a_slip(cli, tmp_path):
    stated = picture(more={"section": "Block 7", "content": "x"}, healthy=1, ambiguous=1)
    log = write(tmp_path / "log", [stated, picture(more={"camera": "Gate"}, healthy=3)])
    (estate := tmp_path / "estate.toml").write_text("[cameras]\nGate = 'East'")

    def run(*options, status=0):
        return cli("log", "--data-dir", log, *options, status=status)

    def count(*options):
        return len(run("--format", "jsonl", *options).stdout.splitlines())

    assert count("--camera", "gate") == count("--section", "east", "--estate", estate) == 3
    assert run("--section", "block7").stdout.count("Block 7") == 2
    assert (count("--reason", "ambiguous"), count("--reviewed")) == (1, 0)
    assert "Gate" in run("--camera", "gaet", status=1).stderr
    assert "Block 7" in run("--section", "East", status=1).stderr
    run("--estate", estate, "--format", "csv", "--out", estate, status=2)
