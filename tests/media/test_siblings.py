import numpy as np
import pytest
from PIL import Image

from teascout.core.errors import ImageError
from teascout.edge.sources.watch import Quiet, WatchedFolder
from teascout.media.inputs import frame_of, media_files, pictures_in
from tests.edge.sources.helpers import until
from tests.media.photo_forms import CLUTTER, saved, write, write_video

FRAMES = [np.zeros((32, 32, 3), np.uint8)]
PICTURE = Image.new("RGB", (8, 8), "red")
SHOT = "DJI_20270104100000_0001"


def test_what_is_left_out_is_counted_and_told(tmp_path, caplog):
    judged = [f"{SHOT}_D.JPG", "IMG_0001.HEIC", "IMG_E0002.JPG", "row_T.jpg"]
    bands = [f"{SHOT}_MS_{band}.TIF" for band in ("G", "NIR", "R", "RE")]
    others = [f"{SHOT}_T.MP4", "IRX_0001.JPG", "IMG_E0001.JPG", "a.DNG", "a.LRF", "a.insv", "a.SRT"]
    write(tmp_path, CLUTTER | dict.fromkeys(judged + bands + others, ""))
    assert [file.name for file in media_files([tmp_path])] == judged
    assert sorted(line.partition(":")[0] for line in caplog.messages) == [
        "left out 1 file (camera raw)",
        "left out 1 file (not named as a photo or video)",
        "left out 1 file (the edited copy of another)",
        "left out 1 file (the preview of a video)",
        "left out 6 files (thermal or multispectral)",
    ]
    assert "a.insv" in caplog.text and "and 3 more" in caplog.text


def test_a_live_photo_is_one_picture(tmp_path):
    live = {"metadata": {"com.apple.quicktime.content.identifier": "A1"}}
    write(tmp_path, {"1.HEIC": "", "2.JPG": ""})
    for name, options in {"1.MOV": live, "2.MOV": {}, "3.MOV": live}.items():
        write_video(tmp_path / name, FRAMES, movflags="use_metadata_tags", **options)
    assert [file.name for file in media_files([tmp_path])] == ["1.HEIC", "2.JPG", "2.MOV", "3.MOV"]


def test_a_watched_folder_tells_once_what_it_leaves_out(tmp_path):
    write(tmp_path, {"a.dng": ""})
    with WatchedFolder(tmp_path, Quiet(photo_s=0.01)) as source:
        (told,) = until(lambda: source.read() or source.events())
        assert told.kind == "left out" and "a.dng" in told.detail
        write(tmp_path, {"a.jpg": saved(PICTURE, "JPEG")})
        assert until(source.read) == [tmp_path / "a.jpg"] and not source.events()


@pytest.mark.parametrize(
    "xmp, infrared",
    [
        (' drone-dji:ImageSource="InfraredCamera"', True),
        (' drone-dji:ImageSource="MS_NIR_CAMERA"', True),
        ("<drone-skydio:CameraSource>INFRARED</drone-skydio:CameraSource>", True),
        ("<Camera:BandName>\n <rdf:Seq>\n  <rdf:li>LWIR</rdf:li>", True),
        ("<Camera:BandName><rdf:Seq><rdf:li>Red</rdf:li><rdf:li>Green</rdf:li>", False),
        (' drone-dji:ImageSource="WideCamera"', False),
    ],
)
def test_a_renamed_thermal_photo_is_known_by_its_metadata(tmp_path, xmp, infrared):
    write(tmp_path, {"a.jpg": saved(PICTURE, "JPEG", xmp=xmp.encode())})
    assert frame_of(tmp_path / "a.jpg").infrared == infrared


def test_such_files_are_known_when_they_are_named(tmp_path):
    jpeg = saved(PICTURE, "JPEG")
    flir = jpeg[:2] + b"\xff\xe1\0\x0aFLIR\0\1\0\0" + jpeg[2:]
    write(tmp_path, {"IRX_0001.JPG": jpeg, "flir.jpg": flir, "a.dng": saved(PICTURE, "TIFF")})
    (frame,) = pictures_in(write_video(tmp_path / f"{SHOT}_T.MP4", FRAMES))
    assert frame.infrared
    assert frame_of(tmp_path / "IRX_0001.JPG").infrared and frame_of(tmp_path / "flir.jpg").infrared
    with pytest.raises(ImageError, match="camera raw"):
        frame_of(tmp_path / "a.dng")
