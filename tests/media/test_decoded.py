from dataclasses import replace
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from teascout.media.decoded import Converter, Decoded
from teascout.media.frames import Frame
from teascout.media.inputs import pictures_in
from tests.media.photo_forms import write_video

NOISE = np.random.default_rng(0).integers(256, size=(3, 4, 3), dtype=np.uint8)
PICTURE = cv2.resize(NOISE, (100, 60))  # so that rows are padded


def assert_same_shades(grey, image_bgr):
    expected = cv2.cvtColor(image_bgr, cv2.COLOR_BGR2GRAY)
    assert (grey.shape, grey.dtype) == (expected.shape, np.uint8)
    assert np.corrcoef(grey.ravel(), expected.ravel())[0, 1] > 0.98
    assert abs(grey.mean() - expected.mean()) < 8


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_size_and_grey_take_no_conversion_and_copies_share_one(tmp_path, monkeypatch, degrees):
    converted, convert = [], Converter.bgr
    monkeypatch.setattr(Converter, "bgr", lambda *args: converted.append(1) or convert(*args))
    (frame,) = pictures_in(write_video(tmp_path / "a.mov", [PICTURE], degrees, "mjpeg"))
    copy = replace(frame, number=7)
    assert (copy.width, copy.height) == (100, 60)
    assert_same_shades(copy.grey, PICTURE)
    assert not converted
    assert copy.image_bgr is frame.image_bgr
    assert len(converted) == 1


@pytest.mark.parametrize(
    "layout", ["yuv420p", "yuv422p10le", "nv12", "p010le", "yuyv422", "gbrp", "gray", "bgra"]
)
def test_grey_from_each_layout(layout):
    stored = av.VideoFrame.from_ndarray(PICTURE, "bgr24").reformat(format=layout)
    assert_same_shades(Frame(Decoded(stored, Converter())).grey, PICTURE)


def test_an_array_is_a_frame_too():
    frame = Frame(PICTURE)
    assert frame.image_bgr is PICTURE and (frame.width, frame.height) == (100, 60)
    assert_same_shades(frame.grey, PICTURE)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("size, aspect", [((50, 60), Fraction(2)), ((100, 30), Fraction(1, 2))])
def test_pixels_are_made_square(tmp_path, name, size, aspect):
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream("libx264", 10, {"crf": "5"})
        stream.codec_context.width, stream.codec_context.height = size
        stream.codec_context.sample_aspect_ratio = aspect
        stored = av.VideoFrame.from_ndarray(cv2.resize(PICTURE, size), "bgr24")
        container.mux([*stream.encode(stored), *stream.encode(stored), *stream.encode()])
    frame, _ = pictures_in(tmp_path / name)
    assert (frame.width, frame.height) == (100, 60)
    assert cv2.absdiff(frame.image_bgr, PICTURE).mean() < 4
    assert_same_shades(frame.grey, PICTURE)


def test_a_video_whose_colours_cannot_be_converted_is_named(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 10, {"x264-params": "colormatrix=YCgCo"})
        stream.codec_context.width, stream.codec_context.height = 100, 60
        container.mux([*stream.encode(av.VideoFrame(100, 60, "yuv420p")), *stream.encode()])
    (error,) = pictures_in(tmp_path / "a.mp4")
    assert "a.mp4: its colours" in str(error)
