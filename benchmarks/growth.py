"""How the time and peak memory of `teascout scan --data-dir` grow with a canopy's leaves.

    python -m benchmarks.growth tea-rows [--grids 1x1 2x2 4x3]

Each row is one whole command on a mosaic of tiles. Its last columns are what each further leaf
costs since the row above: growth is linear while they stay level.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from itertools import cycle
from pathlib import Path

import numpy as np

from teascout.datasets.loading import load_dataset
from teascout.media.images import encode_jpeg, read_bgr

# A process's peak starts at its parent's, so a small one stands between.
METER = """
import resource, subprocess, sys, time
began_s = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print([time.perf_counter() - began_s, used.ru_maxrss / 1024])
"""


def measured(image_bgr: np.ndarray) -> tuple[int, float, float]:
    """The leaves found, seconds and peak MB."""
    with tempfile.TemporaryDirectory() as folder:
        (photo := Path(folder, "canopy.jpg")).write_bytes(encode_jpeg(image_bgr))
        scan = [
            "-m",
            "teascout",
            "scan",
            photo,
            "--format=jsonl",
            "--data-dir",
            Path(folder, "log"),
        ]
        printed = subprocess.check_output([sys.executable, "-c", METER, sys.executable, *scan])
    record, used = map(json.loads, printed.splitlines())
    return len(record["leaves"]), *used


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--grids", nargs="+", default=["1x1", "2x2", "3x2", "4x3"])
    given = parser.parse_args(words)
    tiles = [read_bgr(photo.path) for photo in load_dataset(given.data).split(given.split)]
    measured(tiles[0])  # fills the caches
    print("| MP | Leaves | Seconds | Peak MB | ms a further leaf | kB a further leaf |")
    print("|---|---|---|---|---|---|")
    before = None
    for grid in given.grids:
        (columns, rows), turn = map(int, grid.split("x")), cycle(tiles)
        mosaic = np.vstack([np.hstack([next(turn) for _ in range(columns)]) for _ in range(rows)])
        leaves, seconds, peak_mb = now = measured(mosaic)
        slopes = " | "
        if before:
            more, more_s, more_mb = np.subtract(now, before)
            slopes = f"{1000 * more_s / more:.1f} | {1000 * more_mb / more:.0f}"
        size = f"{mosaic[..., 0].size / 1e6:.1f}"
        print(f"| {size} | {leaves} | {seconds:.1f} | {peak_mb:.0f} | {slopes} |", flush=True)
        before = now


if __name__ == "__main__":
    main()
