"""Who is refused."""

import sqlite3
from contextlib import closing

import pytest

from teascout.core.errors import TeascoutError
from teascout.edge.config import Config
from teascout.edge.web.access import TOKEN_FILE, page_addresses, read_token
from teascout.edge.web.app import create_app


def every_route(client):
    for rule in client.application.url_map.iter_rules():
        values = {"leaf_id": "a-1-0", "kind": "csv", "filename": "page.css"}
        path = rule.build({name: values[name] for name in rule.arguments})[1]
        yield from ((method, path) for method in rule.methods)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.test:8080"},  # DNS rebinding
        {"Host": "localhost.elsewhere.test"},
        {"Host": "127.0.0.1.elsewhere.test"},
        {"Host": "[:"},
        {"Origin": "http://elsewhere.test"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_other_sites_are_refused_on_every_route(client, headers):
    for method, path in every_route(client):
        reply = client.open(path, method=method, headers=headers)
        assert reply.status_code == 403, (method, path)
        assert "Access-Control-Allow-Origin" not in reply.headers


def test_a_link_opens_a_page_but_no_download(client):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert client.get("/review", headers=link).status_code == 200
    assert client.get("/api/archive.zip", headers=link).status_code == 403
    for host in ("localhost:8080", "127.0.0.1", "[::1]:8080"):
        assert client.get("/", headers={"Host": host}).status_code == 200


def test_with_a_token_nothing_but_the_style_is_served_without_it(data_dir):
    token = read_token(data_dir)
    client = create_app(Config(data_dir=data_dir), token).test_client()
    for wrong in ("", token[:-1], token + "x", "চা"):
        headers = {"Authorization": f"Bearer {wrong.encode().decode('latin-1')}"}
        for method, path in every_route(client):
            reply = client.open(path, method=method, headers=headers, query_string={"token": wrong})
            assert reply.status_code == (200 if path.startswith("/static") else 401)
    assert client.get("/api/choices", headers={"Authorization": f"Bearer {token}"}).json["labels"]
    assert client.get(f"/?token={token}").location == "/"
    assert client.get("/api/choices").status_code == 200
    assert client.post("/api/time", headers={"Origin": "http://localhost:1"}).status_code == 403


def test_the_token_is_private_lasts_and_is_never_empty(data_dir, tmp_path):
    assert read_token(data_dir) == read_token(data_dir) != read_token(tmp_path)
    assert (data_dir / TOKEN_FILE).stat().st_mode & 0o077 == 0
    (data_dir / TOKEN_FILE).write_text("\n")
    with pytest.raises(TeascoutError, match="delete it"):
        read_token(data_dir)


def test_a_code_names_an_address_that_a_phone_can_use():
    assert page_addresses("::1", 80) == ["http://[::1]:80/"]
    assert page_addresses("0.0.0.0", 80)
    assert not any("0.0.0.0:" in address[:15] for address in page_addresses("0.0.0.0", 80))


def test_nothing_outside_the_data_directory_is_served_nor_its_token(client, data_dir):
    secret = data_dir.parent / "secret.jpg"
    secret.write_bytes(b"\xff\xd8 secret \xff\xd9")
    read_token(data_dir)
    for path in ("/static/../app.py", "/static/%2e%2e/app.py", "/web-token", "/log.sqlite"):
        assert client.get(path).status_code == 404
    leaf = client.get("/api/leaves").json["leaves"][0]
    crop = f"/api/leaves/{leaf['id']}/crop.jpg"
    (data_dir / leaf["crop"]).unlink()
    (data_dir / leaf["crop"]).symlink_to(secret)
    assert client.get(crop).status_code == 404
    assert b"secret" not in client.get("/api/archive.zip").data
    for forged in ("../secret.jpg", str(secret), "crops/../../secret.jpg", TOKEN_FILE):
        with closing(sqlite3.connect(data_dir / "log.sqlite")) as db, db:
            db.execute("UPDATE leaves SET crop = ?", [forged])
        assert client.get(crop).status_code == 404
