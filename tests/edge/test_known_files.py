"""A picture is known by its content. The model here names coloured squares."""

import os
import shutil
import time
from datetime import datetime
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from teascout import Scout
from teascout.core.errors import ImageError
from teascout.edge.files import FileLogger, log_upload
from teascout.log.archive import pack
from teascout.log.merge import merge
from teascout.log.schema import SECTION
from teascout.log.writer import LogWriter
from teascout.survey.reading import leaf_records
from tests.log.logs import column, zero_a_page_of_leaves
from tests.media.photo_forms import write_video
from tests.tiny_models import picture, tiny_bundle

UNIT, OTHER, OFFICE, FRAMES = Path("unit"), Path("other"), Path("office"), 16


@pytest.fixture(scope="module")
def scout(tmp_path_factory):
    return Scout(tiny_bundle(tmp_path_factory.mktemp("tiny")), "onnxruntime", "fp32")


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scan(scout):
    def take(data_dir, *files, section=None, steps=None):
        with LogWriter(data_dir) as log:
            logger = FileLogger(log, section=lambda _: section)
            work = logger.take(scout, map(Path, files), classify=False)
            logger.taken = list(filter(None, islice(work, steps)))
            work.close()
        return logger

    return take


def photo(name, seed=0):
    cv2.imwrite(name, picture(seed)[0])
    return name


def video(name, seeds=(100, 101, 102)):
    strip = np.hstack([picture(seed)[0] for seed in seeds])
    return write_video(Path(name), [strip[:, 48 * n :][:, :384].copy() for n in range(FRAMES)])


def leaves(data_dir):
    return sorted((x["frame"], x["box"], x["label"]) for x in leaf_records(data_dir))


def frames(data_dir):
    return sum(column(data_dir, "SELECT count FROM frames"))


def test_copies_count_once_in_a_scan_in_a_log_and_across_a_merge(scan):
    for name in ("b.jpg", "c.jpg", "d.jpg"):
        shutil.copy(photo("a.jpg"), name)
    first, again = scan(UNIT, "a.jpg", "b.jpg"), scan(UNIT, "a.jpg", "c.jpg")
    assert (len(first.taken), first.known, again.taken, again.known) == (1, 1, [], 2)
    scan(UNIT, "b.jpg", "c.jpg")
    told = column(UNIT, "SELECT message FROM events WHERE kind = 'copies' ORDER BY uptime_s")
    assert [message.split()[2] for message in told] == ["b.jpg:", "c.jpg:"]
    scan(OTHER, "d.jpg")
    assert [copied.crops for _, copied in merge([UNIT, OTHER], OFFICE)] == [len(leaves(UNIT)), 0]
    assert leaves(OFFICE) == leaves(UNIT) == leaves(OTHER) != []


def test_a_photo_that_differs_only_past_its_first_megabyte_is_another(scan):
    image = cv2.resize(picture(0)[0], (800, 800))
    for _ in range(2):
        cv2.imwrite("a.bmp", image)
        assert scan(UNIT, "a.bmp").taken
        image[:50] = 90  # a BMP's top rows come last
    assert frames(UNIT) == 2


def test_a_fifo_is_named_and_skipped(scan):
    for name in ("a.jpg", "b.mp4"):
        os.mkfifo(name)
        assert f"{name}: not a file" in str(*scan(UNIT, name).taken)


@pytest.mark.parametrize("padded", [False, True], ids=["short", "preallocated"])
def test_a_cut_off_video_copied_again_logs_only_the_rest(scan, padded):
    whole = video("whole.mkv").read_bytes()
    Path("cut.mkv").write_bytes(whole[: len(whole) * 3 // 4].ljust(len(whole) * padded, b"\0"))
    *first, damage = scan(UNIT, "cut.mkv", section="A").taken
    shutil.copytree(UNIT, "only cut")
    rest = scan(UNIT, "whole.mkv").taken
    assert isinstance(damage, ImageError) and first and rest
    assert [judged.frame.number for judged in first + rest] == [*range(FRAMES)]
    assert set(column(UNIT, f"SELECT {SECTION} FROM frames f")) == {"A"}
    scan(OTHER, "whole.mkv")
    once = leaves(OTHER)
    assert (frames(UNIT), len(leaves(UNIT))) == (FRAMES, len(once))
    assert len(scan(OTHER, "cut.mkv").taken) == 1 and leaves(OTHER) == once
    for number, sources in enumerate([(OTHER, "only cut"), (UNIT, OTHER), ("only cut", UNIT)]):
        list(merge(map(Path, sources), office := Path(f"office {number}")))
        assert len(leaves(office)) == len(once)
    list(merge([Path("only cut"), OTHER], OFFICE))  # the one order that doubles the view at the cut
    assert 0 <= len(leaves(OFFICE)) - len(once) < len(once) / 2


def test_videos_that_begin_alike_are_both_logged(scan):
    scan(UNIT, video("a.mkv"), video("b.mkv", (100, 101, 7)))
    assert frames(UNIT) == 2 * FRAMES


def test_an_interrupted_video_is_finished_wherever_its_start_was_merged(scan):
    scan(UNIT, video("a.mkv"), steps=9)
    assert 0 < frames(UNIT) < FRAMES
    list(merge([UNIT], OFFICE))
    scan(OFFICE, shutil.copy("a.mkv", "b.mkv"))
    scan(OTHER, "a.mkv")
    assert (frames(OFFICE), leaves(OFFICE)) == (FRAMES, leaves(OTHER))


@pytest.mark.parametrize("kind", ["photos", "video"])
def test_a_rescan_refills_lost_leaves(scan, kind):
    files = [video("a.mkv")] if kind == "video" else [photo(f"{n}.jpg", n) for n in range(4)]
    scan(UNIT, *files)
    before = leaves(UNIT), frames(UNIT)
    zero_a_page_of_leaves(UNIT)
    assert scan(UNIT, *files).taken and (leaves(UNIT), frames(UNIT)) == before
    assert all((UNIT / leaf["crop"]).exists() for leaf in leaf_records(UNIT))
    assert not scan(UNIT, *files).taken


def test_the_latest_section_holds_wherever_it_was_stated(scan):
    scan(UNIT, photo("a.jpg"), section="A")
    list(pack(UNIT, Path()))
    scan(OTHER, shutil.copy("a.jpg", "b.jpg"))
    moved = [scan(OTHER, "b.jpg", section=section).moved for section in ("B", "B", None)]
    list(pack(OTHER, Path()))
    list(merge([Path()], OFFICE))
    assert (moved, column(OFFICE, f"SELECT {SECTION} FROM frames f")) == ([1, 0, 0], ["B"])


@pytest.mark.parametrize(
    "taken, trusted",
    [
        ("2000:01:01 00:03:10", False),
        ("2000:03:17 09:00:00", False),
        ("1980:01:01 00:00:00", False),
        ("2017:01:01 00:41:00", False),
        ("2017:06:11 10:00:00", True),
    ],
)
def test_a_reset_camera_clock_is_not_trusted(scan, taken, trusted):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = taken
    Image.fromarray(picture(0)[0][..., ::-1]).save("a.jpg", exif=exif)
    scan(UNIT, "a.jpg")
    with LogWriter(UNIT) as log:
        log.clock.offer(time.time(), "GPS")
    leaf = next(leaf_records(UNIT))
    year = int(taken[:4]) if trusted else datetime.now().year
    assert (leaf["clock_trusted"], int(leaf["time"][:4])) == (trusted, year)
    assert column(UNIT, "SELECT kind FROM events").count("misdated") == (not trusted)


def test_an_upload_is_logged_once_with_or_without_a_daemon(scout):
    def upload(name, section):
        return log_upload(UNIT, scout, scout.judge(Path("part")), Path("part"), name, section)

    Path(photo("a.jpg")).rename("part")
    with LogWriter(UNIT):
        first = upload("IMG_1.jpg", "A")
        assert column(UNIT, "SELECT DISTINCT source FROM frames") == ["IMG_1.jpg"]
    again = upload("image.jpg", "B")
    assert (first.is_new, again.is_new) == (True, False) and first.leaves
    assert [x["id"] for x in again.leaves] == [x["id"] for x in leaf_records(UNIT)]
    assert column(UNIT, f"SELECT {SECTION} FROM frames f") == ["B"]
