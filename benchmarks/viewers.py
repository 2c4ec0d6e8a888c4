"""What viewers of the Live page cost the camera loop.

One daemon runs flat out with its page, and spells with no viewer, with three, and with stalled
ones take turns, so that drift in the machine falls on all alike. A second daemon with no page, run
before and after, gives the rate to compare with. The viewers ask as the page's script does; they
run on this machine, so their own work counts against the loop.

    python benchmarks/viewers.py [--seconds 8] [--rounds 5] [--source SOURCE]
"""

import argparse
import http.client
import json
import os
import socket
import statistics
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from teascout.edge.config import Config
from teascout.edge.daemon.loop import Daemon

Viewer = Callable[[int, threading.Event], None]


def watching(port: int, done: threading.Event) -> None:
    """A picture every half second and the status every three, as static/live.js asks."""
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        held, turn = "", 0
        while not done.wait(0.5):
            connection.request("GET", f"/api/live?held={held}")
            held = json.load(connection.getresponse())["id"]
            if (turn := turn + 1) % 6 == 0:
                connection.request("GET", "/api/status")
                connection.getresponse().read()


def stalled(port: int, done: threading.Event) -> None:
    with socket.socket() as phone:
        phone.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        phone.connect(("127.0.0.1", port))
        phone.sendall(b"GET /api/live HTTP/1.1\r\nHost: localhost\r\n\r\n" * 20)
        done.wait()


@contextmanager
def running(source: str, web: dict | None) -> Iterator[Daemon]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(Config(data_dir=folder, camera={"source": source}, web=web)) as daemon,
    ):
        thread = threading.Thread(target=daemon.run)
        thread.start()
        try:
            time.sleep(8)  # the page starts, and the engines warm up
            yield daemon
        finally:
            daemon.stop()
            thread.join()


def rate(daemon: Daemon, seconds: float, viewers: list[Viewer], port: int = 0) -> float:
    done = threading.Event()
    threads = [threading.Thread(target=viewer, args=[port, done]) for viewer in viewers]
    for thread in threads:
        thread.start()
    frames, began_s = daemon.feeds[0].frames, time.monotonic()
    time.sleep(seconds)
    found = (daemon.feeds[0].frames - frames) / (time.monotonic() - began_s)
    if not all(thread.is_alive() for thread in threads):
        raise SystemExit("a viewer failed, so the figure would flatter the page")
    done.set()
    for thread in threads:
        thread.join()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=8)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--source", default="sim:fps=100", help="faster than the loop")
    given = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    spells = {"no viewer": [], "three viewers": [watching] * 3, "three stalled": [stalled] * 3}
    rates: dict[str, list[float]] = defaultdict(list)
    for web in (None, {"port": port}, None):
        with running(given.source, web) as daemon:
            for _ in range(given.rounds if web else (given.rounds + 1) // 2):
                for name, viewers in spells.items() if web else [("no page", [])]:
                    rates[name].append(rate(daemon, given.seconds, viewers, port))
            if not daemon.feeds[0].source.health().dropped:
                raise SystemExit("the loop kept up with the camera; give a faster --source")
    base = statistics.mean(rates["no page"])
    print(f"{daemon.model.scout.choice}, {given.source}\n{'':16}frames/s  spread  of no page")
    for name, found in rates.items():
        mean = statistics.mean(found)
        print(f"{name:16}{mean:8.1f}{statistics.pstdev(found):8.1f}{mean / base:11.1%}")


if __name__ == "__main__":
    for name in ("OPENCV_FOR_THREADS_NUM", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    main()
