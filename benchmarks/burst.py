"""The CPU seconds of one burst of `row-camera.toml`, which size a pole's solar panel.

    python -m benchmarks.burst tea-rows

Needs Linux and mediamtx. A 720p RTSP camera shows a real row. Only the gap between bursts is
shortened, and every leaf is logged again in each.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.soak import row_tiles, row_view
from teascout.edge import config
from teascout.edge.status import Status, read_status
from tests.edge.sources.rtsp_server import RtspServer

SHIPPED = Path(config.__file__).with_name("configs") / "row-camera.toml"
CHANGES = {"every_minutes": "0.4", "repeat_minutes": "0.2", "daylight": '["00:00", "23:59"]'}
BURSTS, CAMERA_FPS = 4, 15


def cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def once(data_dir: Path, state: str) -> Status:
    while not (data_dir / "status.json").exists() or read_status(data_dir).state != state:
        time.sleep(0.2)
    return read_status(data_dir)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    view, text = row_view(row_tiles(parser.parse_args().data)[:1]), SHIPPED.read_text()
    for key, value in CHANGES.items():
        text = re.sub(f"(?m)^{key} = .*", f"{key} = {value}", text)
    with (
        tempfile.TemporaryDirectory() as name,
        RtspServer(folder := Path(name), lambda _: view(0), fps=CAMERA_FPS) as server,
    ):
        (settings := folder / "unit.toml").write_text(text)
        words = ["run", "--config", settings, "--source", server.url, "--data-dir", folder]
        with subprocess.Popen([sys.executable, "-m", "teascout", *words]) as daemon:
            used_s, leaves = 0.0, 0
            for number in range(1, 1 + BURSTS):
                once(folder, "running")
                logged, now_s = once(folder, "sleeping").cameras[0].leaves, cpu_s(daemon.pid)
                print(f"burst {number}: {logged - leaves} leaves, {now_s - used_s:.1f} CPU s")
                used_s, leaves = now_s, logged
            daemon.terminate()


if __name__ == "__main__":
    main()
