import shutil
import sqlite3
import struct
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from zipfile import ZipFile

import pytest

from teascout.core.errors import LogError
from teascout.core.geo import Pose
from teascout.log import archive, copying
from teascout.log import merge as merging
from teascout.log.archive import pack
from teascout.log.copying import Copied
from teascout.log.merge import merge
from teascout.log.writer import LogWriter
from teascout.survey.reading import leaf_records
from tests.log.logs import picture, shot, write


def pictures(count):
    return [shot(n, "healthy", "red_spider", size=(320, 240)) for n in range(count)]


def contents(*data_dirs):
    return {
        record["id"]: (record, (data_dir / record["crop"]).read_bytes())
        for data_dir in data_dirs
        for record in leaf_records(data_dir)
    }


def added(sources, office):
    return [outcome for _, outcome in merge(sources, office)]


@pytest.fixture
def field(tmp_path):
    return write(tmp_path / "field", pictures(5))


@pytest.fixture
def office(tmp_path):
    return tmp_path / "office"


@pytest.fixture
def stick(tmp_path):
    (tmp_path / "stick").mkdir()
    return tmp_path / "stick"


def test_merging_twice_adds_once_even_from_a_cloned_disk(field, office, tmp_path):
    clone = write(shutil.copytree(field, tmp_path / "clone"), pictures(2))
    write(field, pictures(1))
    assert added([field, clone], office) == [Copied(6, 12, 12), Copied(2, 4, 4)]
    assert added([field, clone, office], office) == [Copied()] * 3
    assert contents(office) == contents(field, clone)


def test_an_interrupted_merge_is_finished_by_the_next(field, office, monkeypatch):
    def first_page_only(source):
        yield next(copying.frame_pages(source))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(copying, "_PAGE_FRAMES", 2)
        patch.setattr(merging, "frame_pages", first_page_only)
        added([field], office)
    assert len(list(leaf_records(office))) == 4
    assert added([field], office) == [Copied(3, 6, 10)]
    next(office.glob("crops/2*/*/*.jpg")).write_bytes(b"")  # as a power cut leaves it
    assert added([field], office) == [Copied(0, 0, 1)]
    assert contents(office) == contents(field)


def test_merging_beside_writers_at_both_ends(field, office):
    with LogWriter(field, "one") as there, LogWriter(office, "two") as here:
        for _ in range(20):
            there.record(*pictures(1))
            here.record(*pictures(1))
            assert isinstance(added([field], office)[0], Copied)
    added([field], office)
    assert contents(field).items() <= contents(office).items()
    assert len(contents(office)) == 2 * (5 + 20 + 20)


def test_a_card_scanned_on_two_devices_counts_once(tmp_path, office):
    card = [picture(healthy=1, more={"fingerprint": "abc"})]
    sources = [write(tmp_path / name, card, name) for name in ("one", "two")]
    assert added(sources, office) == [Copied(1, 1), Copied()]


def test_a_picture_that_one_device_could_not_assess_hides_no_leaves(tmp_path, office):
    far = picture(flaw="too far: from 40.0 m", more={"fingerprint": "abc"})
    far = replace(far, result=replace(far.result, pose=Pose(26.6, 94.1, 40.0, "take-off")))
    near = picture(healthy=1, more={"fingerprint": "abc"})
    write(tmp_path / "drone", [far], "drone")
    added([tmp_path / "drone", write(tmp_path / "laptop", [near], "laptop")], office)
    assert len(list(leaf_records(office))) == 1


def test_a_time_that_the_device_learns_later_reaches_the_office(field, office):
    def change(*statements):
        with closing(sqlite3.connect(field / "log.sqlite")) as db, db:
            db.executescript(";".join(statements))

    change("DELETE FROM boots", "UPDATE frames SET clock_trusted = 0, uptime_s = 5, time_s = 5")
    added([field], office)
    change("INSERT INTO boots SELECT device, boot, 1772370000, 'GPS', 9 FROM frames LIMIT 1")
    added([field], office)
    assert {(r["time"][:7], r["clock_trusted"]) for r in leaf_records(office)} == {
        ("2026-03", True)
    }


def test_a_stick_gets_only_what_it_lacks(field, office, stick, monkeypatch):
    monkeypatch.setattr(copying, "_PAGE_FRAMES", 2)
    monkeypatch.setattr(archive, "MAX_RECORDS", 6)
    first = dict(pack(field, stick))
    assert [copied.frames for copied in first.values()] == [2, 2, 1]
    write(field, pictures(1))
    next(iter(first)).unlink()  # lost, or merged and deleted: the device cannot know
    assert sum(copied.frames for _, copied in pack(field, stick)) == 3
    assert [copied for _, copied in pack(field, stick)] == [Copied()]
    added([stick], office)
    assert contents(office) == contents(field)
    assert all(path.suffix == ".zip" for path in stick.iterdir())


def test_a_data_directory_zipped_by_hand(field, office, tmp_path):
    shutil.make_archive(tmp_path / "unit", "zip", tmp_path, "field")
    assert added([tmp_path / "unit.zip"], office) == [Copied(5, 10, 10)]


def test_bad_sources_are_skipped_and_the_rest_merged(cli, field, office, stick, tmp_path):
    cli("pack", stick, "--data-dir", field)
    whole = next(stick.iterdir())
    (stick / "teascout-0-cut.zip").write_bytes(whole.read_bytes()[:500])
    done = cli("merge", tmp_path / "absent", stick, "--data-dir", office, status=1)
    assert "absent is no data directory" in done.stderr and "cut.zip is no archive" in done.stderr
    assert contents(office) == contents(field)


def test_an_archive_writes_nothing_but_crops(field, office, stick, tmp_path):
    ((path, _),) = pack(field, stick)
    with ZipFile(path, "a") as tampered:
        for name in ("crops/../../out.jpg", "models/out.jpg"):
            tampered.writestr(name, "x")
    assert added([path], office) == [Copied(5, 10, 10)]
    assert not list(tmp_path.rglob("out.jpg"))


def test_a_log_from_a_newer_release_is_refused(field, office):
    with closing(sqlite3.connect(field / "log.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    (error,) = added([field], office)
    assert isinstance(error, LogError) and "newer teascout" in str(error)


@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files and Linux's memory cap")
def test_an_archive_over_a_limit_is_refused_unopened_under_a_memory_cap(office, stick):
    with ZipFile(stick / "teascout-unpacked.zip", "w") as large:
        large.writestr("log.sqlite", "x")
        large.getinfo("log.sqlite").file_size = archive.MAX_UNPACKED_BYTES + 1
    with (stick / "teascout-listing.zip").open("wb") as long:
        long.seek(10**9)  # a zip's last record, which says that all before it lists files
        long.write(struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 0xFFFF, 0xFFFF, 10**9, 0, 0))
    script = """
import pathlib, resource, sys
from teascout.log.merge import merge
taken = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (taken + 20 * 10**6,) * 2)
for _, outcome in merge([pathlib.Path(sys.argv[1])], pathlib.Path(sys.argv[2])):
    print(outcome)
"""
    command = [sys.executable, "-c", script, stick, office]
    listing, unpacked = subprocess.check_output(command, text=True).splitlines()
    assert "limit of 32 MB of file names" in listing and "limit of 16 GB unpacked" in unpacked
    assert not office.exists()


def test_a_stick_that_lost_its_first_and_last_archives_is_mended_once(field, stick, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, "MAX_RECORDS", 6)
        first, _, last = dict(pack(field, stick))
    first.unlink()
    last.write_bytes(b"cut")
    assert [copied.frames for _ in range(2) for _, copied in pack(field, stick)] == [3, 0]
