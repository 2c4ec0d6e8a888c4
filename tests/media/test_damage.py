import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from teascout.core.errors import ImageError
from teascout.media.images import read_bgr
from tests.media.photo_forms import saved, write

RNG = np.random.default_rng(0)
ROUGH = cv2.resize(RNG.integers(30, 256, (120, 160, 3), np.uint8), (320, 240))
JPEGS = [{}, {"optimize": True}, {"progressive": True}, {"restart_marker_rows": 1}]


def read(tmp_path, content):
    return read_bgr(write(tmp_path, {"a.jpg": content}) / "a.jpg")


def holed(content, filling):
    for start in (len(content) * tenths // 10 for tenths in range(2, 8)):
        yield content[:start] + filling + content[start + len(filling) :]


@pytest.mark.parametrize("options", JPEGS)
@pytest.mark.parametrize("filling", [bytes(4096), bytes(512), RNG.bytes(4096)], ids=len)
def test_a_jpeg_with_a_hole_is_refused(tmp_path, options, filling):
    for content in holed(saved(Image.fromarray(ROUGH), "JPEG", quality=90, **options), filling):
        with pytest.raises(ImageError, match=r"a\.jpg: cut off or damaged"):
            read(tmp_path, content)


@pytest.mark.parametrize("options", JPEGS)
def test_a_plain_background_is_no_hole(tmp_path, options):
    picture = Image.new("RGB", (1600, 1200), "white")
    picture.paste(Image.fromarray(ROUGH), (600, 500))
    content = saved(picture, "JPEG", exif=b"Exif\0\0" + bytes(5000), **options)
    assert read(tmp_path, content + bytes(5000)).shape == (1200, 1600, 3)


def test_zeros_that_pad_a_jpeg_up_to_its_end_are_no_hole(tmp_path):
    whole = saved(Image.fromarray(ROUGH), "JPEG")
    assert (read(tmp_path, whole[:-2] + bytes(700) + whole[-2:]) == read(tmp_path, whole)).all()


@pytest.mark.parametrize("kind", ["WEBP", "HEIF", "AVIF", "PNG"])
def test_other_formats_with_a_hole_are_refused(tmp_path, kind):
    padded = Image.Exif()
    padded[0xEA1C] = bytes(2000)
    whole = saved(Image.fromarray(ROUGH), kind, exif=padded.tobytes(), speed=10)
    assert read(tmp_path, whole).shape == ROUGH.shape
    for content in (*holed(whole, bytes(4096)), whole[:-9000] + bytes(9000)):
        with pytest.raises(ImageError, match="cut off"):
            read(tmp_path, content)


@pytest.mark.parametrize("kind", ["TIFF", "BMP"])
@pytest.mark.parametrize("written", [0.1, 0.5, 0.95])
def test_a_copy_that_reserved_its_space_and_stopped_is_refused(tmp_path, kind, written):
    whole = saved(Image.fromarray(ROUGH), kind)
    with pytest.raises(ImageError, match="not written"):
        read(tmp_path, whole[: int(written * len(whole))].ljust(len(whole), b"\0"))


def test_a_tiff_whose_strips_are_listed_as_text_is_refused(tmp_path):
    content = saved(Image.fromarray(ROUGH), "TIFF")
    with pytest.raises(ImageError, match="damaged"):
        read(tmp_path, content.replace(b"\x17\x01\x04\x00", b"\x17\x01\x02\x00", 1))


def test_black_borders_and_corners_are_written(tmp_path):
    boxed = cv2.copyMakeBorder(ROUGH, 40, 40, 0, 0, cv2.BORDER_CONSTANT)
    tapered = ROUGH * np.triu(np.ones(ROUGH.shape[:2], np.uint8), 100)[..., None]
    for picture in (boxed, tapered, 0 * ROUGH):
        assert (read(tmp_path, saved(Image.fromarray(picture), "TIFF"))[..., ::-1] == picture).all()


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_photo_too_large_for_the_memory_is_named(tmp_path, kind):
    write(tmp_path, {"a.jpg": saved(Image.new("L", (6000, 6000)), kind, compress_level=1)})
    script = (
        "import pathlib, resource, sys; from teascout.media.images import read_bgr;"
        "pages = int(open('/proc/self/statm').read().split()[0]);"
        "resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + 5 * 10**7, -1));"
        "read_bgr(pathlib.Path(sys.argv[1]))"
    )
    command = [sys.executable, "-c", script, tmp_path / "a.jpg"]
    said = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()[-1]
    assert "ImageError" in said and "a.jpg: too large for the free memory" in said
