"""Real GStreamer. Only the Jetson's two elements are stood in for."""

import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from teascout.edge.sources import SourceError, gstreamer, jetson, open_source
from tests.edge.sources.helpers import PATIENT, assert_red, card, event, next_frame, until
from tests.edge.sources.rtsp_server import PASSWORD, RtspServer

DEBIAN_GI = Path("/usr/lib/python3/dist-packages/gi")
RED = "videotestsrc is-live=true pattern=red"


@pytest.fixture(scope="module", autouse=True)
def _bindings(tmp_path_factory):
    """The environment's own bindings; failing those, Debian's, and nothing else of Debian's."""
    folder = tmp_path_factory.mktemp("bindings")
    (folder / "gi").symlink_to(DEBIAN_GI)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path, str(folder)])
        try:
            gstreamer.load_gstreamer()
        except SourceError:
            lack = "needs PyGObject: run .ci/system-packages and .ci/gstreamer-bindings"
            if os.environ.get("TEASCOUT_REQUIRE_GSTREAMER"):
                pytest.fail(lack)
            pytest.skip(lack)
        yield


@pytest.mark.parametrize(
    "rest",
    [
        "video/x-raw,format=I420,width=322,height=242",
        "video/x-raw,format=RGB,width=322,height=242",  # its rows are padded
        "video/x-raw,width=322,height=242 ! videoconvert ! video/x-raw,format=BGR ! appsink drop=1",
    ],
)
def test_red_card(rest):
    with open_source(f"gst:{RED} ! {rest}", patience=PATIENT) as source:
        image = next_frame(source).image_bgr
    assert image.shape == (242, 322, 3)
    assert_red(image)


@pytest.mark.parametrize(
    "caps",
    [
        "NV12,width=322,height=244,colorimetry=bt709",
        "NV12,width=1280,height=720,colorimetry=bt601",
        "NV12,width=1280,height=720",
        "I420,width=321,height=241",
        "YUY2,width=320,height=240",
    ],
)
def test_a_leafs_green_in_each_coding(caps):
    green = "videotestsrc is-live=true pattern=solid-color foreground-color=0xff3c961e"
    with open_source(f"gst:{green} ! video/x-raw,format={caps}", patience=PATIENT) as source:
        assert np.abs(next_frame(source).image_bgr - np.array([30, 150, 60])).max() <= 4


@pytest.fixture
def without_nvidia(monkeypatch):
    """The text that stands in for each of NVIDIA's."""
    swaps = {"nvarguscamerasrc sensor-id=1": RED, "(memory:NVMM)": "", "nvvidconv": "videoconvert"}
    build = gstreamer.GstCamera.__init__

    def swapped(camera, text):
        for nvidias, ours in swaps.items():
            text = text.replace(nvidias, ours)
        build(camera, text)

    monkeypatch.setattr(gstreamer.GstCamera, "__init__", swapped)
    monkeypatch.setattr("teascout.edge.sources._SETTLE_S", 0)
    return swaps


def test_the_csi_sensor_itself_is_asked_for_the_size(without_nvidia):
    with open_source("csi:1,160x120", patience=PATIENT) as source:
        image = next_frame(source).image_bgr
    assert image.shape == (120, 160, 3)  # and nothing in the pipeline scales
    assert_red(image)


def test_a_csi_camera_that_worked_and_stays_lost_needs_a_new_process(without_nvidia, tmp_path):
    argus = tmp_path / "argus"
    sensor = f"filesrc location={argus} blocksize={160 * 120 * 3 // 2}"
    without_nvidia["nvarguscamerasrc sensor-id=1"] = sensor
    with open_source("csi:1,160x120", patience=PATIENT) as source:
        until(lambda: source.health().reconnects > 4)
        assert source.health().state == "lost"  # it has never been plugged in
        argus.write_bytes(bytes(160 * 120 * 3 // 2))
        next_frame(source)
        argus.unlink()
        assert "nvargus-daemon" in event(source, "stuck").detail


@pytest.mark.parametrize("decoder_works", [True, False])
def test_a_jetson_reads_rtsp_by_its_decoder_or_else_by_the_cpu(
    without_nvidia, tmp_path, monkeypatch, capfd, decoder_works
):
    find = gstreamer.load_gstreamer().ElementFactory.find
    if not (shutil.which("mediamtx") and find("rtspsrc") and find("avdec_h264")):
        pytest.skip("needs mediamtx and GStreamer's plugins: run .ci/system-packages")
    monkeypatch.setattr(jetson, "RELEASE_FILE", tmp_path)
    if not decoder_works:
        without_nvidia["nvvidconv"] = "identity error-after=1 ! videoconvert"
    with (
        RtspServer(tmp_path, lambda _: card()) as server,
        open_source(server.url, patience=PATIENT) as source,
    ):
        frame = next_frame(source)
    assert_red(frame.image_bgr)
    assert frame.pixels._frame.format.name == ("bgra" if decoder_works else "yuv420p")
    assert PASSWORD not in f"{source.events()} {capfd.readouterr()}"


@pytest.mark.parametrize(
    ("pipeline", "kind", "detail"),
    [
        (f"{RED} num-buffers=2", "lost", "the stream ended"),
        ("filesrc location=/absent.raw", "lost", "filesrc"),
        (f"{RED} ! valve drop=true", "stalled", "no picture"),
        ("videotestsrc is-live=true pattern=checkers-8", "frozen", "repeats"),
    ],
)
def test_a_fault_is_told_and_the_pipeline_is_built_again(pipeline, kind, detail):
    stall_s = 0.3 if kind == "stalled" else 60
    patience = replace(PATIENT, stall_s=stall_s, frozen_s=0.2)
    with open_source(f"gst:{pipeline}", patience=patience) as source:
        assert detail in event(source, kind).detail
        until(lambda: source.health().reconnects >= 2)


@pytest.mark.parametrize(
    ("pipeline", "cause"),
    [
        ("nosuchsrc location=rtsp://me:hunter2@cam/1", 'no element "nosuchsrc"'),
        ("videotestsrc user-pw=hunter2", 'no property "user-pw"'),
        ("videotestsrc pattern=hunter2", 'could not set property "pattern"'),
        ("nosuch://me:hunter2@cam/1", "cannot build"),
    ],
)
def test_a_wrong_pipeline_is_refused_without_its_password(pipeline, cause, capfd):
    with pytest.raises(SourceError, match=cause) as raised:
        open_source(f"gst:{pipeline}")
    assert "hunter2" not in f"{raised.value} {capfd.readouterr()}"
