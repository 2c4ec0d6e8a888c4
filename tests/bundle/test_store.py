"""The model store touches only its own files, and one rule says which model is used."""

import json
import shutil
from pathlib import Path

import pytest

from teascout import Scout
from teascout.bundle import store as models
from teascout.bundle.files import SHARED, TAUGHT, Bundle
from teascout.core import data_dir as data_dirs
from teascout.core.errors import BundleError
from teascout.edge.install import install
from teascout.media.images import encode_jpeg
from tests.tiny_models import picture, tiny_bundle


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return tiny_bundle(tmp_path_factory.mktemp("tiny"), "tiny")


@pytest.fixture
def usual(tmp_path, monkeypatch):
    """The default data directory, for this process and its children."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    if not data_dirs.default_data_dir().is_relative_to(tmp_path):
        pytest.skip("the default data directory is a real one")
    return data_dirs.default_data_dir()


def test_the_users_files_in_the_models_folder_are_kept(tiny, tmp_path):
    folder = tmp_path / "models"
    tiny.save(folder / "x.zip")
    tiny.with_manifest(name="other").save(folder / "other.zip")
    for name in ("holiday.zip", "0123456789abcdef.zip", ".download.part", "lock"):
        (folder / name).write_text("mine")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    (folder / "state.json").write_text('{"mine": 1}')
    install(folder / "x.zip", tmp_path)
    assert models.read_state(tmp_path).installed == [tiny.id]
    for number in range(models.KEPT + 1):
        models.activate(tmp_path, tiny.with_manifest(name=f"v{number}"))
    models.roll_back(tmp_path, "test")
    assert {path: path.read_bytes() for path in before} == before
    assert [path.read_text() for path in folder.glob("state-*.json")] == ['{"mine": 1}']


def test_a_rollback_deletes_nothing_and_outlasts_a_damaged_state(tiny, tmp_path):
    bundles = [tiny.with_manifest(name=f"v{number}") for number in range(3)]
    for bundle in bundles:
        models.activate(tmp_path, bundle)
    for _ in bundles[1:]:
        models.roll_back(tmp_path, "test")
    assert {Bundle.open(path).id for path in tmp_path.rglob("*.zip")} == {b.id for b in bundles}
    install(tmp_path / models.listing(tmp_path)[-1][2].partition("kept as ")[2], tmp_path)
    (tmp_path / "models" / "state.json").write_bytes(b"\0")
    assert models.read_state(tmp_path).installed == [bundles[0].id, bundles[2].id]


def test_learnt_models_share_their_files_and_leave_none_behind(tiny, tmp_path):
    rounds = [tiny.with_files({TAUGHT: bytes([number])}) for number in range(models.KEPT + 2)]
    shared = tmp_path / "models" / SHARED
    shared.mkdir(parents=True)
    (shared / "mine").write_text("mine")
    for bundle in rounds:
        models.activate(tmp_path, bundle)
    kept = {b.manifest.files[name] for b in rounds[2:] for name in b.contents}
    assert {file.name for file in shared.iterdir()} == kept | {"mine"}
    models.roll_back(tmp_path, "test")
    models.activate(tmp_path, rounds[0])
    assert Bundle.open(next(tmp_path.rglob("*.withdrawn.zip"))) == rounds[-1]
    alone = shutil.copy(models.stored_path(tmp_path, rounds[0].id), tmp_path / "copy.zip")
    with pytest.raises(BundleError, match="teascout model save"):
        Bundle.open(alone)


def test_a_stop_at_any_write_of_a_learnt_model_leaves_the_old_one(tiny, tmp_path, monkeypatch):
    learnt, replace = tiny.with_files({TAUGHT: b"lessons"}), Path.replace

    def stopping(*paths):
        if not next(allowed):
            raise KeyboardInterrupt
        replace(*paths)

    for writes in range(len(learnt.contents) + 2):
        models.activate(device := tmp_path / str(writes), tiny)
        allowed = iter(range(writes, -1, -1))
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "replace", stopping)
            models.activate(device, learnt)
        assert models.resolve_model(None, device).id == tiny.id
        models.activate(device, learnt)
        assert models.resolve_model(None, device) == learnt


def test_every_way_in_uses_the_model_just_installed(cli, tiny, usual, drawn_dataset, tmp_path):
    limits = tiny.manifest.thresholds.model_copy(update={"min_leaf_px": 20})
    mine, photo = tiny.with_manifest(thresholds=limits), tmp_path / "photos" / "a.jpg"
    mine.save(tmp_path / "mine")
    photo.parent.mkdir()
    photo.write_bytes(encode_jpeg(picture(1)[0]))
    cli("model", "install", tmp_path / "mine")
    scout = Scout()
    assert scout.bundle.id == mine.id
    assert json.loads(cli("scan", photo, "--format", "jsonl").stdout) == scout(photo).record()
    assert " 20 px" in cli("camera", "--size", "4000x3000", "--focal", 24).stdout
    one_trial = ("--backend", "onnxruntime", "--precision", "fp32", "--count", 1)
    assert mine.id in cli("bench", photo.parent, *one_trial).stdout
    assert mine.id in cli("evaluate", drawn_dataset, "--json").stdout


def test_a_data_directory_without_models_uses_the_starter_and_says_so(
    tiny, starter, usual, tmp_path, capsys
):
    models.activate(usual, tiny)
    assert models.resolve_model("starter").id == starter.id
    assert models.resolve_model(None, tmp_path / "survey").id == starter.id
    assert f"{tiny.id} is installed in {usual}" in capsys.readouterr().err
