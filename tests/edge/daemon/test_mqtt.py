"""Alerts through a real Mosquitto broker on loopback, by the commands in the docs."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from teascout.edge.config import load_config
from teascout.edge.status import read_status
from teascout.survey.events import event_records
from tests.edge.alerts.test_alerter import views, wait_for
from tests.edge.daemon.test_loop import _shared_engines, run  # noqa: F401
from tests.log.logs import write

DOCS = (Path(__file__).parents[3] / "docs/fleet.md").read_text("utf-8")
BROKER = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")

pytestmark = pytest.mark.skipif(
    not (BROKER and shutil.which("mosquitto_pub")), reason="needs mosquitto and mosquitto-clients"
)


def documented(pattern, port):
    text = re.search(pattern, DOCS, re.MULTILINE)[0]
    assert text.count("BROKER") == text.count("1883") == 1
    return text.replace("BROKER", "127.0.0.1").replace("1883", str(port))


@contextmanager
def broker(folder, port):
    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    # `user` counts only for root, which would else become one that may not write here.
    (folder / "broker.conf").write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\nuser root\n"
        f"persistence true\npersistence_location {folder}/\n"
    )
    with subprocess.Popen([BROKER, "-c", folder / "broker.conf"]) as process:
        try:
            wait_for(is_listening)
            yield
        finally:
            process.terminate()


def test_alerts_arrive_once_and_in_order_across_an_outage_and_a_restart(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    table = documented(r'^\[alerts\]\ncommand = \["mosquitto_pub".*', port)
    (tmp_path / "unit.toml").write_text(f"{table}\nsettle_seconds = 0")
    office = shlex.split(documented("^mosquitto_sub .*", port))
    alerts = load_config(tmp_path / "unit.toml").alerts.model_dump()
    data, card = tmp_path / "data", tmp_path / "card"
    card.mkdir()

    def events(kind):
        return list(event_records(data, kinds=[kind]))

    def daemon(until):
        camera = {"source": f"watch:{card}", "name": "card"}
        run(data, camera, until=lambda _: until(), name="pole-3", alerts=alerts)

    def outage():
        return len(events("alert")) == 3 and read_status(data).alerts_problem

    def card_comes_back():
        card.mkdir(exist_ok=True)
        return len(events("alert")) == 4

    with broker(tmp_path, port):
        subprocess.run([*office, "-E"], check=True)  # it subscribes, and goes away
        daemon(lambda: events("sent"))
    card.rmdir()
    write(data, views("east", red_spider=30), device=None)
    daemon(outage)
    daemon(card_comes_back)
    assert len(events("sent")) == 1
    with broker(tmp_path, port):
        daemon(lambda: len(events("sent")) == 4)
        subprocess.run(alerts["command"], input=b'"end"\n', check=True)
        lines = subprocess.check_output([*office, "-C", "5", "-W", "60"]).splitlines()
    *arrived, end = map(json.loads, lines)
    assert (arrived, end) == ([event["facts"] for event in events("alert")], "end")
    kinds = [alert["kind"] for alert in arrived]
    assert (kinds[0], sorted(kinds[1:3]), kinds[3]) == (
        "heartbeat",
        ["fault", "outbreak"],
        "recovery",
    )
    assert all(alert["text"].startswith("pole-3: ") for alert in arrived)
