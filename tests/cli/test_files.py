"""Photos and videos as people have them give the clean file's result, by every way in."""

import json
import os
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD

from teascout.core.boxes import ious
from teascout.datasets.loading import load_dataset
from teascout.media.images import read_bgr
from teascout.simulation.row import TeaRow
from tests.datasets.exports import coco, photo, voc
from tests.media.photo_forms import CLUTTER, exact_forms, lossy_forms, saved, write, write_video

WIDTH, HEIGHT = 480, 384


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    """A folder of every form, and the names of those that are lossy."""
    root = tmp_path_factory.mktemp("card")
    view_bgr = TeaRow(seed=3).view(0, WIDTH).image_bgr[:HEIGHT]
    upright, exif = Image.fromarray(view_bgr[..., ::-1]), Image.Exif()
    place = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (26.0, 30.0, 0.0)}
    exif[IFD.GPSInfo] = place | {GPS.GPSLongitudeRef: "E", GPS.GPSLongitude: (94.0, 15.0, 0.0)}
    lossy = lossy_forms(upright, [6])
    lossy["placed.heic"] = saved(upright, "HEIF", quality=95, chroma=444, exif=exif.tobytes())
    cut = {f"cut.{kind}": saved(upright, kind.upper())[:-3000] for kind in ("jpeg", "png", "heif")}
    write(root, {"clean.png": saved(upright, "PNG"), **exact_forms(upright, [6]), **lossy})
    write(root, CLUTTER | cut | {"cut.mp4": b"\0\0\0\x18ftypmp42"})
    write_video(root / "portrait.MOV", [view_bgr], degrees=-90)
    return root, set(lossy)


@pytest.fixture(scope="module")
def scanned(cli, card):
    done = cli("scan", card[0], "--format", "jsonl", status=1)
    return {os.path.relpath(r["source"], card[0]): r for r in records(done)}, done.stderr


def test_scan_gives_every_form_the_clean_result_and_names_the_rest(card, scanned):
    (root, lossy), (found, said) = card, scanned
    clean = found["clean.png"]
    assert len(found) == len(exact_forms(Image.new("RGB", (2, 2)), [6])) + len(lossy) + 2
    sure = max(clean["leaves"], key=lambda leaf: leaf["score"])
    for name, record in found.items():
        assert (record["width"], record["height"], record["assessed"]) == (WIDTH, HEIGHT, True)
        if name in lossy:  # pixels differ by a level or two, which may tip a leaf on a threshold
            boxes = np.array([leaf["box"] for leaf in record["leaves"]])
            assert ious(np.array([sure["box"]]), boxes).max() > 0.8, name
        else:
            assert record["leaves"] == clean["leaves"], name
    assert (found["placed.heic"]["latitude"], found["placed.heic"]["longitude"]) == (26.5, 94.25)
    skipped = [line for line in said.splitlines() if str(root) in line]
    assert [line.split("cut.")[1].split(":")[0] for line in skipped] == [
        "heif",
        "jpeg",
        "mp4",
        "png",
    ]


def test_run_logs_what_scan_prints(cli, card, scanned, tmp_path):
    done = cli("run", "--source", card[0], "--data-dir", tmp_path, status=1)
    assert "cut.heif" in done.stderr
    logged = {name: [] for name in scanned[0]}
    for leaf in records(cli("log", "--data-dir", tmp_path, "--format", "jsonl")):
        logged[os.path.relpath(leaf["source"], card[0])].append((leaf["box"], leaf["label"]))
    met = set()
    for name, record in scanned[0].items():  # a copy of a file is not logged again
        is_copy = (content := (card[0] / name).read_bytes()) in met
        met.add(content)
        printed = [] if is_copy else sorted((x["box"], x["label"]) for x in record["leaves"])
        assert sorted(logged[name]) == printed, name


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_a_data_set_boxes_the_same_pixels_in_every_form(card, tmp_path):
    photos = [file for file in card[0].rglob("*.*") if "cut" not in file.name]
    clutter = [card[0] / name for name in (*CLUTTER, "portrait.MOV")]
    photos = [file for file in photos if file.is_file() and file not in clutter]
    for index, file in enumerate(photos):
        label = voc("IMG_1", "", size=(WIDTH, HEIGHT), box=lambda *box: np.multiply(box, 3))
        write(
            tmp_path, {f"test/{index}{file.suffix}": file.read_bytes(), f"test/{index}.xml": label}
        )
    labelled = load_dataset(tmp_path).split("test")
    assert len(labelled) == len(photos) > 30
    assert len({one.scene for one in labelled}) == 1
    clean = read_bgr(card[0] / "clean.png").astype(int)
    for one in labelled:
        assert one.boxes_px(WIDTH, HEIGHT)[0] == pytest.approx([18, 60, 72, 180], abs=0.01)
        assert np.abs(read_bgr(one.path) - clean)[60:180, 18:72].mean() < 2, one.path


def claiming(side_px):
    """A PNG whose header says so."""
    content = saved(Image.new("RGB", (8, 8)), "PNG")
    header = b"IHDR" + struct.pack(">II", side_px, side_px) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files and Linux's memory cap")
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path):
    entities = "".join(f'<!ENTITY e{k} "{f"&e{k - 1};" * 10}">' for k in range(1, 11))
    yolo = {"classes.txt": "a", "a.jpg": photo("IMG_1")}
    content = json.loads(coco({"IMG_1": "a.jpg"}))
    content["annotations"] *= 5001
    cases = {
        "pixels": {"a.png": claiming(11_000)},
        "more pixels": {"a.png": claiming(2**30)},
        "photo": {"a.jpg": None},
        "yolo boxes": yolo | {"a.txt": "0 0.5 0.5 0.1 0.1\n" * 10_001},
        "yolo file": yolo | {"a.txt": None},
        "classes": yolo | {"a.txt": "", "classes.txt": "\n".join(map(str, range(1001)))},
        "yaml": {"data.yaml": None},
        "coco boxes": {"a.jpg": photo("IMG_1"), "set.json": json.dumps(content)},
        "coco file": {"set.json": None},
        "voc file": {"a.xml": None},
        "entities": {"a.xml": f'<!DOCTYPE a [<!ENTITY e0 "a">{entities}]><a>&e10;</a>'},
        "settings": {"a.toml": None},
    }
    for case, files in cases.items():
        write(tmp_path / case, {name: content or b"" for name, content in files.items()})
        for name in (name for name, content in files.items() if content is None):
            os.truncate(tmp_path / case / name, 5 * 10**9)
    (tmp_path / "bundle").mkdir()
    with zipfile.ZipFile(tmp_path / "bundle/a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", bytes(10**7))
    script = """
import pathlib, resource, sys
from teascout.bundle import files as bundle
from teascout.core import errors, settings
from teascout.datasets import loading
from teascout.media import images
taken = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (taken + 200 * 10**6,) * 2)
readers = dict(png=images.read_bgr, jpg=images.read_bgr, zip=bundle.Bundle.open)
readers["toml"] = lambda file: settings.read_toml(file, None)
for folder in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    file, *others = folder.iterdir()
    read = None if others else readers.get(file.suffix[1:])
    try:
        read(file) if read else loading.load_dataset(folder)
    except errors.TeascoutError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    refusals = [line.removeprefix(str(tmp_path)) for line in done.stdout.splitlines()]
    assert len(refusals) == len(cases) + 1, done.stderr
    assert all("limit" in refusal for refusal in refusals), refusals
