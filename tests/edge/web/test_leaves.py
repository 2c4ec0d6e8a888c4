"""The API's leaves, corrections and downloads."""

import csv
import io
import json
import re
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from teascout.edge.config import Config
from teascout.edge.web.app import create_app
from teascout.survey import browsing
from teascout.survey.reading import leaf_records
from tests.edge.web.units import CAMERA, FORMULA, LABEL, PICTURES, SOURCE
from tests.log.logs import DAY_S, NOW_S


def leaves(client, **query):
    return client.get("/api/leaves", query_string={"limit": 500, **query}).json["leaves"]


def correct(client, leaf, label):
    return client.put(f"/api/leaves/{leaf['id']}/correction", json={"label": label})


def test_pages_of_leaves_join_up_newest_first(client, data_dir):
    ids, query = [], {"limit": 7}
    while "after" not in query or query["after"]:
        page = client.get("/api/leaves", query_string=query).json
        ids, query["after"] = ids + [leaf["id"] for leaf in page["leaves"]], page["next"]
    assert sorted(ids) == sorted(record["id"] for record in leaf_records(data_dir))
    times = [leaf["time"] for leaf in leaves(client)]
    assert times == sorted(times, reverse=True)


def test_leaves_by_label_time_camera_and_section(data_dir, tmp_path):
    (tmp_path / "estate.toml").write_text(f"[cameras]\n{json.dumps(CAMERA)} = 'East'")
    config = Config(data_dir=data_dir, web={"estate": tmp_path / "estate.toml"})
    client = create_app(config).test_client()
    assert "East" in client.get("/api/choices").json["sections"]
    assert [leaf["label"] for leaf in leaves(client, label=LABEL)] == [LABEL] * PICTURES
    assert len(leaves(client, label=LABEL, camera=CAMERA)) == PICTURES // 2
    assert leaves(client, section="East") == leaves(client, camera=CAMERA)
    days = {"since": round(NOW_S - 4.5 * DAY_S), "until": round(NOW_S - 1.5 * DAY_S)}
    assert len(leaves(client, label=LABEL, **days)) == 3


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("lable=x", "lable"),
        ("label=red-spidre", "red_spider"),
        ("since=3/4/2026", "since"),
        ("limit=9999", "limit"),
        ("reason=unsure", "reason"),
    ],
)
def test_a_slip_in_a_query_is_named(client, query, words):
    reply = client.get(f"/api/leaves?{query}")
    assert (reply.status_code, words in reply.json["error"]) == (400, True)


@settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.sampled_from(["leaves", "queue", "count", "answer", "leaves.csv", "archive.zip"]),
    st.sampled_from(
        [
            "label",
            "camera",
            "section",
            "reason",
            "since",
            "until",
            "after",
            "skip",
            "like",
            "reviewer",
            "mark",
        ]
    ),
    st.text() | st.sampled_from(["0001-01-01", "1e99", "' OR 1 --", "a-" + "9" * 30 + "-0", "\0"]),
)
def test_no_query_is_a_server_error(client, path, name, value):
    assert client.get(f"/api/{path}", query_string={name: value}).status_code != 500


def test_a_correction_leaves_the_queue_and_undo_brings_it_back(client):
    first = client.get("/api/queue?label=uncertain").json["leaves"][0]
    assert client.get(f"/api/queue?label=uncertain&skip={first['id']}").json["leaves"][0] != first
    assert correct(client, first, "blister blight").json["label"] == "uncertain"
    assert [leaf["id"] for leaf in leaves(client, label="blister blight")] == [first["id"]]
    assert first["id"] not in [leaf["id"] for leaf in client.get("/api/queue").json["leaves"]]
    assert "corrected" not in client.delete(f"/api/leaves/{first['id']}/correction").json
    assert leaves(client, reviewed=True) == []
    assert correct(client, {"id": "a-1-0"}, "healthy").status_code == 404
    assert correct(client, first, " ").status_code == 400
    assert correct(client, first, "x" * 20_000).status_code == 413


def test_a_count_stops_at_its_limit(client, monkeypatch):
    assert client.get("/api/count?label=uncertain").json == {"count": PICTURES, "more": False}
    monkeypatch.setattr(browsing, "MAX_COUNTED", 5)
    assert client.get("/api/count").json == {"count": 5, "more": True}


def test_a_download_has_the_filters_leaves_and_counts_those_with_no_position(client):
    correct(client, leaves(client)[0], "blight")
    assert len(client.get("/api/leaves.jsonl?reviewed=true").text.splitlines()) == 1
    headers = client.get("/api/leaves.kml", query_string={"section": CAMERA}).headers
    count = str(len(leaves(client, camera=CAMERA)))
    assert headers["Teascout-Leaves"] == headers["Teascout-Unplaced"] == count


@pytest.mark.parametrize(
    ("query", "seen"),
    [
        ("reviewer=a", {}),
        ("reviewer=a b&id=1", {}),
        ("reviewer=a&id=1", {"missed": [0, 0, 90]}),
        ("reviewer=a&id=1", {"missed": [0, 0, 90, float("nan")]}),
    ],
)
def test_a_bad_answer_is_refused(client, query, seen):
    body = {"label": "healthy", "leaves": [{"id": leaves(client)[0]["id"]} | seen]}
    assert client.put(f"/api/answer?{query}", json=body).status_code == 400
    assert leaves(client, reviewed=True) == []


def test_archives_are_incremental_and_merge_takes_them(client, cli, tmp_path):
    def download(mark):
        reply = client.get("/api/archive.zip", query_string={"mark": mark})
        name = reply.headers["Content-Disposition"].partition("filename=")[2]
        (tmp_path / "phone" / name).write_bytes(reply.data)
        assert reply.headers["Teascout-More"] == "false"
        return reply.headers["Teascout-Mark"], len(reply.data)

    (tmp_path / "phone").mkdir()
    mark, whole_bytes = download("")
    correct(client, leaves(client)[0], "blister blight")
    assert download(mark)[1] < whole_bytes / 3
    cli("merge", tmp_path / "phone", "--data-dir", tmp_path / "office")
    assert leaves(create_app(Config(data_dir=tmp_path / "office")).test_client()) == leaves(client)


def test_markup_and_formulas_stay_text_in_every_download(client):
    assert correct(client, leaves(client, label="healthy")[0], FORMULA).status_code == 200
    text = {
        kind: client.get(f"/api/leaves.{kind}").text for kind in ("csv", "geojson", "kml", "gpx")
    }
    cells = {cell for row in csv.reader(io.StringIO(text["csv"])) for cell in row}
    assert {LABEL, CAMERA, f"'{SOURCE}", f"'{FORMULA}"} <= cells
    assert not any(cell.startswith("=") for cell in cells)
    assert LABEL in {
        leaf["properties"]["label"] for leaf in json.loads(text["geojson"])["features"]
    }
    for kind in ("kml", "gpx"):
        tags = {node.tag.rpartition("}")[2] for node in ElementTree.fromstring(text[kind]).iter()}
        assert not tags & {"img", "script", "b"}
    report = client.get("/api/report.html")
    assert "&lt;img src=x" in report.text
    assert not re.search("<img src=x|<script|<b id=hacked", report.text)
    assert report.headers["Content-Security-Policy"].startswith("sandbox")
