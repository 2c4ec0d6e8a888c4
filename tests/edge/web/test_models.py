"""Learning, installing and rolling back from the page, by the real commands."""

import re

import pytest

from teascout.bundle.files import Bundle
from teascout.bundle.store import activate, active_id
from teascout.survey.corrections import correct
from teascout.survey.reading import leaf_records
from tests.edge.web.units import LABEL, eventually


@pytest.fixture(scope="module")
def bundle(starter):
    return starter.with_manifest(name="<b id=hacked>estate")


def ended(client):
    def job():
        return client.get("/api/models/job").json["job"]

    eventually(lambda: job()["state"] != "working")
    return job()


def test_a_bundle_that_the_command_refuses_changes_nothing(client, data_dir, bundle):
    reply = client.post(
        "/api/models/install", data=bundle.with_files({"forest.npz": b"x"}).zipped()
    )
    assert client.post("/api/models/learn").status_code == 409
    assert reply.status_code == 202
    job = ended(client)
    assert job["state"] == "failed"
    assert not re.search(r"`|Error|/tmp", job["summary"])
    assert active_id(data_dir) is None


def test_a_repeated_rollback_withdraws_no_second_model(client, data_dir, starter, bundle, tmp_path):
    activate(data_dir, bundle)
    withdrawn = {"active": starter.with_manifest(name=LABEL).id}
    assert client.post("/api/models/rollback", json=withdrawn).status_code == 409
    (tmp_path / "saved.zip").write_bytes(client.get("/api/models/active.zip").data)
    assert Bundle.open(tmp_path / "saved.zip").id == active_id(data_dir) == bundle.id


def test_two_phones_follow_an_install_and_a_rollback(
    new_phone, port, client, data_dir, bundle, tmp_path
):
    (tmp_path / "notes.zip").write_text("no bundle")
    bundle.save(tmp_path / "estate.zip")
    first, second = new_phone(port), new_phone(port)
    for phone in (second, first):
        phone.visit("/model")
        phone.sees("#models .good", "starter")
    assert not first.all("#roll-back")
    first.choose("#bundle", tmp_path / "notes.zip")
    first.sees("#job .bad", "Not installed: the file is not a sound zip")
    first.look("model-refused")
    refused = ended(client)["id"]
    first.choose("#bundle", tmp_path / "estate.zip")
    eventually(lambda: client.get("/api/models/job").json["job"]["id"] != refused)
    first.wifi.drop()
    first.sees("#job", "does not answer")
    first.wifi.restore()
    first.reload()
    for phone in (first, second):
        phone.sees("#models .good", bundle.id)
    assert active_id(data_dir) == bundle.id
    second.look("model")
    second.press("Roll back")
    second.look("model-asking")
    second.press("Yes")
    first.sees("#models", f"Rolled back: {bundle.id}")
    assert active_id(data_dir) is None


def test_learning_says_what_came_of_it_also_after_a_reload(phone, client, data_dir, starter):
    activate(data_dir, starter)  # as when it was saved on another device
    phone.visit("/model")
    phone.press("Roll back")
    phone.sees("#question", f"go back to {starter.id}")
    phone.press("Cancel")
    phone.press("Learn from the reviewed leaves")
    phone.sees("#job .bad", "Nothing was learnt")
    phone.look("learn-refused")
    for leaf in list(leaf_records(data_dir, labels=["uncertain"]))[:3]:
        correct(data_dir, leaf["id"], "looper")
    phone.find("#learn:enabled")
    phone.wifi.lose_replies()
    phone.run("document.getElementById('learn').click()")
    phone.sees("#fault", "does not answer")
    phone.wifi.restore()
    phone.reload()
    job = ended(client)
    phone.sees("#job", job["summary"])
    phone.sees("#models .good", job["model"])
    phone.look("learnt")
