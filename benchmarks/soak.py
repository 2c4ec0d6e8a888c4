"""`teascout run` on an RTSP camera that keeps failing: memory, threads and descriptors over time.

    python -m benchmarks.soak [--minutes 30] [--fps 1]

Needs Linux and mediamtx. Each minute the server is frozen or restarted, in turn.
"""

import argparse
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.edge.sources.rtsp_server import RtspServer

LIMIT_MB = 400


def usage(pid: int) -> dict[str, int]:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    fields = {line.split(":")[0]: line.split()[1] for line in lines if len(line.split()) > 1}
    return {
        "rss_mb": int(fields["VmRSS"]) // 1024,
        "peak_mb": int(fields["VmHWM"]) // 1024,
        "threads": int(fields["Threads"]),
        "descriptors": len(list(Path(f"/proc/{pid}/fd").iterdir())),
    }


def soak(folder: Path, minutes: int, fps: float) -> list[dict[str, int]]:
    samples = []
    with RtspServer(folder, fps=max(2, round(2 * fps))) as server:
        config = folder / "soak.toml"
        config.write_text(
            f'data_dir = "data"\n[schedule]\nmax_fps = {fps}\n[[camera]]\nsource = "{server.url}"\n'
        )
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
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--fps", type=float, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        samples = soak(Path(folder), arguments.minutes, arguments.fps)
    third = max(1, len(samples) // 3)
    for name in ("rss_mb", "threads", "descriptors"):
        thirds = samples[:third], samples[third:-third] or samples, samples[-third:]
        print(name, "by thirds:", [statistics.median(s[name] for s in part) for part in thirds])
    sys.exit(samples[-1]["peak_mb"] >= LIMIT_MB)


if __name__ == "__main__":
    main()
