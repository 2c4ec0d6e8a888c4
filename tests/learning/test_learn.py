"""`learn` on real photos, from a scan to the answers of the model that it installs."""

import json
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

from teascout.bundle import store
from teascout.bundle.files import CARD, Bundle
from teascout.bundle.graphs import derive_graphs
from teascout.core.errors import TeascoutError
from teascout.edge.install import install, withdraw
from teascout.edge.learn import learn_and_install
from teascout.learning import learn as learning
from teascout.learning.examples import Examples
from teascout.learning.outcome import outcome_of
from teascout.survey.corrections import correct, undo
from teascout.survey.reading import leaf_records
from teascout.survey.wanted import examples_wanted
from tests.log.logs import ids, shot, write

RED = "red leaf spot"


def prominence(leaf):
    x1, y1, x2, y2 = leaf["box"]
    return leaf["score"] * (x2 - x1) * (y2 - y1)


@pytest.fixture(scope="module")
def photos(data):
    on_paper = {folder.name: sorted(folder.iterdir()) for folder in data.glob("*-larger/*/")}
    return on_paper | {"images": sorted(data.glob("tea-field/val/images/*"))[::8]}


@pytest.fixture(scope="module")
def scanned(cli, photos, tmp_path_factory):
    """A log with no whole frames, and each photo's main leaf by its folder."""
    log, leaves = tmp_path_factory.mktemp("log"), {}
    chosen = [*photos[RED][::6], *photos["healthy"][::9], *photos["algal leaf"], *photos["images"]]
    cli("scan", *chosen, "--data-dir", log)
    shutil.rmtree(log / "crops" / "frames")
    for source, leaf in {r["source"]: r for r in sorted(leaf_records(log), key=prominence)}.items():
        leaves.setdefault(Path(source).parent.name, []).append(leaf["id"])
    return log, leaves


@pytest.fixture(scope="module")
def first_round(cli, scanned, tmp_path_factory):
    log = shutil.copytree(scanned[0], tmp_path_factory.mktemp("first") / "log")
    for leaf in scanned[1][RED]:
        correct(log, leaf, RED)
    return log, json.loads(cli("learn", "--data-dir", log, "--format", "json").stdout)


@pytest.fixture
def unit(first_round, tmp_path):
    return shutil.copytree(first_round[0], tmp_path / "unit")


@pytest.fixture(autouse=True)
def _on_one_set_of_engines(monkeypatch, scout):
    monkeypatch.setattr(learning, "Scout", lambda bundle, lanes: scout.with_bundle(bundle))


def share_named(scout, bundle, photos, label):
    results = scout.with_bundle(bundle).scan(photos)
    leaves = [max(r.record()["leaves"], key=prominence, default={}) for r in results]
    return sum(leaf.get("label") == label for leaf in leaves) / len(leaves)


def test_twelve_photos_teach_a_disease_on_the_same_engines(first_round, photos, scout, starter):
    log, said = first_round
    bundle = store.resolve_model(None, log)
    assert (said["outcome"], said["model"], said["previous"]) == (
        "installed",
        bundle.id,
        starter.id,
    )
    assert said["better"][0].startswith(RED) and said["classes"][0]["tested"] == 12
    assert share_named(scout, bundle, photos[RED][3::6], RED) >= 0.7
    assert share_named(scout, bundle, photos["healthy"][1::4], RED) < 0.15
    assert derive_graphs(bundle, "int8", False) == derive_graphs(starter, "int8", False)
    assert [name for name, own in starter.contents.items() if bundle.contents[name] != own] == [
        CARD
    ]
    assert f"{RED}: 12 examples" in bundle.contents[CARD].decode()
    new, old = bundle.manifest, starter.manifest
    assert (new.thresholds, new.precisions) == (old.thresholds, old.precisions)
    assert new.false_alarm_rates == old.false_alarm_rates | {RED: 0.02}
    assert {"label": RED, "examples": 12, "wanted": 0} in examples_wanted(log)


def test_three_rounds_keep_the_first_and_little_room(unit, scanned, photos, scout, first_round):
    def stored_bytes():
        return sum(file.stat().st_size for file in (unit / "models").rglob("*"))

    before = stored_bytes()
    for label in ("healthy", "algal leaf"):
        for leaf in scanned[1][label]:
            correct(unit, leaf, label)
        store.activate(unit, learning.learn(store.resolve_model(None, unit), unit).bundle)
    bundle = store.resolve_model(None, unit)
    assert bundle.manifest.classes[-2:] == (RED, "algal leaf")
    assert share_named(scout, bundle, photos[RED][3::6], RED) >= 0.7
    assert stored_bytes() - before < 4e6
    assert learn_and_install(unit).outcome == "unchanged"
    store.roll_back(unit, "test")
    assert withdraw(unit)[0].id == first_round[1]["model"]


def test_another_unit_neither_forgets_nor_revives(cli, unit, scanned, tmp_path):
    older = shutil.copytree(unit, tmp_path / "older", ignore=shutil.ignore_patterns("models"))
    undo(unit, scanned[1][RED][0])
    correct(unit, scanned[1][RED][1], "Leaf rust")
    learnt = learning.learn(store.resolve_model(None, unit), unit)
    assert (learnt.taught, learnt.untaught) == (1, 2)
    store.activate(unit, learnt.bundle)
    cli("model", "save", tmp_path / "stick" / "estate.zip", "--data-dir", unit)
    carried = install(tmp_path / "stick", older)[0]
    assert learn_and_install(older).outcome == "unchanged"

    other = shutil.copytree(scanned[0], tmp_path / "other")
    correct(other, scanned[1]["healthy"][0], "healthy")
    examples = Examples.of(learning.learn(carried, other).bundle)
    assert sorted(examples.labels[examples.firsts]) == ["healthy", "leaf_spot", *[RED] * 10]


def test_undoing_every_correction_gives_back_the_model_before(unit, scanned, starter):
    for leaf in scanned[1][RED]:
        undo(unit, leaf)
    assert learning.learn(store.resolve_model(None, unit), unit).bundle.id == starter.id


def test_sick_leaves_called_healthy_are_left_out_and_hold_back_no_other_class(unit, scanned):
    for leaf in scanned[1]["images"]:
        correct(unit, leaf, "healthy")
    active = store.active_id(unit)
    said = learn_and_install(unit)
    assert (said.outcome, said.model, store.active_id(unit)) == ("rejected", active, active)
    assert "examples of healthy, which were left out" in said.worse[0]
    for leaf in scanned[1]["algal leaf"]:
        correct(unit, leaf, "algal leaf")
    learnt = learning.learn(store.resolve_model(None, unit), unit)
    assert {*Examples.of(learnt.bundle).labels} == {RED, "algal leaf"}
    assert outcome_of(learnt).outcome == "installed" and [*learnt.refused] == ["healthy"]


def test_what_cannot_be_learnt_is_said(starter, tmp_path):
    with pytest.raises(TeascoutError, match="holds no log"):
        learn_and_install(tmp_path / "misspelt")
    assert not (tmp_path / "misspelt").exists()
    log = write(tmp_path / "log", [shot(0, "healthy")])
    with pytest.raises(TeascoutError, match="no leaf has been reviewed"):
        learn_and_install(log)
    correct(log, ids(log)[0], "blight")
    shutil.rmtree(log / "crops")
    assert learn_and_install(log).notes == ["No picture was kept of 1 reviewed leaf."]
    with (
        FileLock(log / "models" / ".teascout-learning"),
        pytest.raises(TeascoutError, match="wait"),
    ):
        learn_and_install(log)
    forgetful = {n: c for n, c in starter.contents.items() if n != "memory.npz"}
    with pytest.raises(TeascoutError, match="cannot learn here"):
        learning.learn(Bundle.of(starter.manifest, forgetful), log)
