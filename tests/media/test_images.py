import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from teascout.core.errors import ImageError
from teascout.media.images import TURNS, find_files, read_bgr, read_small_bgr, stored_shape
from tests.media.photo_forms import (
    CLUTTER,
    exact_forms,
    grey_press_profile,
    lossy_forms,
    saved,
    turned,
    write,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL")  # pytest resets the filters

BLOCKS = [[[250, 0, 0], [0, 250, 0], [9, 9, 9]], [[0, 0, 250]] * 3]
UPRIGHT_RGB = np.kron(BLOCKS, np.ones((64, 64, 1))).astype(np.uint8)
UPRIGHT = Image.fromarray(UPRIGHT_RGB)
NOISE = Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8))
KINDS = ["JPEG", "PNG", "TIFF", "WEBP", "BMP", "HEIF", "AVIF"]


def read(tmp_path, content):
    return read_bgr(write(tmp_path, {"a.jpg": content}) / "a.jpg")


@pytest.mark.parametrize("forms, tolerance", [(exact_forms, 0), (lossy_forms, 4)])
def test_every_form_gives_the_upright_pixels_and_size(tmp_path, forms, tolerance):
    for file in find_files(write(tmp_path, forms(UPRIGHT))):
        pixels = read_bgr(file)
        assert pixels.shape == UPRIGHT_RGB.shape, file
        assert np.abs(pixels[32::64, 32::64, ::-1] - np.array(BLOCKS)).max() <= tolerance, file
        assert pixels.flags.c_contiguous and pixels.flags.writeable
        width, height, orientation = stored_shape(file)
        assert ((height, width) if TURNS[orientation][0] else (width, height)) == UPRIGHT.size, file


def test_a_small_copy_is_upright_too(tmp_path):
    write(tmp_path, {"a.jpg": turned(UPRIGHT, 6, "JPEG", subsampling=0)})
    small = read_small_bgr(tmp_path / "a.jpg", 16)
    assert small.shape == (16, 24, 3)
    assert np.abs(small[4::8, 4::8, ::-1] - np.array(BLOCKS)).max() < 5


@pytest.mark.parametrize(
    "image, kind",
    [
        (Image.new("L", (64, 64), 100), "JPEG"),
        (Image.new("L", (64, 64), 100), "HEIF"),
        (Image.new("LA", (8, 8), (100, 255)), "PNG"),
        (Image.new("L", (8, 8), 100).convert("P"), "PNG"),
        (Image.new("I;16", (8, 8), 100 * 257), "PNG"),
        (Image.new("I;16B", (8, 8), 100 * 257), "TIFF"),
        (Image.new("I;16", (64, 64), 100 * 257), "HEIF"),
    ],
)
def test_grey_keeps_its_brightness(tmp_path, image, kind):
    pixels = read(tmp_path, saved(image, kind))
    assert pixels.shape == (*image.size, 3)
    assert np.abs(pixels.astype(int) - 100).max() <= 1


def test_what_was_erased_is_white(tmp_path):
    cut_out = NOISE.convert("RGBA")
    cut_out.putalpha(Image.fromarray(np.tri(64, dtype=np.uint8) * 255))
    expected = np.where(np.tri(64)[..., None], np.asarray(NOISE)[..., ::-1], 255)
    assert (read(tmp_path, saved(cut_out, "PNG")) == expected).all()


def test_inks_are_read_by_their_profile(tmp_path):
    cyan = Image.new("CMYK", (8, 8), (255, 0, 0, 0))
    grey = read(tmp_path, saved(cyan, "JPEG", icc_profile=grey_press_profile()))
    assert np.ptp(grey) <= 2
    assert read(tmp_path, saved(cyan, "JPEG", icc_profile=b"?"))[0, 0].tolist() == [255, 255, 0]


@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_off_photo_is_refused_wherever_it_ends(tmp_path, kind):
    content = saved(NOISE, kind)
    for length in np.linspace(0, len(content) - 40, 25).astype(int):
        with pytest.raises(ImageError, match=r"a\.jpg: cut off"):
            read(tmp_path, content[:length])


def test_neither_a_thumbnail_nor_zeros_make_a_cut_off_jpeg_whole(tmp_path):
    content = saved(NOISE, "JPEG", exif=b"Exif\0\0" + saved(NOISE, "JPEG"))
    for rest in (b"", bytes(900)):
        with pytest.raises(ImageError, match="cut off"):
            read(tmp_path, content[:-900] + rest)


@pytest.mark.parametrize("kind", KINDS)
def test_any_damage_gives_pixels_or_an_image_error(tmp_path, kind):
    content = turned(NOISE, 6, kind)

    @settings(derandomize=True, deadline=None, database=None, max_examples=40)
    @given(st.dictionaries(st.integers(0, 500), st.integers(0, 255), min_size=1, max_size=4))
    def check(changes):
        try:
            pixels = read(tmp_path, bytes(changes.get(at, b) for at, b in enumerate(content)))
        except ImageError as error:
            assert "a.jpg" in str(error)
        else:
            assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)

    check()


def test_an_orientation_of_any_wrong_type_does_not_cost_the_photo(tmp_path):
    content = bytearray(turned(NOISE, 6, "JPEG"))
    tag = content.index(b"\x01\x12")
    for content[tag + 3], content[tag + 7] in np.ndindex(14, 3):  # its type, and its count
        assert read(tmp_path, content).shape == (64, 64, 3)


def test_other_files_are_named(tmp_path):
    eps, floats = saved(NOISE, "EPS"), saved(Image.new("F", (8, 8), 0.5), "TIFF")
    write(tmp_path, {"eps.jpg": eps, "floats.tif": floats})
    os.mkfifo(tmp_path / "pipe.jpg")
    causes = {"eps.jpg": "known format", "pipe.jpg": "known format", "floats.tif": "32-bit"}
    for name, cause in {**causes, "absent.jpg": "No such file"}.items():
        with pytest.raises(ImageError, match=f"{name}: .*{cause}"):
            read_bgr(tmp_path / name)


def test_a_jpeg_does_not_load_the_heic_library(tmp_path):
    write(tmp_path, {"a.jpg": saved(NOISE, "JPEG")})
    script = (
        "import pathlib, sys; from teascout.media import images, inputs;"
        "images.read_bgr(inputs.media_files([pathlib.Path(sys.argv[1])])[0]);"
        "assert not {'pillow_heif', 'av'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_hidden_files_bins_and_sidecars_are_not_photos(tmp_path):
    write(tmp_path, {**CLUTTER, "b/2.JPG": "", "b.png": "", "1.png": "", "c.jpg/jpg": ""})
    assert find_files(tmp_path) == [tmp_path / "1.png", tmp_path / "b/2.JPG", tmp_path / "b.png"]


def test_linked_folders_are_searched_once(tmp_path):
    write(tmp_path, {"set/day/1.jpg": "", "card/2.jpg": "", "3.jpg": ""})
    links = {"card": "../card", "same": "../card", "latest": "day", "up": "..", "loop": "loop"}
    for name, target in links.items():
        (tmp_path / "set" / name).symlink_to(target)
    assert find_files(tmp_path / "set") == [tmp_path / "set/card/2.jpg", tmp_path / "set/day/1.jpg"]


def test_a_folder_that_cannot_be_listed_is_not_passed_over(tmp_path, monkeypatch):
    def scandir(place, real=os.scandir):  # permissions do not stop root, as whom tests may run
        if os.fspath(place).endswith("locked"):
            raise PermissionError(13, "Permission denied", place)
        return real(place)

    write(tmp_path, {"locked/1.jpg": ""})
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        (found,) = find_files(tmp_path)
    with pytest.raises(ImageError, match="locked"):
        read_bgr(found)
