"""What docs/python.md promises."""

import inspect
import io
import json
import pickle
import re
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import teascout
from teascout import Flaw, ImageError, Pose, TeascoutError
from teascout.media.images import encode_jpeg
from teascout.simulation.row import TeaRow
from tests.media.photo_forms import write_video

VIEW_BGR = TeaRow(seed=5).view(0, 480).image_bgr


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for name in ("photo.jpg", "photos/a.jpg", "photos/b.jpg"):
        Path(name).write_bytes(encode_jpeg(VIEW_BGR))
    write_video(Path("clip.mp4"), [VIEW_BGR, np.zeros_like(VIEW_BGR)])


def test_the_pages_examples_run(scout, monkeypatch, capsys):
    page = (Path(__file__).parents[1] / "docs/python.md").read_text("utf-8")
    monkeypatch.setattr(teascout, "Scout", lambda *_, **__: scout, raising=False)
    exec("\n".join(re.findall(r"(?s)```python\n(.*?)```", page)), {})
    assert Flaw.DARK.advice in capsys.readouterr().out
    assert all(f"`{name}`" in page for name in teascout.__all__)


def test_every_public_name_has_a_docstring_of_its_own():
    assert dir(teascout) == teascout.__all__
    for name in teascout.__all__:
        written = inspect.getsource(getattr(teascout, name)).split(":\n", 1)[1]
        assert written.lstrip().startswith('"""'), name


def test_importing_loads_no_heavy_library():
    program = "import sys; from teascout import Result, TeascoutError; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "PIL", "cv2", "pydantic"} & set(loaded)


def test_a_drone_photo_gives_the_record_that_scan_prints(cli, scout, data):
    path = data / "drone/DJI_0024.JPG"
    printed = json.loads(cli("scan", path, "--format", "jsonl").stdout)
    with Image.open(path) as image:
        results = [scout(str(path)), scout(image), *scout.scan(path)]
    assert [result.record() for result in results] == [printed] * 3
    assert results[0].flaw is Flaw.TOO_FAR and "latitude" in printed
    assert "from 30.0 m" in scout(path, distance_m=30).reason


def test_a_stated_distance_needs_no_position_and_no_lens_if_none_would_do(scout):
    image = Image.fromarray(VIEW_BGR[..., ::-1])
    exif = Image.Exif()
    exif[0x8769] = {0xA405: 24}  # the 35 mm equivalent
    image.save("lens.jpg", exif=exif)
    result = scout("lens.jpg", distance_m=30)
    assert (result.flaw, result.pose) == (
        Flaw.TOO_FAR,
        Pose(None, None, 30, "stated", focal_35mm=24),
    )
    assert scout("lens.jpg").assessed and scout("photo.jpg", distance_m=5).assessed
    assert scout("photo.jpg", distance_m=30).flaw is Flaw.TOO_FAR


def test_judging_gives_the_evidence_or_the_reason_for_none(scout):
    usable, dark = scout.judge(VIEW_BGR), scout.judge(np.zeros_like(VIEW_BGR))
    assert len(usable.evidence) == len(usable.result.leaves) > 0 and usable.result.flaw is None
    assert (dark.evidence, dark.result.flaw) == (None, Flaw.DARK)


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_pil_image_is_read_upright_and_in_its_own_colour_order(scout, mode):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(VIEW_BGR[..., ::-1])).convert(mode).save("turned.png", exif=exif)
    with Image.open("turned.png") as image:
        assert scout(image).leaves == scout(VIEW_BGR).leaves != ()


def test_scan_takes_folders_videos_and_pictures_alone_or_mixed(scout):
    def named(images):
        return [(Path(result.source).name, result.frame) for result in scout.scan(images)]

    parts = ["photos", Path("clip.mp4"), VIEW_BGR, Image.fromarray(VIEW_BGR)]
    expected = [("a.jpg", 0), ("b.jpg", 0), ("clip.mp4", 0), ("clip.mp4", 1), ("", 0), ("", 0)]
    assert named(iter(parts)) == [each for part in parts for each in named(part)] == expected
    assert len(named(np.stack([VIEW_BGR] * 2))) == 2


def test_scan_reads_a_pil_image_before_its_maker_closes_it(scout):
    def opened():
        for path in Path("photos").iterdir():
            with Image.open(path) as image:
                yield image

    assert [result.assessed for result in scout.scan(opened())] == [True, True]


def test_a_bad_file_is_skipped_in_a_folder_and_raises_by_name(scout):
    Path("photos/a.jpg").write_bytes(b"no photo")
    with pytest.warns(UserWarning, match=r"skipped .*a\.jpg"):
        assert len(list(scout.scan("photos"))) == 1
    with pytest.raises(ImageError, match=r"a\.jpg"):
        list(scout.scan(["photos/a.jpg"]))


@pytest.mark.parametrize("many", ["photos", "clip.mp4", ["photo.jpg"]])
def test_a_call_with_many_pictures_points_to_scan(scout, many):
    with pytest.raises(TeascoutError, match="`scan`"):
        scout(many)


def test_a_result_shows_its_own_picture_with_marks(scout):
    lit, dark = scout.scan("clip.mp4")
    for result in (scout("photo.jpg"), scout(VIEW_BGR), lit):
        shown_bgr = np.asarray(Image.open(io.BytesIO(result._repr_jpeg_())))[..., ::-1]
        changed = np.abs(shown_bgr.astype(int) - VIEW_BGR).max(2) > 50
        assert 0.005 < changed.mean() < 0.2
    assert np.median(dark.picture()) < 5
    assert max(lit.picture(100).size) == 100


def test_a_result_holds_no_full_picture_and_stays_plain_data(scout):
    large_bgr = np.zeros((3000, 4000, 3), np.uint8)
    result = scout("photo.jpg")
    assert len(pickle.dumps(result)) < 10_000 and len(pickle.dumps(scout(large_bgr))) < 100_000
    assert json.loads(json.dumps(asdict(result)))["source"] == "photo.jpg"
    assert replace(result) == result


def test_a_file_that_has_changed_is_not_shown_under_old_marks(scout):
    result = scout("photo.jpg")
    Path("photo.jpg").write_bytes(encode_jpeg(VIEW_BGR[::-1, :400]))
    assert result._repr_jpeg_() is None
    with pytest.raises(ImageError, match="has changed"):
        result.picture()
