"""The API, as docs/api.md describes it."""

import re
from pathlib import Path

import pytest

from teascout.bundle.store import activate
from teascout.edge.web import upload
from teascout.media.images import encode_jpeg
from teascout.simulation.row import TeaRow
from tests.edge.web.units import SOURCE


def test_every_route_is_documented(client):
    manual = (Path(__file__).parents[3] / "docs/api.md").read_text("utf-8")
    for rule in client.application.url_map.iter_rules():
        path = re.sub("<any.*>", "csv", rule.rule).replace("<leaf_id>", "ID")
        for method in rule.methods - {"HEAD", "OPTIONS"} if path.startswith("/api") else ():
            assert f"`{method} {path}`" in manual


def test_an_upload_gives_what_scan_gives_by_the_active_model(
    client, data_dir, tmp_path, scout, starter, monkeypatch
):
    monkeypatch.setattr(upload, "Scout", lambda bundle, *_: scout.with_bundle(bundle))
    (photo := tmp_path / "a.jpg").write_bytes(encode_jpeg(TeaRow().view(0).image_bgr))
    before, name = sorted(data_dir.rglob("*")), "../" + SOURCE

    def send(content):
        return client.post("/api/scan", data=content, query_string={"name": name})

    result = send(photo.read_bytes()).json
    assert result.pop("picture").startswith("data:image/jpeg")
    assert result == scout(photo, name).record()
    assert result["leaves"]
    assert sorted(data_dir.rglob("*")) == before
    for broken in (b"", b"<svg onload=hacked=1>", photo.read_bytes()[:9000]):
        reply = send(broken)
        assert (reply.status_code, reply.json["error"][: len(name)]) == (400, name)
    strict = starter.manifest.thresholds.model_copy(update={"min_leaf_px": 5000})
    activate(data_dir, starter.with_manifest(name="new", thresholds=strict))
    assert {leaf["reason"] for leaf in send(photo.read_bytes()).json["leaves"]} == {"unreadable"}


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", "status", None),
        ("GET", "live?camera=a", None),
        ("GET", "leaves/a-1-0", None),
        ("GET", "leaves?since=0002-01-01", None),
        ("GET", "leaves?limit=x&lable=y", None),
        ("GET", "report.html?since=2100-01-01", None),
        ("GET", "nothing", None),
        ("DELETE", "status", None),
        ("POST", "time", "{"),
        ("POST", "time", "[]"),
        ("POST", "time", '{"time_s": 5}'),
        ("POST", "time", "x" * 20_000),
        ("POST", "walk?section=%E2%80%8B", ""),
        ("POST", "models/rollback", "{}"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refusal_is_in_words_for_a_phone(client, data_dir, method, path, body):
    words = client.open(f"/api/{path}", method=method, data=body).json["error"]
    assert not re.search(r"`|--|teascout [a-z]+|daemon|Input|Value|URL|valid|_s:", words)
    assert str(data_dir) not in words
    assert len(words.split()) >= 4
