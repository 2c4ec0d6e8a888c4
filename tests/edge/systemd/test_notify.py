import signal
import socket
import subprocess
import sys
import uuid

import pytest

from teascout.edge.systemd.notify import Notifier


@pytest.fixture(params=["path"])
def manager(request, tmp_path_factory, monkeypatch):
    """systemd's end of the socket."""
    abstract = f"@teascout-test-{uuid.uuid4()}"
    address = abstract if request.param == "abstract" else str(tmp_path_factory.mktemp("n") / "s")
    monkeypatch.setenv("NOTIFY_SOCKET", address)
    monkeypatch.setenv("WATCHDOG_USEC", "3600000000")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(address.replace("@", "\0"))
        listener.settimeout(300)
        yield listener


@pytest.mark.parametrize("manager", ["path", "abstract"], indirect=True)
def test_messages_arrive_and_a_status_stays_one_line(manager):
    notifier = Notifier()
    notifier.status("row\nREADY=1")
    notifier.ready()
    notifier.progress()
    notifier.progress()  # too soon to be sent
    notifier.stopping()
    heard = [manager.recv(4096) for _ in range(4)]
    assert heard == [b"STATUS=row READY=1", b"READY=1", b"WATCHDOG=1", b"STOPPING=1"]


def test_the_daemon_is_ready_after_its_engines_then_feeds_the_watchdog(manager, tmp_path):
    command = [sys.executable, "-m", "teascout", "run", "--source", "sim:", "--data-dir", tmp_path]
    with subprocess.Popen(command) as daemon:
        try:
            before = list(iter(lambda: manager.recv(4096), b"READY=1"))
            assert b"STATUS=building engines" in before and b"WATCHDOG=1" not in before
            assert manager.recv(4096) == b"WATCHDOG=1"
            daemon.send_signal(signal.SIGTERM)
            list(iter(lambda: manager.recv(4096), b"STOPPING=1"))
            assert daemon.wait(300) == 0
        finally:
            daemon.kill()
