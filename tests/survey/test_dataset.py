import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml

from teascout.core.errors import DatasetError
from teascout.core.geo import Pose
from teascout.core.preprocess import crop
from teascout.datasets.loading import load_dataset
from teascout.simulation.row import TeaRow
from teascout.survey.browsing import frame_path
from teascout.survey.corrections import NOT_A_LEAF, correct
from teascout.survey.dataset import write_dataset
from teascout.survey.lessons import Lesson, windows
from teascout.survey.reading import leaf_records
from tests.log.logs import NOW_S, ids, noise, shot, write


def unused(image):
    raise AssertionError("a photo's leaves are all in the log")


def exported(log, folder, judge=unused):
    write_dataset(log, folder, judge)
    dataset = load_dataset(folder)
    return dataset, {p: split for split, photos in dataset.splits.items() for p in photos}


def labels_in(folder):
    """Each photo's labels as they were written, before a loader gives them a meaning."""
    names = yaml.safe_load((folder / "data.yaml").read_bytes())["names"]
    files = sorted(folder.glob("labels/*/*.txt"))
    return [[names[int(line.split()[0])] for line in f.read_text().splitlines()] for f in files]


def reviewed(data_dir, entries, label="healthy"):
    write(data_dir, entries)
    for record in list(leaf_records(data_dir)):
        if "corrected" not in record:
            correct(data_dir, record["id"], label)
    return data_dir


def test_only_what_a_person_said_is_taught(tmp_path):
    entries = [shot(n, "ambiguous", "red_spider", "red_spider", "healthy") for n in range(4)]
    log, boxes = write(tmp_path / "log", entries), [f.box for f in entries[0].result.leaves]
    for named, no_leaf in zip(ids(log)[0:12:4], ids(log)[1:12:4], strict=True):
        correct(log, named, "blight")
        correct(log, no_leaf, NOT_A_LEAF)
        correct(log, no_leaf, "not_leaf")  # the same answer
    dataset, photos = exported(log, tmp_path / "data")
    assert dataset.names[:3] == ("healthy", "red_spider", "blight")
    assert labels_in(tmp_path / "data") == [["blight", "not_leaf", "unjudged", "unjudged"]] * 3
    for photo in photos:
        assert photo.boxes_px(640, 640)[0] == pytest.approx(boxes[0], abs=0.01)
    assert "not_leaf has too few" not in str(write_dataset(log, tmp_path / "reviewed only", None))
    assert labels_in(tmp_path / "reviewed only") == [["blight", "not_leaf"]] * 3


def test_a_cameras_frame_is_searched_for_the_leaves_logged_with_other_frames(tmp_path):
    log = reviewed(tmp_path / "log", [shot(n, "red_spider", tracks=(str(n),)) for n in range(3)])
    seen = shot(0, "red_spider", "unfamiliar", "healthy").result
    write_dataset(log, tmp_path / "data", lambda image: seen)
    assert labels_in(tmp_path / "data") == [["healthy", "unjudged", "unjudged"]] * 3


@pytest.mark.parametrize("time_s", [None, round(NOW_S) - 999.5], ids=["scanned", "sent together"])
def test_frames_of_the_same_leaves_share_a_scene(tmp_path, time_s):
    def at(entry, latitude):
        return replace(entry, result=replace(entry.result, pose=Pose(latitude, 94.1)))

    pairs = [
        *(shot(n, "healthy", image_bgr=noise(0)) for n in (0, 1)),
        *(shot(n, "healthy", tracks=("t",)) for n in (2, 3)),
        *(at(shot(n, "healthy"), 26.6 + n / 10**5) for n in (4, 5)),
        *(shot(n, "healthy", time_s=float(round(NOW_S) - 99 + n)) for n in (6, 7)),
    ]
    others = {8: noise(8), 9: TeaRow().view(0, 640).image_bgr[:640]}
    undated = [shot(n, "healthy", time_s=time_s, image_bgr=image) for n, image in others.items()]
    _, photos = exported(reviewed(tmp_path / "log", pairs + undated), tmp_path / "data", None)
    ordered = sorted(photos, key=lambda photo: int(photo.path.stem.split("-")[1]))
    scenes = [(photo.scene, photos[photo]) for photo in ordered]
    assert scenes[0:8:2] == scenes[1:8:2] and len(set(scenes)) == 6


def test_photos_without_time_or_place_keep_their_bush_in_one_split(cli, data, tmp_path):
    photos = sorted(load_dataset(data / "tea-field").split("val"), key=lambda p: p.path)[::3]
    cli("scan", *(photo.path for photo in photos), "--data-dir", tmp_path / "log")
    bushes, sources = {photo.path.name: photo.scene for photo in photos}, {}
    for record in {r["source"]: r for r in leaf_records(tmp_path / "log")}.values():
        correct(tmp_path / "log", record["id"], "blight")
        sources[record["id"].rpartition("-")[0]] = Path(record["source"]).name
    _, written = exported(tmp_path / "log", tmp_path / "data", None)
    places = {(bushes[sources[p.path.stem.rpartition("-")[0]]], s) for p, s in written.items()}
    assert len(places) <= len({*bushes.values()}) + 1 and len({*written.values()}) == 3


def test_each_class_reaches_each_split_and_later_reviews_move_no_scene(tmp_path):
    log = reviewed(tmp_path / "log", [shot(n, "healthy") for n in range(9)])
    _, before = exported(log, tmp_path / "first")
    reviewed(log, [shot(n, "unfamiliar") for n in range(9, 13)], "blight")
    _, after = exported(log, tmp_path / "second")
    assert {(p.path.name, s) for p, s in before.items()} < {(p.path.name, after[p]) for p in after}
    for label in (0, 2):
        assert {s for p, s in after.items() if label in p.classes} == {"train", "val", "test"}


def test_names_stay_text_and_never_reach_a_path(tmp_path):
    names = ["no", "007", "../../x", "=A1", '<b>"চা": \'#{', "!!python/object", "~"]
    log = write(tmp_path / "log", [shot(n, "healthy") for n in range(len(names))])
    for leaf, name in zip(ids(log), names, strict=True):
        correct(log, leaf, name)
    dataset, photos = exported(log, tmp_path / "data")
    assert dataset.names[2:] == tuple(sorted(names))
    config = yaml.safe_load((tmp_path / "data/data.yaml").read_bytes())  # as CVAT reads it
    assert tuple(config["names"].values()) == dataset.names
    assert all(photo.path.stem.replace("-", "").isalnum() for photo in photos)


def test_nothing_is_overwritten_and_losses_are_told(tmp_path):
    log = write(tmp_path / "log", [shot(n, "healthy") for n in range(3)])
    with pytest.raises(DatasetError, match="no leaf has been reviewed"):
        write_dataset(log, tmp_path / "data", None)
    reviewed(log, [])
    frame_path(log, ids(log)[0]).unlink()
    cut = frame_path(log, ids(log)[1])
    cut.write_bytes(cut.read_bytes()[:999])
    for record in list(leaf_records(log))[:2]:
        (log / record["crop"]).unlink()
    assert "2 reviewed leaves are left out" in str(write_dataset(log, tmp_path / "data", None))
    with pytest.raises(DatasetError, match="not empty"):
        write_dataset(log, tmp_path / "data", None)


def test_an_answer_whose_frame_was_not_kept_is_written_as_its_crop(tmp_path):
    log = reviewed(tmp_path / "log", [shot(n, "healthy", "healthy") for n in range(3)], "blight")
    frame_path(log, ids(log)[0]).unlink()
    _, photos = exported(log, tmp_path / "data")
    assert sorted(map(len, labels_in(tmp_path / "data"))) == [1, 1, 2, 2]
    crops = [photo for photo in photos if len(photo.classes) == 1]
    assert [photo.boxes_xyxy.tolist() for photo in crops] == [[[0, 0, 1, 1]]] * 2
    assert len({photo.scene for photo in crops}) == 1


def test_an_empty_folder_that_is_in_use_takes_it(tmp_path, monkeypatch):
    log = write(tmp_path / "log", [shot(0, "red_spider")])
    correct(log, ids(log)[0], "red_spider")
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    write_dataset(log, Path(), None)
    assert sorted(map(str, Path().iterdir())) == ["data.yaml", "images", "labels", "scenes.csv"]


@pytest.mark.parametrize("seed", range(5))
def test_windows_hold_every_small_leaf_whole_and_on_its_pixels(seed):
    rng, image = np.random.default_rng(seed), np.zeros((3000, 4000, 3), np.uint8)
    corners = np.c_[np.divmod(rng.choice(39 * 29, 40, replace=False), 29)] * 100
    boxes = np.c_[corners, corners + 90].astype(float)
    for number, box in enumerate(boxes, 1):
        crop(image, box)[:] = number
    whole = set()
    for part in windows(Lesson(image, boxes, [str(n + 1) for n in range(40)])):
        assert max(part.image_bgr.shape) <= 960
        for box, label in zip(part.boxes_xyxy, part.labels, strict=True):
            if label == "unjudged":
                assert np.prod(box[2:] - box[:2]) < 0.7 * 90 * 90
                continue
            assert (crop(part.image_bgr, box) == int(label)).all()
            whole |= {label} if (box[2:] - box[:2] == 90).all() else set()
    assert len(whole) == 40


def test_from_the_camera_loop_to_a_comparison_of_bundles(cli, starter, tmp_path):
    from teascout.edge.config import Config
    from teascout.edge.daemon.loop import Daemon

    log, data = tmp_path / "log", tmp_path / "data"
    with Daemon(Config().overridden("sim:start=0,speed=0,fps=20", data_dir=log)) as daemon:
        daemon.run(until=lambda: daemon.feeds[0].frames >= 6)
    first, *others = (record for record in leaf_records(log) if record["guess"] != "uncertain")
    correct(log, first["id"], "blight")
    for record in others:
        correct(log, record["id"], record["guess"])
    assert (
        "blight has too few" in cli("dataset", "--data-dir", log, "--out", tmp_path / "all").stdout
    )
    cli("dataset", "--data-dir", log, "--out", data, "--no-paint")
    assert not any("unjudged" in labels for labels in labels_in(data))
    done = cli("evaluate", data, "--split", "train", "--against", "starter", "--json")
    figures = json.loads(done.stdout)
    assert figures["leaves"] == 1 + len(others) and figures["found"] > 0.5
    assert figures["by_class"]["blight"]["known"] is False
    assert "cannot name blight; it knows healthy" in done.stderr
    assert figures["comparison"]["shared"]["f1_gain"] == 0
