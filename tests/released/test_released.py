"""What a release stored opens, whole, today.

Each zip was written by the release that it is named after, and is never made again. It holds
`device/`, a data directory with an installed bundle that has every kind of file and head;
`stick/`, its archive; `photo.jpg`; and what `scan` and `log` printed then. The bundle's few weights
were set to name green and red squares. From 0.2.0, the log also has corrections and an undo.
From 0.4.0, it also has the leaves of `clip.mkv`.
"""

import json
import shutil
from datetime import datetime
from pathlib import Path

import pytest

from teascout import Scout
from teascout.bundle.files import Bundle
from teascout.bundle.store import active_id, resolve_model, stored_path
from teascout.edge.files import FileLogger
from teascout.edge.install import install
from teascout.log.archive import pack
from teascout.log.merge import merge
from teascout.log.schema import SECTION
from teascout.log.writer import LogWriter
from teascout.survey.reading import leaf_records
from tests.log.logs import column


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path


def printed(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def test_the_installed_bundle_keeps_its_id_and_installs_elsewhere(stored):
    then = printed(stored / "log.jsonl")[0]["model"]
    assert resolve_model(None, stored / "device").id == active_id(stored / "device") == then
    bundle, choice = install(stored_path(stored / "device", then), stored / "another")
    assert (bundle.id, choice.notes) == (then, ())


@pytest.mark.parametrize("precision", ["int8", "fp32"])
@pytest.mark.parametrize("backend", ["openvino", "onnxruntime"])
def test_the_bundle_finds_the_same_leaves(stored, backend, precision):
    pytest.importorskip(f"teascout.inference.backends.{backend}")
    scout = Scout(resolve_model(None, stored / "device"), backend, precision)
    (then,) = printed(stored / "scan.jsonl")
    now = scout(stored / "photo.jpg").record()
    assert {leaf["label"] for leaf in then["leaves"]} == {"healthy", "rust"}
    assert by_square(now) == by_square(then)


def by_square(record):
    return sorted(([round(side / 48) for side in f["box"]], f["label"]) for f in record["leaves"])


def test_training_reads_the_bundles_recipe(stored):
    from teascout.training.stages import recipe_of

    (path,) = stored.glob("device/models/*.zip")
    assert recipe_of(Bundle.open(path)).preset == "field"


@pytest.mark.parametrize("source", [None, "device", "stick"])
def test_the_log_and_its_archive_give_the_same_records(stored, source):
    data_dir = stored / ("office" if source else "device")
    if source:
        list(merge([stored / source], data_dir))
    pairs = list(zip(printed(stored / "log.jsonl"), leaf_records(data_dir), strict=True))
    assert pairs
    for then, now in pairs:
        assert datetime.fromisoformat(now["time"]) == datetime.fromisoformat(then.pop("time"))
        assert then.items() <= now.items()
        assert (data_dir / now["crop"]).stat().st_size


def test_a_log_that_was_emptied_says_so(stored):
    (stored / "device/log.sqlite").write_bytes(b"")
    with LogWriter(stored / "device") as log:
        assert "has lost all its records" in log.last_loss[1]


@pytest.mark.parametrize("prefix", ["", "renamed "])
def test_a_rescan_doubles_nothing_and_its_section_reaches_the_office(stored, prefix):
    device, office = stored / "device", stored / "office"
    scout = Scout(resolve_model(None, device), "onnxruntime", "fp32")
    found = [*stored.glob("photo.jpg"), *stored.glob("clip.mkv")]
    files = [file.rename(stored / f"{prefix}{file.name}") for file in found]
    before = list(leaf_records(device))
    list(merge([stored / "stick"], office))
    with LogWriter(device) as log:
        logger = FileLogger(log, section=lambda _: "North")
        assert not any(logger.take(scout, files)) and logger.known == len(files)
    list(pack(device, stored / "stick"))
    with LogWriter(stored / "laptop") as log:
        assert any(list(FileLogger(log).take(scout, files)))
    list(merge([stored / "stick", stored / "laptop"], office))
    for data_dir in (device, office):
        assert [leaf["id"] for leaf in leaf_records(data_dir)] == [leaf["id"] for leaf in before]
        assert set(column(data_dir, f"SELECT {SECTION} FROM frames f")) == {"North"}


def test_the_hashes_that_a_rescan_adds_reach_the_office_on_the_old_stick(stored):
    device, stick, office = stored / "device", stored / "stick", stored / "office"
    scout = Scout(resolve_model(None, device), "onnxruntime", "fp32")
    assert [copied.frames for _, copied in pack(device, stick)] == [0]
    photo = (stored / "photo.jpg").rename(stored / "renamed.jpg")
    for data_dir in (device, stored / "laptop"):
        with LogWriter(data_dir) as log:
            list(FileLogger(log).take(scout, [photo]))
    list(pack(device, stick))
    list(merge([stick, stored / "laptop"], office))
    assert len(list(leaf_records(office))) == len(printed(stored / "log.jsonl"))
