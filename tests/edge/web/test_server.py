"""`serve` and `run --serve`, as a user starts them."""

import http.client
import re
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.request import urlopen

import cv2
import pytest

from teascout.edge.config import Config
from teascout.edge.daemon import page
from teascout.edge.web.access import MAX_UPLOAD_BYTES
from tests.cli.test_files import claiming
from tests.edge.web.units import STILL, eventually, free_port, listens, running


@contextmanager
def started(*words):
    """The program, and its port and token as it announces them."""
    command = [sys.executable, "-m", "teascout", *map(str, words)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as program:
        try:
            line = next(line for line in program.stderr if "http://" in line)
            port, token = re.search(r":(\d+)/(?:\?token=(\S+))?", line).groups()
            yield program, int(port), token
        finally:
            program.kill()


def status_of(port, path, method="GET", body=None, **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request(method, path, body, headers)
        return connection.getresponse().status


@pytest.mark.skipif(sys.platform != "linux", reason="the link is Linux's")
def test_beside_a_daemon_stalled_phones_hold_up_nothing_and_ctrl_c_is_clean(data_dir, scout):
    with (
        started("serve", "--data-dir", data_dir, "--port", 0) as (program, port, token),
        running(scout, data_dir) as daemon,
        ExitStack() as phones,
    ):
        assert token is None
        eventually(lambda: status_of(port, "/api/live") == 200)
        asking = b"GET /api/live HTTP/1.1\r\nHost: localhost\r\n\r\n"
        for words in (asking * 10, asking[:20]) * 10:  # more phones than the server has threads
            phone = phones.enter_context(socket.socket())
            phone.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            phone.connect(("127.0.0.1", port))
            phone.sendall(words)  # and never reads
        (feed,) = daemon.feeds
        eventually(lambda then=feed.frames: feed.frames >= then + 3)
        eventually(lambda: status_of(port, "/api/live") == 200)
        program.send_signal(signal.SIGINT)
        assert (program.wait(120), program.stderr.read()) == (0, "")


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory cap")
def test_an_upload_past_a_limit_is_refused_in_less_memory_than_it_would_fill(data_dir):
    import resource

    megabyte, whole = bytes(10**6), MAX_UPLOAD_BYTES // 10**6
    with started("serve", "--data-dir", data_dir, "--port", 0) as (program, port, _):
        assert status_of(port, "/api/scan", "POST", b"no photo") == 400
        taken_kb = re.search(r"VmData:\s*(\d+)", Path(f"/proc/{program.pid}/status").read_text())
        cap = 1024 * int(taken_kb[1]) + MAX_UPLOAD_BYTES // 2
        resource.prlimit(program.pid, resource.RLIMIT_DATA, (cap, cap))

        too_long = {"Content-Length": str(MAX_UPLOAD_BYTES + 1)}
        assert status_of(port, "/api/scan", "POST", **too_long) == 413  # before any of it is sent
        unannounced = iter([megabyte] * 10 * whole)
        with pytest.raises(ConnectionError):
            status_of(port, "/api/scan", "POST", unannounced)
        assert len(list(unannounced)) > 8 * whole
        assert status_of(port, "/api/time", "POST", [megabyte] * (whole - 1)) == 413
        assert status_of(port, "/api/scan", "POST", [megabyte] * (whole - 1)) == 400
        assert status_of(port, "/api/scan", "POST", claiming(11_000)) == 400  # 121 MP
        assert status_of(port, "/api/leaves") == 200


def test_any_other_address_needs_the_token_that_the_code_holds(data_dir, cli, tmp_path):
    with started("serve", "--data-dir", data_dir, "--host", "0.0.0.0", "--port", 0) as found:
        _, port, token = found
        assert status_of(port, "/api/leaves") == 401
        assert status_of(port, "/api/leaves", Authorization=f"Bearer {token}") == 200
    cli("serve", "--data-dir", data_dir, "--host", "10.42.0.1", "--code", tmp_path / "code.png")
    link = cv2.QRCodeDetectorAruco().detectAndDecode(cv2.imread(str(tmp_path / "code.png")))[0]
    assert link == f"http://10.42.0.1:8080/?token={token}"


def test_a_users_mistakes_are_named(data_dir, cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("serve", "--data-dir", data_dir, "--port", taken.getsockname()[1], status=1)
    assert "choose another port" in done.stderr
    typo = ("--data-dir", data_dir / "typo", "--host", "10.42.0.1", "--code", data_dir / "a.png")
    assert "is not a folder" in cli("serve", *typo, status=1).stderr
    assert not (data_dir / "typo").exists()


def test_a_new_data_directory_opens_on_the_walk_and_no_screen_is_an_error(tmp_path):
    with started("serve", "--data-dir", tmp_path / "new", "--port", 0) as (_, port, _):
        assert b"Take a photo" in urlopen(f"http://127.0.0.1:{port}/").read()
        for path in ("choices", "leaves", "queue", "models", "time"):
            assert status_of(port, f"/api/{path}") == 200


def test_the_daemons_page_keeps_its_token_from_the_journal_and_ends_with_it(tmp_path, monkeypatch):
    monkeypatch.delenv("JOURNAL_STREAM", raising=False)
    (tmp_path / "unit.toml").write_text('data_dir = "log"\n[web]\nhost = "0.0.0.0"\nport = 0')
    with started("run", "--config", tmp_path / "unit.toml", "--source", STILL) as found:
        program, port, token = found
        assert (token, status_of(port, "/")) == (None, 401)
        hint = shlex.split(next(line for line in program.stderr if "--code" in line))
        shown = subprocess.run(hint, capture_output=True, encoding="utf-8", cwd=tmp_path.parent)
        assert f":{port}/?token={(tmp_path / 'log/web-token').read_text()}" in shown.stderr
        program.kill()
        eventually(lambda: not listens(port))


def test_a_page_that_cannot_start_is_told_once_and_tried_again(data_dir, monkeypatch):
    monkeypatch.setattr(page, "RETRY_S", 0)
    port = free_port()
    process = page.PageProcess(Config(data_dir=data_dir, web={"port": port}))
    try:
        with socket.create_server(("127.0.0.1", port)):
            assert "stopped" in eventually(process.poll)
        assert eventually(lambda: process.poll() or listens(port)) is True
    finally:
        process.stop()
    assert not listens(port)
