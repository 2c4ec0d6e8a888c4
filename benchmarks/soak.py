"""`teascout run` on real row video from an RTSP camera that keeps failing: is its memory flat?

    python -m benchmarks.soak tea-rows [--minutes 30] [--fps 10]

Needs Linux and mediamtx. The 720p view moves along the tiles for 40 s of each minute, and then
stands. Each minute the server is frozen or restarted, in turn.
"""

import argparse
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from teascout.datasets.loading import load_dataset
from teascout.media.images import read_bgr
from tests.edge.sources.rtsp_server import RtspServer

WIDTH_PX, HEIGHT_PX = 1280, 720
SPEED_PX_S, MOVING_S = 200, 40
MAX_GROWTH = 1.05  # from the middle third of the run to the last


def row_tiles(data: Path) -> list[np.ndarray]:
    return [
        read_bgr(photo.path)[:HEIGHT_PX, :WIDTH_PX] for photo in load_dataset(data).split("test")
    ]


def row_view(tiles_bgr: list[np.ndarray]) -> Callable[[float], np.ndarray]:
    """From seconds to a picture, with a sensor's noise. The row is a ring, so it never ends."""
    ring, rng = np.hstack([*tiles_bgr, tiles_bgr[0]]).clip(0, 251), np.random.default_rng(0)
    noise = rng.integers(0, 5, (2 * HEIGHT_PX, WIDTH_PX, 3), np.uint8)

    def view(time_s: float) -> np.ndarray:
        moved_s = time_s // 60 * MOVING_S + min(time_s % 60, MOVING_S)
        x, y = int(moved_s * SPEED_PX_S) % (ring.shape[1] - WIDTH_PX), rng.integers(HEIGHT_PX)
        return ring[:, x : x + WIDTH_PX] + noise[y : y + HEIGHT_PX]

    return view


def usage(pid: int) -> dict[str, int]:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    fields = {line.split(":")[0]: line.split()[1] for line in lines if len(line.split()) > 1}
    return {
        "rss_mb": int(fields["VmRSS"]) // 1024,
        "peak_mb": int(fields["VmHWM"]) // 1024,
        "threads": int(fields["Threads"]),
        "descriptors": len(list(Path(f"/proc/{pid}/fd").iterdir())),
    }


def soak(folder: Path, data: Path, minutes: int, fps: int) -> list[dict[str, int]]:
    samples = []
    with RtspServer(folder, row_view(row_tiles(data)), fps) as server:
        config = folder / "soak.toml"
        config.write_text(f'data_dir = "data"\n[[camera]]\nsource = "{server.url}"\n')
        daemon = subprocess.Popen([sys.executable, "-m", "teascout", "run", "--config", config])
        began_s = time.monotonic()
        try:
            for minute in range(1, minutes + 1):
                if minute > 1:
                    fail, mend = (
                        (server.freeze, server.thaw) if minute % 2 else (server.stop, server.start)
                    )
                    fail()
                    time.sleep(15)
                    mend()
                time.sleep(max(0, began_s + 60 * minute - time.monotonic()))
                samples.append(usage(daemon.pid))
                print(f"minute {minute}: {samples[-1]}", flush=True)
        finally:
            daemon.terminate()
            print("exit status", daemon.wait(60))
    with closing(sqlite3.connect(folder / "data/log.sqlite")) as db:
        print("events", dict(db.execute("SELECT kind, count(*) FROM events GROUP BY kind")))
        print("frames", *db.execute("SELECT sum(count) FROM frames").fetchone())
        print("leaves", *db.execute("SELECT count(*) FROM leaves").fetchone())
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--fps", type=int, default=10)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        samples = soak(Path(folder), arguments.data, arguments.minutes, arguments.fps)
    third = max(1, len(samples) // 3)
    thirds, grown = (samples[:third], samples[third:-third] or samples, samples[-third:]), []
    for name in ("rss_mb", "threads", "descriptors"):
        medians = [statistics.median(sample[name] for sample in part) for part in thirds]
        print(name, "by thirds:", medians)
        grown += [name] * (medians[2] > MAX_GROWTH * medians[1] + 1)
    print("peak_mb", samples[-1]["peak_mb"])
    sys.exit(f"not flat: {', '.join(grown)}" if grown else 0)


if __name__ == "__main__":
    main()
