import av
import numpy as np
import pytest
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base, Interop

from teascout.media.colours import WIDE_PRIMARIES
from teascout.media.images import read_bgr
from tests.media.photo_forms import read_video, saved, write

LEAF_RGB = np.array([60, 150, 30])
LINEAR = np.where(LEAF_RGB > 10, ((LEAF_RGB / 255 + 0.055) / 1.055) ** 2.4, 0)
# From linear sRGB, at D65, and so without the profiles' own numbers.
IN_P3 = [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]] @ LINEAR
IN_ADOBE = [[0.7151, 0.2849, 0], [0, 1, 0], [0, 0.0412, 0.9588]] @ LINEAR


def plain(levels):
    return Image.new("RGB", (64, 64), tuple(np.rint(255 * levels).astype(int).tolist()))


P3 = plain(1.055 * IN_P3 ** (1 / 2.4) - 0.055)


def error_of(tmp_path, content):
    pixels = read_bgr(write(tmp_path, {"a.jpg": content}) / "a.jpg")
    return np.abs(pixels[..., ::-1] - LEAF_RGB).max()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"])
def test_display_p3_gives_the_colours_of_srgb(tmp_path, kind):
    options = {} if kind == "TIFF" else {"quality": 100}
    assert error_of(tmp_path, saved(P3, kind, **options)) > 20
    assert error_of(tmp_path, saved(P3, kind, icc_profile=WIDE_PRIMARIES[12], **options)) <= 5


def test_a_colour_space_that_is_only_named(tmp_path):
    assert error_of(tmp_path, saved(P3, "HEIF", quality=100, color_primaries=12)) <= 5
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.ColorSpace: 0xFFFF, IFD.Interop: {Interop.InteropIndex: "R03"}}
    adobe = plain(IN_ADOBE ** (256 / 563))
    assert error_of(tmp_path, saved(adobe, "JPEG", quality=100, exif=exif)) <= 5


def test_a_video_in_display_p3(tmp_path):
    with av.open(str(tmp_path / "a.mov"), "w") as container:
        stream = container.add_stream("libx264rgb", 10, {"crf": "0"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt, codec.color_primaries = 64, 64, "rgb24", 12
        container.mux([*stream.encode(av.VideoFrame.from_image(P3)), *stream.encode()])
    ((_, frame_bgr),) = read_video(tmp_path / "a.mov")
    assert np.abs(frame_bgr[..., ::-1] - LEAF_RGB).max() <= 2


def test_srgb_and_a_damaged_profile_change_nothing(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for profile in (srgb, WIDE_PRIMARIES[12][:150], b"?"):
        assert error_of(tmp_path, saved(plain(LEAF_RGB / 255), "PNG", icc_profile=profile)) == 0
