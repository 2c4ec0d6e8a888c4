import os

import av
import numpy as np
import pytest

from teascout.core.errors import ImageError
from teascout.media import video
from teascout.media.captures import video_captures
from teascout.media.inputs import media_files
from tests.media.photo_forms import read_video, write, write_video

FRAMES = list(np.random.default_rng(0).integers(256, size=(20, 32, 48, 3), dtype=np.uint8))
CONTAINERS = [
    ("a.mp4", {"movflags": "faststart"}),
    ("a.mov", {}),
    ("a.mkv", {}),
    ("a.avi", {"codec": "mjpeg"}),
]


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_the_rotation_flag_is_obeyed(tmp_path, degrees):
    times_s, frames = zip(
        *read_video(write_video(tmp_path / "a.MOV", FRAMES, degrees)), strict=True
    )
    assert np.array_equal(frames, FRAMES)
    assert times_s == pytest.approx(np.arange(20) / 10)


def test_a_phones_hdr_gives_the_colours_of_an_ordinary_video(tmp_path):
    """BT.2100's HLG, with white at 203 of 1000 cd/m2 as BT.2408 has it."""
    leaf_rgb = np.array([90, 150, 40])
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
    shown = to_bt2020 @ (leaf_rgb / 255) ** 2.4 * 0.203
    scene = shown * (shown @ [0.2627, 0.678, 0.0593]) ** (-0.2 / 1.2)
    red, _, blue = signal = np.where(
        scene <= 1 / 12,
        np.sqrt(3 * scene),
        0.17883277 * np.log(np.abs(12 * scene - 0.28466892)) + 0.55991073,
    )
    luma = signal @ [0.2627, 0.678, 0.0593]
    yuv = 64 + 876 * luma, 512 + 896 * (blue - luma) / 1.8814, 512 + 896 * (red - luma) / 1.4746
    with av.open(str(tmp_path / "a.mov"), "w") as container:
        stream = container.add_stream("libx264", 10, {"crf": "1"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = 64, 64, "yuv420p10le"
        codec.color_trc, codec.color_primaries, codec.colorspace = 18, 9, 9
        frame = av.VideoFrame(64, 64, "yuv420p10le")
        for plane, value in zip(frame.planes, yuv, strict=True):
            plane.update(np.full(plane.buffer_size // 2, round(value), np.uint16))
        container.mux([*stream.encode(frame), *stream.encode()])
    ((_, frame_bgr),) = read_video(tmp_path / "a.mov")
    assert np.abs(frame_bgr[32, 32, ::-1] - leaf_rgb).max() <= 4


@pytest.mark.parametrize("name, options", CONTAINERS)
def test_a_cut_off_video_gives_what_it_has_and_says_so(tmp_path, name, options):
    file = write_video(tmp_path / name, FRAMES, **options)
    content, whole = file.read_bytes(), [frame for _, frame in read_video(file)]
    assert len(whole) == 20
    with av.open(str(file)) as container:
        between_frames = list(container.demux())[10].pos
    for length in (0, 20, between_frames, *(len(content) * k // 10 for k in range(1, 7))):
        file.write_bytes(content[:length])
        frames = []
        with pytest.raises(ImageError, match=name):
            for _, frame in read_video(file):
                frames.append(frame)
        assert np.array_equal(frames, whole[: len(frames)])
    assert frames or name == "a.mov"  # whose index comes last


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_sound_that_outlasts_the_picture_is_no_damage(tmp_path, name):
    with av.open(str(tmp_path / name), "w") as container:
        picture, sound = container.add_stream("h264", 10), container.add_stream("aac", 8000)
        picture.codec_context.width, picture.codec_context.height = 48, 32
        for frame in FRAMES[:3]:
            container.mux(picture.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        silence = av.AudioFrame.from_ndarray(np.zeros((2, 24000), np.float32), "fltp", "stereo")
        silence.sample_rate, silence.pts = 8000, 0
        container.mux([*picture.encode(), *sound.encode(silence), *sound.encode()])
    assert len(list(read_video(tmp_path / name))) == 3


def test_a_title_in_another_encoding_does_no_harm(tmp_path):
    metadata = {"title": "cafe", "creation_time": "2026-03-01T00:00:00Z"}
    file = write_video(tmp_path / "a.mkv", FRAMES, metadata=metadata)
    file.write_bytes(file.read_bytes().replace(b"cafe", b"caf\xe9"))
    assert (len(list(read_video(file))), video_captures(file)(0).time_s) == (20, 1772323200)


def test_a_playlist_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(write_video(tmp_path / "a.mp4", FRAMES).parent)
    write(tmp_path, {"list.mp4": "ffconcat version 1.0\nfile a.mp4\n"})
    with pytest.raises(ImageError, match=r"list\.mp4"):
        next(read_video(tmp_path / "list.mp4"))


def test_frames_over_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(video, "MAX_FRAME_PIXELS", 1000)
    with pytest.raises(ImageError, match="limit"):
        next(read_video(write_video(tmp_path / "a.mp4", FRAMES)))


@pytest.mark.parametrize(
    "name, codec",
    [
        ("a.h264", "libx264"),
        ("a.265", "libx265"),
        ("a.MPG", "mpeg2video"),
        ("a.ts", "libx264"),
        ("a.wmv", "wmv2"),
        ("a.flv", "flv"),
        ("a.mjpeg", "mjpeg"),
    ],
)
def test_other_endings_are_found_and_timed_from_zero(tmp_path, name, codec):
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream(codec, 25)
        stream.codec_context.width, stream.codec_context.height = 96, 64
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for frame in FRAMES[:6]:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        container.mux(stream.encode())
    (file,) = media_files([tmp_path])
    assert [at_s for at_s, _ in read_video(file)] == pytest.approx(np.arange(6) / 25)


def test_an_interlaced_frame_shows_one_moment(tmp_path):
    combed = np.zeros((64, 64, 3), np.uint8)
    combed[::2] = 200
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "5", "flags": "+ildct"})
        stream.codec_context.width = stream.codec_context.height = 64
        frame = av.VideoFrame.from_ndarray(combed, "bgr24")
        container.mux([*stream.encode(frame), *stream.encode(frame), *stream.encode()])
    _, frame_bgr = next(read_video(tmp_path / "a.mkv"))
    assert frame_bgr.shape == combed.shape and frame_bgr.min() > 190


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.mp4")
    with pytest.raises(ImageError, match="not a file"):
        next(read_video(tmp_path / "a.mp4"))
