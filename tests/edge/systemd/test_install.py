"""The real systemd tools, at work in a temporary root."""

import os
import shutil
import stat
import subprocess
import sys

import pytest

from teascout.edge.systemd import install as service

pytestmark = pytest.mark.skipif(
    not shutil.which("systemd-analyze") or os.geteuid() != 0, reason="needs systemd, and root"
)
CAMERA = '[[camera]]\nsource = "rtsp://me:hunter2@127.0.0.1:1/row"\n'


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def config(tmp_path):
    (tmp_path / "unit.toml").write_text(CAMERA)
    return tmp_path / "unit.toml"


def assert_verifies(unit):
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and "teascout" not in done.stderr, done.stderr


def test_the_shipped_unit_verifies():
    assert_verifies(service.UNIT)


def test_install_makes_the_user_the_unit_and_a_private_config(cli, root, config):
    config.write_text('data_dir = "/media/100% tea"\n' + CAMERA)
    done = cli("service", "install", "--config", config, "--root", root)
    assert "next boot" in done.stdout

    units = root / "etc/systemd/system"
    assert (units / "multi-user.target.wants/teascout.service").is_symlink()
    assert_verifies(units / "teascout.service")
    drop_in = (units / "teascout.service.d/install.conf").read_text()
    assert sys.executable in drop_in and 'ReadWritePaths="/media/100%% tea"' in drop_in

    _, _, uid, gid, *_ = (root / "etc/passwd").read_text().split(":")
    groups = (root / "etc/group").read_text().splitlines()
    joined = {line.split(":")[0] for line in groups if line.endswith(":teascout")}
    assert joined == {"video", "render", "dialout"}
    assert (root / "media/100% tea").stat().st_uid == int(uid)

    files = [path for path in root.rglob("*") if path.is_file()]
    (secret,) = [path for path in files if b"hunter2" in path.read_bytes()]
    assert secret.read_bytes() == config.read_bytes()
    assert (stat.S_IMODE(secret.stat().st_mode), secret.stat().st_gid) == (0o640, int(gid))


def test_the_right_to_suspend_comes_and_goes_with_the_config(root, config):
    units = root / "etc/systemd/system"
    schedule = '[schedule]\nevery_minutes = 30\nsuspend_command = ["teascout"]\n'
    for text in (CAMERA + schedule, CAMERA):
        config.write_text(text)
        service.install(config, root)
        link = units / "sockets.target.wants/teascout-suspend.socket"
        assert link.is_symlink() == (schedule in text)
    assert_verifies(units / "teascout-suspend.socket")
    assert_verifies(units / "teascout-suspend@.service")
    helper = (root / "usr/local/libexec/teascout-suspend").stat()
    assert helper.st_uid == 0 and not helper.st_mode & 0o022


def test_installing_again_keeps_the_config_or_a_copy_of_it(root, config):
    installed = root / "etc/teascout/teascout.toml"
    service.install(config, root)
    service.install(None, root)
    assert installed.read_text() == CAMERA
    config.write_text('[[camera]]\nsource = "usb:0"\n')
    service.install(config, root)
    assert "usb:0" in installed.read_text()
    assert installed.with_suffix(".toml.old").read_text() == CAMERA


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "give --config"),
        ("", "no \\[\\[camera"),
        ('data_dir = "log"\n' + CAMERA, "whole path of 'log'"),
        ('data_dir = "/a\\nExecStartPre=/b"\n' + CAMERA, "line break"),
        (f'data_dir = "/a$b"\n{CAMERA}', "cannot name"),
        (f'{CAMERA}\n[web]\nestate = "estate.toml"', "whole path"),
        (f'{CAMERA}\n[alerts]\ncommand = ["./send"]', "whole path of './send'"),
        ('[[camera]]\nsource = "watch:~/in"', "whole path"),
        ('[[camera]]\nsource = "ubs:0"', "no such source"),
        (CAMERA + 'position = "gspd"', "give gpsd"),
    ],
)
def test_a_wrong_config_changes_nothing(root, config, text, message):
    config.write_text(text or "")
    with pytest.raises(service.TeascoutError, match=message):
        service.install(None if text is None else config, root)
    assert not any(root.iterdir())


def test_a_folder_in_use_is_not_taken_over(root, config):
    (root / "srv/www").mkdir(parents=True)
    config.write_text('data_dir = "/srv"\n' + CAMERA)
    with pytest.raises(service.ServiceError, match="in use"):
        service.install(config, root)
    assert (root / "srv").stat().st_uid == 0


def test_a_python_in_a_private_folder_is_refused(tmp_path, monkeypatch):
    tmp_path.chmod(0o700)
    (tmp_path / "python").symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    with pytest.raises(service.ServiceError, match="/opt/teascout"):
        service._check_that_user_can_start(65534, 65534)
