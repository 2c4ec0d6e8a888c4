"""What viewers of the Live page cost the camera loop.

One daemon runs flat out. Spells with no page, with no viewer, with three, and with stalled ones
take turns, so that drift in the machine falls on all alike. The viewers ask as the page's script
does; they run on this machine, so their own work counts against the loop.

    python benchmarks/viewers.py [--seconds 8] [--rounds 5] [--source SOURCE]
"""

import argparse
import http.client
import json
import os
import socket
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from multiprocessing import active_children
from pathlib import Path

# As the command line sets them, before either library loads.
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from teascout.edge.config import Config
from teascout.edge.daemon.loop import Daemon
from teascout.edge.daemon.page import PageProcess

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
def running(config: Config) -> Iterator[Daemon]:
    with Daemon(config) as daemon:
        thread = threading.Thread(target=daemon.run)
        thread.start()
        try:
            time.sleep(5)  # the engines warm up
            yield daemon
        finally:
            daemon.stop()
            thread.join()


def answers(port: int) -> bool:
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        try:
            connection.request("GET", "/")
        except ConnectionRefusedError:
            return False
        return bool(connection.getresponse().read())


@contextmanager
def serving(config: Config) -> Iterator[int]:
    """The page, as the daemon starts it; gives its port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    page = PageProcess(config.serving(port=port))
    page.poll()
    try:
        while not answers(port):
            time.sleep(0.2)
        yield port
    finally:
        page.stop()


def page_cpu_s() -> float:
    stats = [Path(f"/proc/{child.pid}/stat").read_text().split() for child in active_children()]
    return sum(int(stat[13]) + int(stat[14]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def spell(daemon: Daemon, seconds: float, viewers: list[Viewer], port: int = 0) -> np.ndarray:
    """Frames a second, and the share of one core that the page takes."""

    def counts() -> np.ndarray:
        return np.array([daemon.feeds[0].frames, page_cpu_s(), time.monotonic()])

    done, before = threading.Event(), counts()
    threads = [threading.Thread(target=viewer, args=[port, done]) for viewer in viewers]
    for thread in threads:
        thread.start()
    time.sleep(seconds)
    gained, all_well = counts() - before, all(thread.is_alive() for thread in threads)
    done.set()
    for thread in threads:
        thread.join()
    if not all_well:
        raise SystemExit("a viewer failed, so the figure would flatter the page")
    return gained[:2] / gained[2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=8)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--source", default="sim:fps=100", help="faster than the loop")
    given = parser.parse_args()
    crowds = {"no viewer": [], "three viewers": [watching] * 3, "three stalled": [stalled] * 3}
    found: dict[str, list[np.ndarray]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        config = Config(data_dir=folder, camera={"source": given.source})
        with running(config) as daemon:
            for _ in range(given.rounds):
                found["no page"].append(spell(daemon, given.seconds, []))
                with serving(config) as port:
                    for name, viewers in crowds.items():
                        found[name].append(spell(daemon, given.seconds, viewers, port))
    health = daemon.feeds[0].source.health()
    if health.dropped < 0.1 * health.frames:
        print("The loop nearly kept up with the camera, which hides costs; give a faster --source.")
    base = np.mean(found["no page"], 0)[0]
    print(f"{daemon.model.scout.choice}, {given.source}")
    print(f"{'':16}frames/s  spread  of no page  page's share of a core")
    for name, spells in found.items():
        (rate, cpu), spread = np.mean(spells, 0), np.std(spells, 0)[0]
        print(f"{name:16}{rate:8.1f}{spread:8.1f}{rate / base:12.1%}{cpu:12.1%}")


if __name__ == "__main__":
    main()
