"""The real helper behind a real socket. Only rtcwake is a stand-in, lest this machine sleep."""

import shutil
import subprocess
from pathlib import Path

import pytest

from teascout.core.errors import TeascoutError
from teascout.edge.systemd import suspend as client

HELPER = Path(client.__file__).with_name("teascout-suspend")


@pytest.fixture
def path(tmp_path):
    """A PATH on which the real rtcwake cannot be found."""
    (tmp_path / "head").symlink_to(shutil.which("head"))
    (tmp_path / "rtcwake").write_text(
        f'#!/bin/sh\necho "$@" >>{tmp_path}/asked\n'
        '[ "$4" != 99 ] || { echo "/dev/rtc0: unable to find device" >&2; exit 1; }\n'
    )
    (tmp_path / "rtcwake").chmod(0o755)
    return str(tmp_path)


def test_the_service_asks_and_learns_the_outcome(tmp_path, path):
    if not shutil.which("systemd-socket-activate"):
        pytest.skip("needs systemd")
    socket = tmp_path / "s"
    with pytest.raises(TeascoutError, match="service install"):
        client.suspend(600, socket)
    listen = ["systemd-socket-activate", "--inetd", "--accept", "-l", socket, "-E", f"PATH={path}"]
    with subprocess.Popen([*listen, "/bin/sh", HELPER], stderr=subprocess.PIPE) as systemd:
        try:
            assert b"Listening" in systemd.stderr.readline()
            client.suspend(600, socket)
            assert (tmp_path / "asked").read_text() == "--mode mem --seconds 600\n"
            with pytest.raises(TeascoutError, match="unable to find device"):
                client.suspend(99, socket)
        finally:
            systemd.kill()


@pytest.mark.parametrize(
    "request_", ["", "19", "172801", "-60", "060", "1e3", "60 --mode off", "60\n60", "9" * 99]
)
def test_the_helper_takes_only_a_sensible_number(tmp_path, path, request_):
    done = subprocess.run(
        ["/bin/sh", HELPER], input=request_, env={"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 1 and "20 to 172800" in done.stdout
    assert not (tmp_path / "asked").exists()
