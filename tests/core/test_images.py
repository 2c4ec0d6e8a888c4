import numpy as np
import pytest
from PIL import Image

from teascout.core import images
from teascout.core.errors import ImageError
from teascout.core.images import find_files, read_bgr
from teascout.core.preprocess import PAD_GREY, leaf_crops, letterbox, resize

UPRIGHT_RGB = np.kron(
    [[[250, 0, 0], [0, 250, 0], [9, 9, 9]], [[0, 0, 250]] * 3], np.ones((16, 16, 1))
)
UPRIGHT = Image.fromarray(UPRIGHT_RGB.astype(np.uint8))
T = Image.Transpose
STORED_AS = [None, T.FLIP_LEFT_RIGHT, T.ROTATE_180, T.FLIP_TOP_BOTTOM]
STORED_AS += [T.TRANSPOSE, T.ROTATE_90, T.TRANSVERSE, T.ROTATE_270]


def assert_upright(path):
    assert np.abs(read_bgr(path)[8::16, 8::16, ::-1] - UPRIGHT_RGB[8::16, 8::16]).max() < 12


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation(tmp_path, orientation, suffix):
    exif, turn = Image.Exif(), STORED_AS[orientation - 1]
    exif[0x0112] = orientation
    (UPRIGHT if turn is None else UPRIGHT.transpose(turn)).save(tmp_path / f"a.{suffix}", exif=exif)
    assert_upright(tmp_path / f"a.{suffix}")


@pytest.mark.parametrize("mode, name", [("RGBA", "a.png"), ("CMYK", "a.jpg"), ("RGB", "茶 a.TIF")])
def test_other_colour_modes(tmp_path, mode, name):
    UPRIGHT.convert(mode).save(tmp_path / name)
    assert_upright(tmp_path / name)


def test_sixteen_bit_grey_keeps_its_brightness(tmp_path):
    Image.fromarray(np.full((8, 8), 100 << 8, np.uint16)).save(tmp_path / "a.png")
    assert (read_bgr(tmp_path / "a.png") == 100).all()


def test_bad_files_are_named(tmp_path, monkeypatch):
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    Image.fromarray(noise).save(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:-900])
    (tmp_path / "empty.jpg").touch()
    for name in ("cut.jpg", "empty.jpg", "absent.jpg"):
        with pytest.raises(ImageError, match=name):
            read_bgr(tmp_path / name)
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    with pytest.raises(ImageError, match="limit"):
        read_bgr(tmp_path / "whole.jpg")


def test_hidden_files_and_sidecars_are_not_photos(tmp_path):
    for name in ("b/2.JPG", "b/._2.JPG", "b/2.xmp", "Thumbs.db", ".trash/3.jpg", "1.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_files(tmp_path) == [tmp_path / "1.png", tmp_path / "b/2.JPG"]


def test_shrinking_does_not_alias():
    stripes = np.tile(np.uint8([0, 255])[:, None], (999, 500, 3))
    assert np.ptp(resize(stripes, 111, 111)) <= 1


def test_letterbox_keeps_the_shape_and_crops_survive_any_box():
    square, scale, corner = letterbox(np.zeros((100, 200, 3), np.uint8), 64, centred=True)
    assert (scale, corner) == (0.32, (0, 16))
    assert square[:, 0, 0].tolist() == [PAD_GREY] * 16 + [0] * 32 + [PAD_GREY] * 16
    boxes = np.array([[-9, -9, 0, 0], [63.9, 63.9, 99, 99], [5, 5, 5, 60]])
    assert leaf_crops(square, boxes, 8).shape == (3, 8, 8, 3)
