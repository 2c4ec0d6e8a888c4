from datetime import time

import pytest

from teascout.bundle.store import resolve_model
from teascout.core.settings import SettingsError
from teascout.edge.config import EXAMPLES, load_config


def load(folder, text, encoding="utf-8"):
    (folder / "unit.toml").write_text(text, encoding=encoding)
    return load_config(folder / "unit.toml")


def test_the_examples_load():
    row, drone = (load_config(EXAMPLES / name) for name in ("row-camera.toml", "drone.toml"))
    assert (row.schedule.every_minutes, row.schedule.daylight) == (30, (time(6), time(18)))
    assert drone.schedule.every_minutes is None
    assert drone.cameras[0].position.startswith("mavlink:")


def test_a_file_as_people_write_it(tmp_path):
    text = (
        'data_dir = "log"\r\n[schedule]\r\ndaylight = ["6:00", 18:30:00]\r\n'
        'timezone = "Asia/Dhaka"\r\n[camera]\r\nsource = " sim: "\r\nname = "চা"'
    )
    with pytest.raises(SettingsError, match="save it as UTF-8"):
        load(tmp_path, text, "utf-16")
    config = load(tmp_path, text, "utf-8-sig")
    assert config.data_dir == tmp_path / "log"
    assert config.schedule.daylight == (time(6), time(18, 30))
    assert [(camera.name, camera.source) for camera in config.cameras] == [("চা", "sim:")]


def test_the_page_is_off_until_asked_for_and_its_files_are_beside_the_config(tmp_path):
    assert load(tmp_path, "").web is None
    assert load(tmp_path, "[web]").web.host == "127.0.0.1"
    web = load(tmp_path, "[web]\nport = 1\nestate = 'e.toml'").serving(port=2, host=None).web
    assert (web.host, web.port, web.estate) == ("127.0.0.1", 2, tmp_path / "e.toml")


def test_alerts_keep_their_words_and_share_the_pages_files(tmp_path):
    text = (
        "name = 7\n[web]\nestate = 'e.toml'\nsections = 'a.kml'\n"
        "[alerts]\ncommand = ['./send', '-p', 1883, ' $x ']\nsections = 'b.kml'"
    )
    config = load(tmp_path, text)
    files = config.outbreak_files()
    assert config.name == "7"
    assert config.alerts.command == (str(tmp_path / "send"), "-p", "1883", " $x ")
    assert (files.estate, files.sections) == (tmp_path / "e.toml", tmp_path / "b.kml")


def test_the_starter_is_named_as_on_the_command_line(tmp_path):
    assert resolve_model(load(tmp_path, "model = 'starter'").model).id.startswith("starter-")


def test_options_win_over_the_file():
    config = load_config(EXAMPLES / "row-camera.toml").overridden("sim:", backend="openvino")
    assert [(camera.name, camera.source) for camera in config.cameras] == [("row-1", "sim:")]
    assert config.backend == "openvino"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[schedule]\nevery_minute = 3", "schedule: unknown key .* 'every_minutes'"),
        ("[[cameras]]\nsource = 'sim:'", "did you mean 'camera'"),
        ("[schedule]\nrepeat_minutes = 3", "belongs at the top"),
        ("backend = 'tensorRT'", "backend: .* did you mean 'tensorrt'"),
        ("precision = 'int-8'", "did you mean 'int8'"),
        ("[schedule]\ntimezone = 'Asia/Kolkatta'", "did you mean 'Asia/Kolkata'"),
        ("[schedule]\ndaylight = ['06:00', '18:00']", "needs the estate's timezone"),
        ("[schedule]\ndaylight = [6, 18]", "not a time of day"),
        ("[schedule]\nsuspend_command = 'sleep 5'", "suspend_command: .* list"),
        (r'data_dir = "D:\new"', "data_dir: .* line break"),
        (r"data_dir = 'logs\field'", "data_dir: .* Windows path"),
        (r'data_dir = "C:\Users\me"', "single quotes"),
        ("port = 8080", r"belongs under \[web\]"),
        ("[alerts]\ncommand = 'mosquitto_pub -P secret'", "alerts command: no shell .* list"),
        ("[alerts]\ncommand = ['mosquitto_pub -P secret']", "alerts command: no shell .* list"),
        ("data_dir = '~no-such-user/field'", "names no user's home"),
        ("[alerts]\ncommand = []", "alerts command: .* at least 1"),
        ("[alerts]\ntimeout_seconds = 5", "alerts command: .* required"),
        ("[alert]\ncommand = ['x']", "did you mean 'alerts'"),
        ("command = ['x']", r"belongs under \[alerts\]"),
        ("name = ' '", "name: a name has 1 to 40"),
        ("web = true", "web: write it as a .heading"),
        ("[schedule]\nmax_fps = nan", "max_fps"),
        ("[[camera]]\nsource = 'sim:'\nlatitude = 26.7", "camera 1: give both"),
        ("[[camera]]\nsource = 'sim:'\nlatitude = 94.2\nlongitude = 26.7", "camera 1 latitude"),
        ("[[camera]]\nsorce = 'rtsp://me:secret@127.0.0.1/'", "did you mean 'source'"),
        ("[[camera]]\nsource = rtsp://me:secret@127.0.0.1/", "not valid TOML.*line 2"),
    ],
)
def test_a_slip_is_named_and_no_password_is(tmp_path, text, message):
    with pytest.raises(SettingsError, match=message) as caught:
        load(tmp_path, text)
    assert "secret" not in str(caught.value)
