import os
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import count

import numpy as np
import onnx
import pytest

from teascout import Scout
from teascout.bundle import store as models
from teascout.bundle.files import CASES, FOREST, Bundle
from teascout.bundle.forest import FlatForest
from teascout.bundle.store import active_id, read_state, resolve_model, roll_back
from teascout.core import files
from teascout.core.errors import TeascoutError
from teascout.edge.install import install, withdraw
from tests.tiny_models import picture, tiny_bundle


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return tiny_bundle(tmp_path_factory.mktemp("old"), "old")


@pytest.fixture(scope="module")
def new(old):
    return old.with_manifest(name="new / 新")


@pytest.fixture
def device(old, tmp_path):
    models.activate(tmp_path / "device", old)
    return tmp_path / "device"


def test_install_list_and_roll_back(cli, old, new, device, tmp_path):
    new.save(tmp_path / "new")
    assert new.id in cli("model", "install", tmp_path / "new", "--data-dir", device).stdout
    assert [row[:2] for row in models.listing(device)[:2]] == [
        ("active", new.id),
        ("earlier", old.id),
    ]
    assert old.id in cli("model", "rollback", "--data-dir", device).stdout
    first, _, last = cli("model", "list", "--data-dir", device).stdout.splitlines()
    assert first.split()[:2] == ["active", old.id]
    assert last.startswith("rolled back") and new.id in last


def test_rolling_back_ends_at_the_starter(device, starter):
    assert roll_back(device, "test") is None
    assert resolve_model(None, device).id == starter.id
    with pytest.raises(TeascoutError, match="no model is installed"):
        roll_back(device, "test")


def test_the_failure_of_a_replaced_model_does_not_withdraw_its_successor(old, new, device):
    models.activate(device, new)
    assert roll_back(device, "it failed", failed=old.id) == new.id


def test_rollback_keeps_the_active_model_if_the_earlier_one_is_damaged(old, new, device):
    models.activate(device, new)
    models.stored_path(device, old.id).write_bytes(b"")
    with pytest.raises(TeascoutError, match="sound zip"):
        withdraw(device)
    assert active_id(device) == new.id


@pytest.mark.parametrize("place", ["new", "models/new", "new.zip", "models/NEW.ZIP"])
def test_a_stick_is_searched(old, new, device, tmp_path, place):
    stick = tmp_path / "stick"
    new.save(stick / place)
    old.save(stick / ".Trashes" / "old")
    (stick / "holiday.zip").write_bytes(b"not a model")
    install(stick, device)
    assert active_id(device) == new.id
    old.save(stick / "another")
    with pytest.raises(TeascoutError, match="several bundles"):
        install(stick, device)


def with_graph(bundle, change):
    model = onnx.load_from_string(bundle.contents["detector1.onnx"])
    change(model.graph)
    return bundle.with_files({"detector1.onnx": model.SerializeToString()})


def looping_forest(bundle):
    forest = FlatForest.from_bytes(bundle.contents[FOREST])
    looping = replace(forest, children=np.array([[1, 1], [0, 0], [2, 2]]))
    return bundle.with_files({FOREST: looping.to_bytes()})


FAULTS = {
    "forest.npz is damaged": lambda b: Bundle(b.manifest, {**b.contents, FOREST: b"x"}),
    "failed the self-test": lambda b: b.with_files(
        {"detector1.onnx": b.contents["detector2.onnx"]}
    ),
    "does not run": lambda b: b.with_files({"features.onnx": b"not a graph"}),
    "not a forest": looping_forest,
    "no self-test cases": lambda b: Bundle.of(
        b.manifest, {name: content for name, content in b.contents.items() if name != CASES}
    ),
    "not standard ONNX": lambda b: with_graph(b, lambda g: setattr(g.node[0], "domain", "plugin")),
    "another file": lambda b: with_graph(
        b, lambda g: g.initializer[0].external_data.add(key="location", value="weights.bin")
    ),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_bundle_is_refused_by_its_cause_and_changes_nothing(
    old, new, device, tmp_path, cause
):
    FAULTS[cause](new).save(tmp_path / "bad.zip")
    before = sorted(device.rglob("*"))
    with pytest.raises(TeascoutError, match=cause):
        install(tmp_path / "bad.zip", device)
    assert (resolve_model(None, device).id, sorted(device.rglob("*"))) == (old.id, before)


def test_a_model_that_rots_on_disk_gives_way_to_the_one_before(old, new, device, capsys):
    models.activate(device, new)
    models.stored_path(device, new.id).write_bytes(b"")
    assert resolve_model(None, device).id == old.id
    assert f"before {new.id}" in capsys.readouterr().err
    assert [row[0] for row in models.listing(device)] == ["damaged", "active", "earlier"]


def test_a_damaged_state_is_rebuilt_from_the_bundles(old, new, device):
    os.utime(models.stored_path(device, old.id), (1, 1))
    models.activate(device, new)
    (device / "models" / "state.json").write_bytes(b"\0" * 40)
    assert read_state(device).installed == [old.id, new.id]


def test_only_the_newest_models_are_kept(old, device):
    bundles = [old.with_manifest(name=f"v{number}") for number in range(models.KEPT + 1)]
    for bundle in [*bundles, bundles[-1]]:
        models.activate(device, bundle)
    assert read_state(device).installed == [bundle.id for bundle in bundles[1:]]
    assert len(list(device.rglob("*.zip"))) == models.KEPT


# Forks an install for each line of input, which dies just before its Nth change to a file.
KILLED_INSTALLS = """
import os, signal, sys
from pathlib import Path
import filelock
from teascout.inference.backends import BACKENDS, backend_class, installed
from teascout.edge.install import install

for name in filter(installed, BACKENDS):
    backend_class(name)  # import once, not in every fork

def count_down(event, arguments):
    global left
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("os.rename", "os.remove", "os.rmdir"):
        if left == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        left -= 1

for line in sys.stdin:
    left = int(line)
    if os.fork() == 0:
        sys.addaudithook(count_down)
        install(Path(sys.argv[1]), Path(sys.argv[2]))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_kill_at_each_step_of_an_install_leaves_a_working_model(old, new, tmp_path, monkeypatch):
    source, device, cache = tmp_path / "new.zip", tmp_path / "device", tmp_path / "cache"
    monkeypatch.setenv("TEASCOUT_CACHE", str(cache))
    new.save(source)
    image, cells = picture(1)
    command = [sys.executable, "-c", KILLED_INSTALLS, source, device]
    left_active = []
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True) as installs:
        for step in count():
            for folder in (device, cache):
                shutil.rmtree(folder, ignore_errors=True)
            models.activate(device, old)
            print(step, file=installs.stdin, flush=True)
            if (status := int(installs.stdout.readline())) == 0:
                break
            assert status == -9
            scout = Scout(models.stored_path(device, models.active_id(device)))
            assert len(scout(image).leaves) == (cells < 2).sum()
            left_active.append(scout.bundle.id)
            files._sweep.cache_clear()  # as in the next process
            install(source, device)
            assert read_state(device).installed == [old.id, new.id]
            assert not list(device.rglob("part"))
    assert left_active[0] == old.id and left_active[-1] == new.id and len(left_active) > 8
