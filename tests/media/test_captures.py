import random
from dataclasses import replace
from datetime import datetime, timezone
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from teascout.core.errors import ImageError
from teascout.core.geo import Pose, moved
from teascout.inference.ground import project
from teascout.media.captures import Capture, capture_of, video_captures
from teascout.media.readings import seconds
from tests.media.photo_forms import write_video
from tests.media.photos import photo_capture

GIMBAL = {"GimbalYawDegree": "+84.10", "GimbalPitchDegree": "-30.0", "GimbalRollDegree": "+0.00"}


def photo(path, refs="NE", dji=None, elements=False, latitude=(26, 45, 0), longitude=(94, 12, 36)):
    exif = Image.Exif()
    exif[IFD.GPSInfo] = {
        GPS.GPSLatitude: latitude,
        GPS.GPSLongitude: longitude,
        GPS.GPSAltitude: 1900.0,
        **dict(zip((GPS.GPSLatitudeRef, GPS.GPSLongitudeRef), refs, strict=False)),
    }
    exif[IFD.Exif] = {
        Base.FocalLengthIn35mmFilm: 24,
        Base.DateTimeOriginal: "2026:03:01 10:30:00",
        Base.OffsetTimeOriginal: "+05:30",
    }
    form = "<drone-dji:{0}>{1}</drone-dji:{0}>" if elements else 'drone-dji:{0}="{1}"'
    xmp = " ".join(form.format(*field) for field in (dji or {}).items())
    Image.new("RGB", (32, 24)).save(path / "a.jpg", exif=exif, xmp=xmp.encode())
    return path / "a.jpg"


@pytest.mark.parametrize(
    "refs, north, east", [("NE", 1, 1), ("NW", 1, -1), ("SE", -1, 1), ("SW", -1, -1)]
)
def test_a_phone_photo_has_a_place_and_time_but_altitude_is_no_height(tmp_path, refs, north, east):
    assert photo_capture(photo(tmp_path, refs)) == Capture(
        Pose(north * 26.75, east * 94.21, focal_35mm=24),
        datetime(2026, 3, 1, 5, tzinfo=timezone.utc).timestamp(),
    )


@pytest.mark.parametrize("elements", [False, True])
@pytest.mark.parametrize(
    "fields, height",
    [
        ({"AbsoluteAltitude": "+1900.0"}, (None, None)),
        ({"RelativeAltitude": "+4.50"}, (4.5, "take-off")),
        ({"RelativeAltitude": "-12.0"}, (None, None)),
        ({"RelativeAltitude": "nan"}, (None, None)),
        (
            {"RelativeAltitude": "40", "LRFStatus": "Normal", "LRFTargetDistance": "6"},
            (3, "rangefinder"),
        ),
        (
            {"RelativeAltitude": "40", "LRFStatus": "TooFar", "LRFTargetDistance": "6"},
            (40, "take-off"),
        ),
    ],
)
def test_dji_heights_and_gimbal(tmp_path, fields, height, elements):
    pose = photo_capture(photo(tmp_path, dji=GIMBAL | fields, elements=elements)).pose
    assert pose == Pose(26.75, 94.21, *height, 84.1, -30, 0, 24)


@pytest.mark.parametrize(
    "fault",
    [{"refs": ""}, {"latitude": (0, 0, 0), "longitude": (0, 0, 0)}, {"latitude": (99, 0, 0)}],
)
def test_a_position_in_doubt_is_no_position(tmp_path, fault):
    assert photo_capture(photo(tmp_path, **fault)).pose == Pose(focal_35mm=24)


@pytest.mark.parametrize("doubt", [{GPS.GPSStatus: "V"}, {GPS.GPSHPositioningError: 1414.0}])
def test_a_position_that_the_camera_doubts_is_no_position(tmp_path, doubt):
    with Image.open(photo(tmp_path)) as image:
        (exif := image.getexif()).get_ifd(IFD.GPSInfo).update(doubt)
        image.save(tmp_path / "b.jpg", exif=exif)
    assert photo_capture(tmp_path / "b.jpg").pose == Pose(focal_35mm=24)


def pose_by(xmp):
    image = Image.new("RGB", (8, 8))
    image.info["xmp"] = f"<rdf:Description {xmp}</rdf:Description>".encode()
    return capture_of(image).pose


def elements(prefix, **values):
    return "".join(f"\n<{prefix}:{name}>{v}</{prefix}:{name}>" for name, v in values.items())


AIMED = {"yaw_deg": 120, "pitch_deg": -80, "roll_deg": 0}


@pytest.mark.parametrize(
    "xmp, pose",
    [
        (  # Autel
            'drone:GpsLatitude="26.75" drone:GpsLongtitude="94.2" drone:RelativeAltitude="+3.0"'
            ' drone:GimbalYawDegree="120" drone:GimbalPitchDegree="-80"'
            ' drone:GimbalRollDegree="0">',
            Pose(26.75, 94.2, 3, "take-off", **AIMED),
        ),
        (  # an older Autel
            'Camera:Yaw="120" Camera:Pitch="10" Camera:Roll="0" Camera:AboveGroundAltitude="3">',
            Pose(None, None, 3, "take-off", **AIMED),
        ),
        (
            ">"
            + elements("Camera", Pitch=11, AboveGroundAltitude="786432/262144")
            + elements("drone-parrot", CameraYawDegree=120, CameraPitchDegree=-80)
            + elements("drone-parrot", CameraRollDegree=0, DroneYawDegree=5),
            Pose(None, None, 3, "take-off", **AIMED),
        ),
        (
            'drone-skydio:Latitude="26.75" drone-skydio:Longitude="94.2">'
            '<drone-skydio:VehicleOrientationNED drone-skydio:Pitch="1" drone-skydio:Yaw="2"/>'
            '<drone-skydio:CameraOrientationNED drone-skydio:Roll="0" drone-skydio:Pitch="-80"'
            ' drone-skydio:Yaw="120"/><drone-skydio:CameraOrientationFLU drone-skydio:Pitch="80"/>',
            Pose(26.75, 94.2, **AIMED),
        ),
        (
            '><drone-skydio:CameraOrientationNED rdf:parseType="Resource">'
            + elements("drone-skydio", Roll=0, Pitch=-80, Yaw=120)
            + "</drone-skydio:CameraOrientationNED>",
            Pose(**AIMED),
        ),
        ('exif:GPSLatitude="0,22.5S" exif:GPSLongitude="35,15,0E">', Pose(-0.375, 35.25)),
        (" ".join(f'drone-dji:{name}="+0.00"' for name in GIMBAL) + ">", Pose()),
    ],
)
def test_each_makers_xmp(xmp, pose):
    assert pose_by(xmp) == pose


def test_an_airframe_that_rolls_right_looks_left():
    pose = pose_by('Camera:Yaw="0" Camera:Pitch="0" Camera:Roll="45">')
    pose = replace(pose, latitude=0.0, longitude=10.0, height_m=10.0, focal_35mm=24.0)
    centre, top = project(pose, 400, 300, np.array([(200, 150), (200, 0)]))
    assert (centre.latitude, centre.longitude) == pytest.approx(moved(0, 10, -10, 0), abs=2e-7)
    assert top.latitude > centre.latitude and top.longitude == centre.longitude


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.bmp"])
def test_a_photo_without_metadata(tmp_path, name):
    Image.new("RGB", (8, 8)).save(tmp_path / name)
    assert photo_capture(tmp_path / name) == Capture()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_metadata_never_raises(tmp_path):
    path, rng = photo(tmp_path, dji=GIMBAL), random.Random(0)
    whole = path.read_bytes()
    for _ in range(400):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[rng.randrange(20, 400)] = rng.randrange(256)
        path.write_bytes(damaged)
        try:
            image = Image.open(path)
        except (OSError, ValueError, Image.DecompressionBombError):
            continue  # no photo any more, which `scan` reports
        with image:
            pose = capture_of(image).pose
        assert pose.place is None or (abs(pose.latitude) < 90 and abs(pose.longitude) <= 180)


def video(path, *cues, newline="\n"):
    blocks = (
        f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{c}\n\n" for n, c in enumerate(cues)
    )
    (path / "DJI_0001.SRT").write_text("".join(blocks), "utf-8-sig", newline=newline)
    return video_captures(path / "DJI_0001.MP4")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "cue, pose",
    [
        (
            "[focal_len: 24.00] [latitude: -0.37] [longitude: 35.3] [rel_alt: 3.500 abs_alt: 2100]"
            " [gb_yaw: 12.5 gb_pitch: -89.9 gb_roll: 0.0]",
            Pose(-0.37, 35.3, 3.5, "take-off", 12.5, -89.9, 0, 24),
        ),
        (
            "[focal_len : 240] [latitude : -0.37] [longtitude : 35.3] [altitude: 2100.0]",
            Pose(-0.37, 35.3, focal_35mm=24),
        ),
        (
            "F/2.8, GPS (35.3000, -0.3700, 26), D 49.16m, H 4.00m, H.S 4.81m/s",
            Pose(-0.37, 35.3, 4, "take-off"),
        ),
        ("HOME(35.1,-0.1)\nGPS(35.3,-0.37,16) BAROMETER:1.9", Pose(-0.37, 35.3)),
        ("GPS(-0.37,35.3,0.0M) BAROMETER:2100.3M", Pose(-0.37, 35.3)),
        (
            "[latitude: 0.000000] [longitude: 0.000000] [rel_alt: 1.0]",
            Pose(None, None, 1, "take-off"),
        ),
        (
            "RTK (94.2, 26.75, 15), HOME (94.1, 26.7, 90.00m), D 10.00m, H 5.80m, H.S 0.00m/s,"
            " F.PRY (2.7°, -7.0°, 100.1°), G.PRY (-80.0°, 0.5°, 110.4°)",
            Pose(26.75, 94.2, 5.8, "take-off", 110.4, -80, 0.5),
        ),
        ("HOME(W: 1.0, N: 2.0)\nGPS(W: 47.8, S: 24.5, 174.21m)", Pose(-24.5, -47.8)),
        ("GPS(N:26.75,E:94.2,120.00m)", Pose(26.75, 94.2)),
        ("GPS(26.75,94.2,16)", Pose(26.75, 94.2)),
        ("GPS (35.3, -0.37, 26), H 10.0ft", Pose(-0.37, 35.3, 3.048, "take-off")),
        (
            "[rel_alt: 2.0] [gb_yaw: 0.0 gb_pitch: 0.0 gb_roll: 0.0]",
            Pose(None, None, 2, "take-off"),
        ),
        ("Somebody speaks.", Pose()),
    ],
)
def test_srt_dialects(tmp_path, cue, pose, newline):
    assert video(tmp_path, cue, newline=newline)(0.5).pose == pose


def test_each_frame_takes_its_own_cue_and_none_after_they_end(tmp_path):
    cues = [f"2026-03-01 10:30:0{n}.000\n[latitude: 1.{n}] [longitude: 2.0]" for n in range(3)]
    at = video(tmp_path, *cues)
    assert [at(s).pose.latitude for s in (0, 0.9, 1, 2.5)] == [1.0, 1.0, 1.1, 1.2]
    assert at(9) == Capture(Pose(), datetime(2026, 3, 1, 10, 30, 9).timestamp())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_autels_ass_file(tmp_path, encoding):
    cue = r"HOME(-7.5, 3.5) 2026.3.1 9:49:24\NGPS(W: -17.-96, N: 33.63, -37) ReH:3 \NISO:100"
    text = f"[Events]\nDialogue: 0,0:00:04.00,0:00:05.00,Default,,0,0,0,,{cue}\n"
    (tmp_path / "a.ASS").write_text(text, encoding)
    assert video_captures(tmp_path / "a.MOV")(4) == Capture(
        Pose(33.63, -17.96, 3, "take-off"), datetime(2026, 3, 1, 9, 49, 24).timestamp()
    )


def test_subtitles_inside_the_video_beat_its_starting_place(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as file:
        file.metadata["location"] = "+01.0000+002.0000/"
        stream, track = file.add_stream("mpeg4", 1), file.add_mux_stream("mov_text")
        stream.codec_context.width = stream.codec_context.height = 32
        for second in range(3):
            file.mux(stream.encode(av.VideoFrame(32, 32)))
            text = f"GPS (35.{second}, -0.37, 26), H 4.00m".ljust(ord("0")).encode()
            packet = av.Packet(len(text).to_bytes(2, "big") + text)
            packet.stream, packet.time_base = track, Fraction(1)
            packet.pts, packet.dts, packet.duration = second, second, 1
            file.mux(packet)
        file.mux(stream.encode())
    at = video_captures(tmp_path / "a.mp4")
    assert [at(s).pose.place for s in (0.5, 2.5, 9)] == [(-0.37, 35.0), (-0.37, 35.2), None]


APPLE = "com.apple.quicktime.location."


@pytest.mark.parametrize(
    "name, tags, place",
    [
        ("a.mov", {f"{APPLE}ISO6709": "+06.9510+080.7510+1200.000/"}, (6.951, 80.751)),
        ("a.mov", {"location": "-00.3750+035.2500/"}, (-0.375, 35.25)),  # Android's atom
        ("a.3gp", {"location": "-24.5000-047.7500/"}, (-24.5, -47.75)),
        ("a.mkv", {"LOCATION": "+6.951+80.751"}, (6.951, 80.751)),
        ("a.mkv", {"LOCATION": "+2645.0+09412.6/"}, (26.75, 94.21)),
        ("a.mkv", {"LOCATION": "+264500-0941236/"}, (26.75, -94.21)),
        ("a.mov", {"location": "+00.0000+000.0000/"}, None),
        ("a.mov", {"location": "Nuwara Eliya"}, None),
        ("a.mov", {"location": "+06.9+080.7/", "make": "DJI"}, None),
        ("a.mov", {f"{APPLE}ISO6709": "+06.9+080.7/", f"{APPLE}accuracy.horizontal": "1414"}, None),
    ],
)
def test_a_phones_video_has_the_place_in_its_tags(tmp_path, name, tags, place):
    options = {"movflags": "use_metadata_tags"} if APPLE in str(tags) else {}
    frames = [np.zeros((32, 32, 3), np.uint8)]
    file = write_video(tmp_path / name, frames, metadata=tags, **options)
    assert video_captures(file)(60).pose.place == place


def test_subtitles_that_cannot_be_read_are_an_error(tmp_path):
    (tmp_path / "a.srt").write_text("Not found")
    with pytest.raises(ImageError, match="holds no subtitles"):
        video_captures(tmp_path / "a.mp4")


def test_a_video_without_subtitles_has_its_containers_time(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as file:
        file.metadata["creation_time"] = "2026-03-01T05:00:00Z"
        stream = file.add_stream("mpeg4", 10, width=32, height=32)
        file.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
        file.mux(stream.encode())
    began = datetime(2026, 3, 1, 5, tzinfo=timezone.utc)
    assert video_captures(tmp_path / "a.mp4")(2) == Capture(Pose(), began.timestamp() + 2)


@pytest.mark.parametrize("offset", ["+05:30\0", "+05:30 ", b"+05:30", ".123+0530"])
def test_a_utc_offset_is_read_through_its_padding(offset):
    assert seconds("2026:03:01 10:00:00", offset) == seconds("2026:03:01 04:30:00", "Z")
