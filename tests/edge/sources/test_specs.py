import string
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from teascout.edge.sources import SourceError, open_source, without_passwords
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
    parts = urlsplit(RtspCamera(f"rtsp://me:{password}@cam/1")._url)
    assert (parts.hostname, unquote(parts.password)) == ("cam", password)


@pytest.mark.parametrize(
    "pipeline",
    [
        "rtspsrc location=rtsp://me:hunter2@cam/1 ! decodebin",
        'rtspsrc location="rtsp://cam/1?auth=hunter2" ! decodebin',
        'rtspsrc user-id=me user-pw = "my hunter2" ! decodebin',
        "srtsrc passphrase=hunter2 ! decodebin",
    ],
)
def test_a_pipeline_keeps_all_but_its_password(pipeline):
    shown = without_passwords(pipeline)
    assert "hunter2" not in shown and shown.endswith(" ! decodebin")
