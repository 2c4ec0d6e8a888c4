"""A log that is removed, replaced or damaged goes on, and says what it lost."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from teascout.core.errors import LogError
from teascout.core.files import replacing, scratch_folder
from teascout.log import archive, crops, salvage
from teascout.log.archive import pack
from teascout.log.copying import Copied
from teascout.log.database import connect
from teascout.log.merge import merge
from teascout.log.writer import LogWriter
from teascout.survey.corrections import correct
from teascout.survey.reading import leaf_records
from tests.log.logs import (
    column,
    corrected,
    fill,
    ids,
    picture,
    shot,
    system,
    write,
    zero_a_page_of_leaves,
)


def pictures(first, last):
    return [picture(source=f"{n}", healthy=3) for n in range(first, last)]


def sources(data_dir):
    return sorted(map(int, column(data_dir, "SELECT source FROM frames")))


def losses(data_dir):
    return " ".join(column(data_dir, "SELECT message FROM events WHERE kind = 'loss'"))


def added(source, target):
    return [outcome for _, outcome in merge([source], target)]


def shell(command, folder):
    """In another process, as a person would: closing the log in this one would drop its locks."""
    subprocess.run(command, shell=True, check=True, cwd=folder)


@pytest.fixture
def unit(tmp_path):
    return tmp_path / "unit"


@pytest.mark.parametrize("logged", [5, 200], ids=["in the journal", "in the main file"])
@pytest.mark.parametrize(
    "command",
    [
        "rm unit/log.sqlite",
        "rm unit/log.sqlite*",
        "rm unit/log.sqlite-wal",
        "rm -r unit",
        "mv unit elsewhere",
        "cp backup/log.sqlite unit/",
        "mv backup/log.sqlite unit/",
        "cp backup/* unit/",
        ": > unit/log.sqlite",
    ],
)
def test_records_go_on_after_a_log_is_removed_or_replaced(tmp_path, unit, command, logged):
    shutil.copytree(write(unit, pictures(0, 2)), tmp_path / "backup")
    with LogWriter(unit, name="pole 3") as log:
        log._store._db.execute("PRAGMA wal_autocheckpoint = 40")  # pages, in place of 1,000
        log.record(*pictures(2, logged), state={"outbox": "7"})
        log.commit()
        log._store._db.execute("PRAGMA wal_autocheckpoint = 0")
        log.record(*pictures(logged, logged + 1))
        log.commit()
        with log._writing:  # no commit while the command runs, so that the outcome is one
            shell(command, tmp_path)
        log.record(*pictures(5000, 5002))
        log.commit()
        assert log.last_loss and not log.problem
        assert (log.recall("outbox"), log.recall("name")) == ("7", "pole 3")
        with pytest.raises(LogError, match="another teascout"):
            LogWriter(unit)
    kept = sources(unit)
    assert kept[-2:] == [5000, 5001] and column(unit, "PRAGMA integrity_check") == ["ok"]
    if lost := logged + 3 - len(kept):
        assert f"has lost {lost:,} frames" in losses(unit)
    if "backup" in command:
        assert kept[:2] == [0, 1]
    if "brings its records back" in losses(unit):
        added(unit / "damaged/1", unit)
        assert sources(unit) == [*range(logged + 1), 5000, 5001]


def test_a_merge_into_a_running_log_is_no_loss(tmp_path, unit):
    other = write(tmp_path / "other", pictures(0, 3))
    with LogWriter(unit) as log:
        log.record(*pictures(3, 4))
        log.commit()
        added(other, unit)
        with closing(connect(unit)) as db:
            db.execute("PRAGMA wal_checkpoint")
        added(write(other, pictures(5, 6)), unit)
        log.record(*pictures(4, 5))
    assert (sources(unit), log.last_loss) == ([*range(6)], None)


@pytest.fixture
def killed(unit):
    script = f"""
import os, pathlib
from tests.log.logs import LogWriter, picture
log = LogWriter(pathlib.Path({str(unit)!r}))
for n in range(20):
    log.record(picture(source=str(n), healthy=3))
    log.commit()
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    return unit


@pytest.mark.parametrize("damage", ["journal", "emptied", "removed"])
def test_records_that_vanish_after_a_kill_are_counted(killed, tmp_path, damage):
    journal = bytearray((killed / "log.sqlite-wal").read_bytes())
    if damage == "journal":
        journal[len(journal) * 3 // 4 : len(journal) * 3 // 4 + 512] = b"\xff" * 512
        (killed / "log.sqlite-wal").write_bytes(journal)
    elif damage == "emptied":
        os.truncate(killed / "log.sqlite", 0)
        with pytest.raises(LogError, match="is empty"):
            ids(killed)
    else:
        (killed / "log.sqlite").unlink()
    list(pack(killed, tmp_path))
    write(killed, [])
    assert (killed / "damaged/1/log.sqlite-wal").read_bytes() == journal
    added(next(tmp_path.glob("*.zip")), office := tmp_path / "office")
    assert losses(office) == losses(killed) and losses(office).count("has lost") == 1
    assert f"has lost {20 - len(sources(office))} frames" in losses(office)


def test_a_whole_directory_that_was_restored_says_so_and_a_new_one_does_not(tmp_path, unit):
    shutil.copytree(write(unit, pictures(0, 2)), tmp_path / "backup")
    shutil.rmtree(write(unit, pictures(2, 5)))
    assert "has lost 3 frames" in losses(write(shutil.copytree(tmp_path / "backup", unit), []))
    shutil.rmtree(unit)
    assert losses(write(unit, [])) == losses(write(tmp_path / "backup", [])) == ""


def test_a_kill_alone_is_no_loss(killed):
    assert (sources(write(killed, [])), losses(killed)) == ([*range(20)], "")


def test_an_intact_backup_refills_lost_leaves_here_and_in_the_office(tmp_path, unit):
    write(unit, pictures(0, 60))
    correct(unit, ids(unit)[90], "red_spider")
    before, backup = list(leaf_records(unit)), shutil.copytree(unit, tmp_path / "backup")
    zero_a_page_of_leaves(unit)
    list(pack(unit, tmp_path))
    short = len(before) - len(ids(unit))
    assert short > 0 and added(backup, unit) == [Copied(0, short)]
    list(pack(unit, tmp_path))
    for path in sorted(tmp_path.glob("*.zip"), key=os.path.getmtime):
        added(path, tmp_path / "office")
    for data_dir in (unit, tmp_path / "office"):
        assert list(leaf_records(data_dir)) == before
        assert not any(column(data_dir, "SELECT reason FROM frames"))


def test_damage_that_a_reader_meets_in_a_large_log_is_salvaged(unit, monkeypatch):
    monkeypatch.setattr(salvage, "_ALWAYS_CHECKED_BYTES", 0)
    zero_a_page_of_leaves(write(unit, pictures(0, 60)))
    with pytest.raises(LogError, match="next run, scan, pack or merge"):
        ids(unit)
    assert len(ids(write(unit, []))) > 120


@pytest.mark.parametrize("work", ["pack", "merge"])
def test_so_is_damage_that_pack_or_merge_meets(tmp_path, unit, monkeypatch, work):
    monkeypatch.setattr(salvage, "_ALWAYS_CHECKED_BYTES", 0)
    other = write(tmp_path / "other", pictures(60, 61))
    zero_a_page_of_leaves(write(unit, pictures(0, 60)), choose=max)
    if work == "merge":
        assert "next run, scan, pack or merge" in str(*added(other, unit))
        assert added(other, unit) == [Copied(1, 3)]
    else:
        monkeypatch.setattr(archive, "_pictures", lambda *_: {})  # which would meet it first
        with pytest.raises(LogError, match="next run, scan, pack or merge"):
            list(pack(unit, tmp_path))
        assert next(pack(unit, tmp_path))[1].frames == 60


def garble(data_dir, filling):
    """Text, which SQLite's own checks pass over."""
    log = data_dir / "log.sqlite"
    log.write_bytes(log.read_bytes().replace(b"marked", filling * 6))


def test_garbled_events_cost_only_themselves_and_do_not_stop_packing(tmp_path, unit):
    with LogWriter(unit) as log:
        for message in ("first", "marked", "between", "marked", "last"):
            log.event("heat", message)
    garble(unit, b"\xff")
    with pytest.raises(LogError, match="next run, scan, pack or merge"):
        list(pack(unit, tmp_path))
    list(pack(unit, tmp_path))
    query = "SELECT message FROM events WHERE kind = 'heat' ORDER BY sequence"
    assert column(unit, query) == ["first", "between", "last"]


@pytest.mark.parametrize("filling", [b"\0", b"\xff"])
def test_garbled_state_keeps_no_daemon_from_starting(unit, filling):
    with LogWriter(unit) as log:
        log.record(state={"outbox": '["marked"]'})
    garble(unit, filling)
    with LogWriter(unit) as log:
        assert log.recall("outbox") is None and "damaged" in log.last_loss[1]


def test_an_archive_whose_list_is_damaged_stops_neither_merge_nor_pack(tmp_path, unit):
    ((path, _),) = pack(write(unit, pictures(0, 2)), tmp_path)
    content = path.read_bytes()
    path.write_bytes(content[:-4] + b"\x7f" + content[-3:])  # where the list is said to start
    assert "pack again" in str(*added(path, tmp_path / "office"))
    assert next(pack(unit, tmp_path))[1].frames == 2


def test_a_lost_first_page_costs_no_section_or_correction(unit):
    write(unit, [picture(healthy=1, more={"content": "c", "section": "A"})])
    correct(unit, *ids(unit), "red_spider")
    with (unit / "log.sqlite").open("r+b") as file:
        file.write(bytes(4096))
    assert [*corrected(write(unit, [])).values()] == ["red_spider"]
    assert column(unit, "SELECT section FROM sections JOIN frames USING (content)") == ["A"]


@pytest.mark.parametrize("journal", [False, True])
def test_a_disk_with_no_byte_free_can_be_read(small_disk, tmp_path_factory, journal):
    unit, elsewhere = small_disk / "unit", tmp_path_factory.mktemp("elsewhere")
    with LogWriter(elsewhere / "live") as log:
        log.record(*pictures(0, 4))
        log.commit()
        if journal:
            shell(f"mkdir {unit} && cp live/log.sqlite live/log.sqlite-wal {unit}", elsewhere)
    if not journal:
        shutil.copytree(elsewhere / "live", unit)
    fill(small_disk)
    assert len(ids(unit)) == 12
    assert [copied.leaves for _, copied in pack(unit, elsewhere)] == [12]
    assert added(unit, elsewhere / "office") == [Copied(4, 12)]


def test_a_merge_keeps_a_floor_of_free_space(small_disk, tmp_path_factory):
    field = write(tmp_path_factory.mktemp("field"), [shot(n, "healthy") for n in range(50)])
    (copied,) = added(field, small_disk)
    assert copied.leaves == 50 and f"{copied.left_out} pictures were not" in losses(small_disk)
    assert shutil.disk_usage(small_disk).free >= 0.08 * shutil.disk_usage(small_disk).total
    fill(small_disk)
    assert "nearly full" in str(*added(field, small_disk))


def test_a_disk_that_is_short_of_inodes_is_short_of_space(tmp_path):
    system("mount", "-t", "tmpfs", "-o", "size=50m,nr_inodes=100", "tmpfs", tmp_path)
    try:
        with LogWriter(tmp_path) as log:
            for seed in range(60):
                log.record(shot(seed, "healthy", size=(160, 240)))
                log.commit()
        assert (tmp_path / column(tmp_path, "SELECT crop FROM leaves")[-1]).exists()
        assert crops.free_bytes(tmp_path) > 0 and not losses(tmp_path)
    finally:
        system("umount", tmp_path)


def test_pictures_that_a_refused_commit_drops_are_counted(unit, monkeypatch):
    def refuse(_):
        raise sqlite3.OperationalError("disk I/O error")

    with LogWriter(unit, patient=True) as log, monkeypatch.context() as patch:
        patch.setattr(log._store, "write", refuse)
        log.record(shot(0, "healthy", "healthy"))
        log.commit()
    assert len(ids(unit)) == 2 and "3 pictures could not be saved" in losses(unit)


def test_what_a_killed_pack_leaves_on_the_stick_is_swept(tmp_path, unit):
    (stick := tmp_path / "stick").mkdir()
    (stick / ".mine").mkdir()
    script = f"""
import os, pathlib, zipfile
from teascout.log.archive import pack
zipfile.ZipFile.close = lambda _: os._exit(0)
list(pack(pathlib.Path({str(write(unit, pictures(0, 3)))!r}), pathlib.Path({str(stick)!r})))
"""
    with scratch_folder(stick) as in_use:
        (in_use / "work").touch()
        subprocess.run([sys.executable, "-c", script], check=True)
        assert len(list(stick.iterdir())) == 4
        subprocess.run([sys.executable, "-c", script.replace("zipfile.ZipFile.close", "_")])
        assert {path.name for path in stick.glob(".*")} == {".mine", in_use.name}


def test_a_failed_write_names_the_file_and_leaves_nothing(tmp_path):
    with pytest.raises(OSError, match=r"report\.html"), replacing(tmp_path / "report.html") as new:
        new.read_bytes()
    assert not list(tmp_path.iterdir())
