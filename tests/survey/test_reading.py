import csv
import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace
from datetime import datetime

import pytest

from teascout.cli.output import print_results
from teascout.cli.period import period
from teascout.core.errors import LogError
from teascout.core.geo import Pose
from teascout.inference.ground import place
from teascout.survey import reading
from teascout.survey.filters import EVERYTHING
from teascout.survey.formats import saving_text
from teascout.survey.listing import write_log
from teascout.survey.reading import leaf_records
from tests.log.logs import picture, write

HOSTILE = '=cmd|"<চা> & \x1b[2J",.jpg'


def export(log, output_format, path):
    with saving_text(path) as out:
        write_log(log, EVERYTHING, output_format, out)


def on(day, hour):
    return {"time_s": datetime(2026, 3, day, hour).timestamp()}


@pytest.fixture(scope="module")
def entries():
    flown = picture(source=HOSTILE, red_spider=1, more=on(3, 9))
    pose = Pose(-0.37, 35.3, 3.0, "stated", 0.0, -45.0, 0.0, 24.0)
    return [
        picture((0, 0), healthy=1, unfamiliar=1, more=on(2, 23)),
        picture(red_spider=1, more=on(1, 9)),  # the clock went back
        replace(flown, result=place(flown.result, pose)),
        picture(source="bare.jpg", more=on(3, 10)),
        picture(source="night.jpg", flaw="dark", more=on(3, 11)),
    ]


@pytest.fixture(scope="module")
def log(tmp_path_factory, entries):
    return write(tmp_path_factory.mktemp("log #1?"), entries)


def test_log_has_each_leaf_as_scan_prints_it(cli, log, entries):
    lines = cli("log", "--data-dir", log, "--format", "jsonl").stdout.splitlines()
    records = [json.loads(line) for line in lines]
    scanned = [leaf for entry in entries for leaf in entry.result.record()["leaves"]]
    own = ("box", "score", "label", "confidence", "reason")
    assert [{k: record[k] for k in own if k in record} for record in records] == scanned
    assert len({record["id"] for record in records}) == 4
    assert records[3]["source"] == HOSTILE
    assert records[3]["opinions"] == {"cbam": {"score": 0.5, "label": "red_spider"}}
    assert {"time", "device", "camera", "model", "backend", "votes", "ground_error_m"} < {
        *records[3]
    }


@pytest.mark.parametrize(
    "since, until, labels, count",
    [
        ("2026-03-02", "2026-03-02", [], 2),
        (None, "2026-03-02 12:00", [], 1),
        ("2026-03-02", None, ["red_spider"], 1),
        (None, None, ["uncertain", "healthy"], 2),
        ("2027-01-01", None, [], 0),
    ],
)
def test_filters(log, since, until, labels, count):
    assert len(list(leaf_records(log, period(since, until), labels))) == count


def test_mistakes_are_named(cli, log, tmp_path):
    with pytest.raises(LogError, match="healthy, red_spider, uncertain"):
        list(leaf_records(log, labels=["spider"]))
    assert "year first" in cli("log", "--data-dir", log, "--since", "01/03/2026", status=2).stderr
    cli("log", "--data-dir", log, "--format", "csv", "--out", log / "log.sqlite", status=2)
    with pytest.raises(LogError, match="holds no log"):
        list(leaf_records(tmp_path))
    assert not list(tmp_path.iterdir())
    (tmp_path / "log.sqlite").write_text("not a database, though named like one")
    with pytest.raises(LogError, match="cannot be read"):
        list(leaf_records(tmp_path))


def test_a_stalled_reader_holds_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_PAGE_FRAMES", 2)
    records = leaf_records(write(tmp_path, [picture(healthy=1)] * 5))
    next(records)
    write(tmp_path, [picture(healthy=1)])
    with closing(sqlite3.connect(tmp_path / "log.sqlite", timeout=0)) as db:
        assert db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0  # not busy
    assert len(list(records)) == 4


def test_csv_opens_rightly_in_a_spreadsheet(log, tmp_path):
    export(log, "csv", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbfid,")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        last = list(csv.DictReader(file))[-1]
    assert (last["source"], last["latitude"]) == ("'" + HOSTILE, "-0.37")
    assert last["time"] == "2026-03-03 09:00:00"


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="needs GDAL: run .ci/system-packages")
@pytest.mark.parametrize("name, features", [("geojson", 4), ("kml", 3), ("gpx", 3)])
def test_gdal_reads_each_map(log, tmp_path, name, features):
    export(log, name, tmp_path / f"a.{name}")
    done = subprocess.run(
        ["ogrinfo", "-al", tmp_path / f"a.{name}"],
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    assert not done.stderr and f"Feature Count: {features}" in done.stdout
    assert "POINT (94.1 26.6)" in done.stdout
    assert "POINT (35.29998" in done.stdout  # the leaf's own place, not the camera's
    assert "camera" in done.stdout


def test_parquet(log, tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    export(log, "parquet", tmp_path / "a.parquet")
    rows = parquet.read_table(tmp_path / "a.parquet").to_pylist()
    assert [row["id"] for row in rows] == [record["id"] for record in leaf_records(log)]
    assert rows[0]["time"].timestamp() == on(2, 23)["time_s"]


@pytest.mark.parametrize("output_format", ["table", "csv", "geojson"])
def test_scan_shows_bare_and_unassessed_frames_as_such(entries, output_format, capsys):
    print_results((entry.result for entry in entries), output_format)
    lines = capsys.readouterr().out.splitlines()
    assert any("bare.jpg" in line and "no leaves found" in line for line in lines)
    (night,) = (line for line in lines if "night.jpg" in line)
    assert "dark" in night and ("not assessed" in night or "false" in night.lower())
    if output_format == "table":
        assert "\x1b" not in "".join(lines)


def test_scan_prints_a_result_before_it_asks_for_the_next(entries, capsys):
    def results():
        yield entries[0].result
        assert json.loads(capsys.readouterr().out) == entries[0].result.record()

    print_results(results(), "jsonl")
