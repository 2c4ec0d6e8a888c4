import string
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from teascout.edge.sources import SourceError, open_source
from teascout.edge.sources.passwords import public_name, without_passwords
from teascout.edge.sources.rtsp import RtspCamera

PASSWORDS = st.text(string.punctuation + " é1", max_size=6).map("QQ{}ZZ".format)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("", "no such source"),
        ("ubs:0", "usb:0"),
        ("usb:front", "takes a number"),
        ("csi:0,big", "1920x1080"),
        ("sim:wnid=3", "wnid: unknown; the options are still"),
        ("sim:fps=0", "fps: input should be greater"),
        ("sim:speed=nan", "speed"),
        ("rtsp://", "has the form"),
        ("x" * 300, "no such source"),
        ("~nobody-of-this-name/photos", "no such source"),
    ],
)
def test_a_wrong_source_is_named_with_the_right_form(spec, message):
    with pytest.raises(SourceError, match=message):
        open_source(spec)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(PASSWORDS)
def test_no_password_shows_in_a_name_or_an_error(password):
    for form in [
        "rtsp://me:{}@cam/1",
        " RTSP://me:{}@cam:554/1 ",
        "rtsp://me:{}@cam:port/1",
        "rtsp://cam/1?user=me&password={}",
        "rtsp://cam/user=me_password={}_channel=1",
        "rtps://me:{}@cam/1",
        "rtsp:/me:{}@cam/1",
        "me:{}@cam/1",
    ]:
        try:
            said = open_source(form.format(password)).name
        except SourceError as error:
            said = str(error)
        assert "QQ" not in said and "ZZ" not in said, form


@settings(derandomize=True, deadline=None, max_examples=60)
@given(PASSWORDS.filter(lambda password: "%1" not in password))
def test_a_password_reaches_the_camera_as_it_was_typed(password):
    parts = urlsplit(RtspCamera(f"rtsp://me:{password}@cam/1").url)
    assert (parts.hostname, unquote(parts.password)) == ("cam", password)


@pytest.mark.parametrize(
    "form",
    [
        "rtsp://cam:7447/{}",
        "rtsps://me:pw@cam:7441/{}?enableSrtp",
        "rtsp://cam/live/{}/main",
        "rtsp://cam/stream1{}",
        "rtsp://cam/cam/realmonitor?channel={}",
        "rtsp://cam/live?token={}",
        "rtsp://cam/live;session={}",
        "rtsp://cam/user=me_password=pw_channel={}_stream=0.sdp",
    ],
)
def test_a_token_shows_nowhere_yet_tells_cameras_apart(form):
    tokens = ["hunter", "Xk29fQ7w", "483920", "483921"]
    names = [open_source(form.format(token)).name for token in tokens]
    assert len(set(names)) == len(tokens)
    assert not any(token in name for token in tokens for name in names)
    assert open_source(form.replace("pw", "new").format(tokens[0])).name == names[0]
    for slip in ("rtps://", "http://", "rtsp:/", "10.0.0.5"):
        with pytest.raises(SourceError) as raised:
            open_source(slip + form.partition("://")[2].format("hunter"))
        assert "hunter" not in str(raised.value)


def test_names_stay_as_logs_know_them():
    for path in ("", "/Streaming/Channels/101", "/h264Preview_01_main", "/axis-media/media.amp"):
        assert open_source(f"rtsp://me:pw@cam:554{path}").name == f"rtsp://cam:554{path}"
    assert public_name("rtsp://cam/live/Xk29fQ7w") == "rtsp://cam/live/***#4750cf"


@pytest.mark.parametrize(
    "pipeline",
    [
        "rtspsrc location=rtsp://me:hunter2@cam/1 ! decodebin",
        'rtspsrc location="rtsp://cam/1?auth=hunter2" ! decodebin',
        'rtspsrc user-id=me user-pw = "my hunter2" ! decodebin',
        "souphttpsrc location=https://cam:8080/live/hunter2/0.mjpg ! decodebin",
        "srtsrc passphrase=hunter2 ! decodebin",
    ],
)
def test_a_pipeline_keeps_all_but_its_password(pipeline):
    shown = without_passwords(pipeline)
    assert "hunter2" not in shown and shown.endswith(" ! decodebin")
