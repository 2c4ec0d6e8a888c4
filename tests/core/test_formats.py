import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from teascout.core.errors import DatasetError
from teascout.core.formats import load_dataset
from teascout.core.formats.yolo import parse_label
from teascout.core.images import encode_jpeg
from teascout.core.scenes import leaks
from teascout.core.simulator import TeaRow

LABEL = "1 0.75 0.5 0.5 0.2\n"
PLAIN = "train: train/images\nval: val/images\nnames: [healthy, rust]\n"


def write(root, files):
    row = TeaRow()
    for index, (name, content) in enumerate(files.items()):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        picture = content is None and encode_jpeg(row.view(index * 480, 240).image_bgr)
        (root / name).write_bytes(picture or content.encode())
    return root


def plain(root, label=LABEL, description=PLAIN):
    photos = {"train/images/a.jpg": None, "val/images/b.jpg": None}
    return write(root, {"data.yaml": description, "train/labels/a.txt": label, **photos})


@pytest.mark.parametrize(
    "label, description",
    [
        (LABEL, PLAIN),
        ("\ufeff1 0.75 0.5 0.5 0.2\r\n\r\n", "\ufeff" + PLAIN.replace("\n", "\r\n")),
        ("1.0\t0.7502 0.5 0.5004 0.2", PLAIN.replace("/", "\\")),
        (
            "1 0.5 0.4 1 0.5 0.7 0.6",
            PLAIN.replace(": train", ": ../train") + "test: ../test/images",
        ),
        (LABEL * 2, "path: /gone\ntrain: [train/images]\nvalid: val\nnames: {1: rust, 0: healthy}"),
    ],
)
def test_files_as_tools_write_them(tmp_path, label, description):
    dataset = load_dataset(plain(tmp_path, label, description))
    (photo,), (unlabelled,) = dataset.splits.values()
    assert (dataset.names, photo.classes.tolist()) == (("healthy", "rust"), [1])
    assert photo.boxes_xyxy[0] == pytest.approx([0.5, 0.4, 1, 0.6], abs=1e-3)
    assert unlabelled.boxes_xyxy.shape == (0, 4)


@pytest.mark.parametrize(
    "line, cause",
    [
        ("2 0.5 0.5 0.1 0.1", "class 2"),
        ("0 320 320 50 50", "fractions"),
        ("0 0,5 0,5 0,1 0,1", "expected numbers"),
        ("0 0.5 0.5 0.1", "width, height"),
        ("0 0.5 nan 0.1 0.1", "fractions"),
        ("0 0.5 0.5 0 0.1", "no area"),
    ],
)
def test_a_bad_label_is_named_by_file_and_line(tmp_path, line, cause):
    with pytest.raises(DatasetError, match=rf"a\.txt, line 2: .*{cause}"):
        load_dataset(plain(tmp_path, LABEL + line))


@pytest.mark.parametrize(
    "description", ["", "names: [", "names: {1: a}", "train: gone\nnames: [a]", "names: [a, A]"]
)
def test_a_bad_description_is_refused(tmp_path, description):
    with pytest.raises(DatasetError):
        load_dataset(plain(tmp_path, description=description))


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.text("0123456789.-e nif,\t")
    | st.lists(st.floats(-0.1, 1.1)).map(lambda v: f"0 {' '.join(map(str, v))}")
)
def test_any_line_gives_a_box_inside_the_photo_or_a_value_error(line):
    try:
        label, x1, y1, x2, y2 = parse_label(line, 3)
    except ValueError:
        return
    assert label in (0, 1, 2)
    assert 0 <= x1 < x2 <= 1
    assert 0 <= y1 < y2 <= 1


def test_without_a_split_near_duplicates_stay_together(tmp_path):
    write(
        tmp_path, {"classes.txt": "healthy\nrust\n", **{f"images/{n}.jpg": None for n in range(10)}}
    )
    write(tmp_path, {f"labels/{n}{copy}.txt": LABEL for n in range(10) for copy in ("", "b")})
    for photo in list(tmp_path.glob("images/*")):
        shutil.copy(photo, photo.with_stem(photo.stem + "b"))
    dataset = load_dataset(tmp_path)
    train, val = ({photo.path.stem[0] for photo in dataset.split(s)} for s in ("train", "val"))
    assert len(train | val) == 10
    assert val
    assert not train & val
    assert not leaks(dataset)


def test_near_duplicates_across_a_given_split_are_found(tmp_path):
    plain(tmp_path)
    shutil.copy(tmp_path / "train/images/a.jpg", tmp_path / "val/images/c.jpg")
    assert [{a.path.name, b.path.name} for a, b in leaks(load_dataset(tmp_path))] == [
        {"a.jpg", "c.jpg"}
    ]


def test_a_folder_a_class(tmp_path):
    dataset = load_dataset(write(tmp_path, {"赤 spot/1.jpg": None, "healthy/2.jpg": None}))
    assert (dataset.names, dataset.boxed) == (("healthy", "赤 spot"), False)
    assert np.concatenate([photo.classes for photo in dataset.split("train")]).tolist() == [0, 1]


def test_class_folders_inside_splits(tmp_path):
    files = dict.fromkeys(["train/blight/1.jpg", "train/rust/2.jpg", "valid/rust/3.jpg"])
    dataset = load_dataset(write(tmp_path, files))
    assert dataset.names == ("blight", "rust")
    assert [photo.classes.tolist() for photo in dataset.split("val")] == [[1]]


@pytest.mark.parametrize("text", ["image,scene\n{},a\n", '\ufeff"Image"; Scene\r\n{};a\r\n;\r\n'])
def test_scenes_as_spreadsheets_save_them(tmp_path, text):
    write(plain(tmp_path), {"scenes.csv": text.format("train/images/a.jpg")})
    assert load_dataset(tmp_path).split("train")[0].scene == "a"
