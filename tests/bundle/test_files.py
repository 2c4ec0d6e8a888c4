import json
import shutil
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from teascout.bundle import files as bundles
from teascout.bundle.files import FOREST, MANIFEST, Bundle
from teascout.core.errors import BundleError
from tests.tiny_models import tiny_bundle


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return tiny_bundle(tmp_path_factory.mktemp("networks"))


@pytest.fixture
def folder(tiny, tmp_path):
    tiny.save(tmp_path / "tiny")
    return tmp_path / "tiny"


def edit_manifest(folder, **changes):
    fields = json.loads((folder / MANIFEST).read_text())
    (folder / MANIFEST).write_text(json.dumps(fields | changes))


@pytest.mark.parametrize("name", ["folder", "tiny.zip"])
def test_a_saved_bundle_opens_unchanged(tiny, tmp_path, name):
    tiny.save(tmp_path / name)
    opened = Bundle.open(tmp_path / name)
    assert (opened.id, opened.contents) == (tiny.id, tiny.contents)


@pytest.mark.parametrize("prefix", ["", "tiny/", "tiny\\", "Desktop/tiny/"])
def test_zips_open_as_desktops_make_them(tiny, folder, tmp_path, prefix):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in folder.iterdir():
            archive.writestr(prefix + file.name, file.read_bytes())
            archive.writestr(f"__MACOSX/{prefix}._{file.name}", b"resource fork")
    assert Bundle.open(tmp_path / "a.zip").id == tiny.id


def test_a_manifest_saved_by_a_windows_editor_keeps_its_id(tiny, folder):
    fields = json.loads((folder / MANIFEST).read_text())
    fields["files"] = dict(reversed(fields["files"].items()))
    text = json.dumps(fields, indent=4).replace("\n", "\r\n")
    (folder / MANIFEST).write_bytes(text.encode("utf-8-sig"))
    assert Bundle.open(folder).id == tiny.id


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 4, "novelty": 1}, "newer format"),
        ({"healthy": "fine"}, "not among the classes"),
        ({"files": {"../elsewhere": "0"}}, "should match pattern"),
        ({"features": "other.onnx"}, "other.onnx is damaged"),
        ({"precisions": ["int8"]}, "scales.json is damaged"),
        ({"thresholds": {"max_novelty": float("nan")}}, "max_novelty"),
    ],
)
def test_a_bad_manifest_is_refused_by_its_cause(folder, changes, message):
    edit_manifest(folder, **changes)
    with pytest.raises(BundleError, match=message):
        Bundle.open(folder)


def test_a_slip_in_an_edited_manifest_is_named_by_its_line(folder):
    (folder / MANIFEST).write_text('{"format": 1,\n"name": tiny}')
    with pytest.raises(BundleError, match=r"manifest\.json, line 2: not valid JSON"):
        Bundle.open(folder)


def test_a_changed_or_missing_file_is_named(folder):
    (folder / FOREST).write_bytes(b"")
    with pytest.raises(BundleError, match=r"forest\.npz is damaged"):
        Bundle.open(folder)
    (folder / FOREST).unlink()
    with pytest.raises(BundleError, match=r"has no forest\.npz"):
        Bundle.open(folder)


def test_what_is_not_yet_a_bundle_points_to_export(folder, tmp_path):
    (tmp_path / "run").mkdir()
    for path in (tmp_path / "run", folder / "features.onnx"):
        with pytest.raises(BundleError, match="`teascout export`"):
            Bundle.open(path)


def test_a_bundle_over_the_limit_is_refused_unread(folder):
    with (folder / FOREST).open("r+b") as file:
        file.truncate(bundles.MAX_BYTES + 1)
    with pytest.raises(BundleError, match="limit of 1000 MB"):
        Bundle.open(folder)


def test_a_damaged_zip_is_refused_or_opens_whole(tiny, folder, tmp_path):
    path = tmp_path / "a.zip"
    shutil.make_archive(str(tmp_path / "a"), "zip", folder)
    whole = path.read_bytes()

    @settings(max_examples=150, deadline=None, derandomize=True, database=None)
    @given(st.integers(-700, 700) | st.integers(0, len(whole) - 1), st.integers(0, 255))
    def check(at, flip):
        damaged = bytearray(whole if flip else whole[:at])
        if flip:
            damaged[at] ^= flip
        path.write_bytes(damaged)
        try:
            opened = Bundle.open(path)
        except BundleError:
            return
        assert opened.id == tiny.id

    check()


def test_saving_replaces_a_bundle_and_keeps_the_files_beside_it(tiny, folder):
    tiny.with_files({"old.txt": b"old"}).save(folder)
    (folder / "notes.txt").write_text("mine")
    tiny.save(folder)
    assert {file.name for file in folder.iterdir()} == {*tiny.contents, MANIFEST, "notes.txt"}


@pytest.mark.parametrize("name", ["forest.npz", "manifest.json"])
def test_saving_never_touches_an_unrelated_folder_or_file(tiny, tmp_path, name):
    (tmp_path / name).write_text("{}")
    for target in (tmp_path, tmp_path / name):
        with pytest.raises(BundleError, match="something other than a bundle"):
            tiny.save(target)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "{}")]


def test_a_full_disk_leaves_the_old_bundle_whole(tiny, folder, monkeypatch):
    write = bundles.write_atomically

    def until_the_manifest(path, content):
        if MANIFEST in path.name:
            raise OSError(28, "No space left on device")
        write(path, content)

    monkeypatch.setattr(bundles, "write_atomically", until_the_manifest)
    with pytest.raises(OSError, match="No space"):
        tiny.with_files({FOREST: b"new"}).save(folder)
    assert Bundle.open(folder).id == tiny.id
