import pytest

from teascout.core.errors import DatasetError
from teascout.datasets.dataset import SPLITS
from teascout.datasets.loading import load_dataset
from teascout.datasets.scenes import grouped, leaks
from teascout.media import thumbnails
from teascout.media.images import encode_jpeg
from teascout.simulation.row import TeaRow
from tests.media.photo_forms import write

LABEL = "1 0.75 0.5 0.5 0.2\n"


@pytest.fixture(scope="module")
def views():
    row = TeaRow()
    return [encode_jpeg(row.view(index * 480, 240).image_bgr) for index in range(10)]


def labelled(root, photos):
    labels = {name.replace(".jpg", ".txt"): LABEL for name in photos}
    return write(root, {"classes.txt": "healthy\nrust\n", **photos, **labels})


def test_without_a_split_near_duplicates_stay_together(tmp_path, views):
    photos = {f"images/{n}{copy}.jpg": views[n] for n in range(10) for copy in ("", "b")}
    dataset = load_dataset(labelled(tmp_path, photos))
    train, val, test = ({photo.path.stem[0] for photo in dataset.split(s)} for s in SPLITS)
    assert sorted([*train, *val, *test]) == list("0123456789")
    assert not leaks(dataset)


@pytest.mark.parametrize(
    "given, sizes",
    [
        ([], {"train": 8, "val": 2, "test": 2}),
        (["test"], {"train": 10, "val": 2, "test": 1}),
        (["val"], {"train": 12, "val": 1}),
    ],
)
def test_train_gives_up_a_sixth_of_its_scenes_to_a_missing_split(tmp_path, given, sizes):
    names = [f"train/{k}.jpg" for k in range(12)] + [f"{split}/a.jpg" for split in given]
    listing = "image,scene\n" + "".join(f"{name},{name}\n" for name in names)
    labelled(write(tmp_path, {"scenes.csv": listing}), dict.fromkeys(names, b""))
    assert {name: len(split) for name, split in load_dataset(tmp_path).splits.items()} == sizes


def test_near_duplicates_across_a_given_split_are_found(tmp_path, views):
    photos = {"train/a.jpg": views[0], "val/b.jpg": views[1], "val/c.jpg": views[0]}
    crossing = leaks(load_dataset(labelled(tmp_path, photos | {"val/d.jpg": views[1]})))
    assert [{a.path.name, b.path.name} for a, b in crossing] == [{"a.jpg", "c.jpg"}]


def test_roboflows_copies_of_a_photo_are_one_scene(tmp_path, views):
    names = [f"{original}_jpg.rf.{k:032x}.jpg" for k, original in enumerate("aba")]
    write(tmp_path, dict(zip(names, views, strict=False)))
    assert grouped([tmp_path / name for name in names]).tolist() == [0, 1, 0]


def test_a_photo_is_decoded_again_only_if_it_changed(tmp_path, views, monkeypatch):
    photos = [write(tmp_path, {f"{k}.jpg": views[k]}) / f"{k}.jpg" for k in range(3)]
    assert grouped(photos).tolist() == [0, 1, 2]
    photos[2].write_bytes(views[0])
    decoded, real = [], thumbnails.read_small_bgr
    monkeypatch.setattr(thumbnails, "read_small_bgr", lambda *a: decoded.append(a[0]) or real(*a))
    assert (grouped(photos).tolist(), decoded) == ([0, 1, 0], [photos[2]])
    monkeypatch.setenv("TEASCOUT_CACHE", str(photos[0]))  # where no folder can be made
    assert grouped(photos).tolist() == [0, 1, 0]


def test_unreadable_photos_are_named_together(tmp_path, views):
    labelled(tmp_path, {"a.jpg": views[0][:-500], "b.jpg": views[1], "c.jpg": b""})
    with pytest.raises(DatasetError, match=r"a\.jpg: cut off.*c\.jpg: cut off"):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "image,scene\ntrain/a.jpg,1\nval/a.jpg,2\n",
        '\ufeffsep=;\r\nMarch\r\n"Image"; Scene;Note\r\ntrain\\a.jpg;1\r\n;;\r\nVAL/A.JPG;2;x\r\n',
        "scene\timage\n1\tC:\\tea\\train\\a.jpg\n2\tval/a\n3\tgone/b.jpg",
    ],
)
def test_scenes_as_spreadsheets_save_them(tmp_path, views, text):
    labelled(
        write(tmp_path, {"scenes.csv": text}), {"train/a.jpg": views[0], "val/a.jpg": views[0]}
    )
    assert [photo.scene for (photo,) in load_dataset(tmp_path).splits.values()] == ["1", "2"]
