"""How the CPU time and peak memory of `teascout scan --data-dir` grow with the job.

    python -m benchmarks.growth [--leaves 1 30 300] [--widths 640 8000] [--photos 100 10000]

Each row is one whole command on simulated pictures. Its last columns are what each further unit
costs since the row above: growth is linear while they stay level. A busy machine changes little.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from teascout.media.images import encode_jpeg
from teascout.simulation.leaf_art import smooth_noise
from teascout.simulation.row import TeaRow

# A process's peak starts at its parent's, so a small one stands between.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print([used.ru_utime + used.ru_stime, used.ru_maxrss / 1024])
"""
CELL_PX, COLUMNS, ROWS = 240, 20, 15  # the simulated row has one leaf in each such cell

Maker = Callable[[int, Path], float]  # fills a folder, and returns the size of that job


def with_leaves(count: int, folder: Path) -> float:
    """Always 4800 x 3600: leaves on bare ground."""
    width, height = COLUMNS * CELL_PX, ROWS * CELL_PX
    ground = 70 + 12 * smooth_noise(np.random.default_rng(0), width, height, 6)
    picture = cv2.merge([(ground * tint).astype(np.uint8) for tint in (0.8, 1, 1.2)])
    strip = TeaRow().view(0, width).image_bgr[:CELL_PX]
    for index in range(count):
        y, x = (CELL_PX * place for place in divmod(index, COLUMNS))
        picture[y : y + CELL_PX, x : x + CELL_PX] = strip[:, x : x + CELL_PX]
    (folder / "0.jpg").write_bytes(encode_jpeg(picture))
    return count


def of_width(width: int, folder: Path) -> float:
    """4:3, and full of leaves."""
    height, view = width * 3 // 4, TeaRow().view(0, 8 * CELL_PX).image_bgr
    picture = cv2.repeat(view, height // len(view) + 1, width // view.shape[1] + 1)
    (folder / "0.jpg").write_bytes(encode_jpeg(picture[:height, :width]))
    return width * height / 1e6


def of_photos(count: int, folder: Path) -> float:
    """Small ones with a leaf each, so that the work around the networks shows."""
    photo = encode_jpeg(TeaRow().view(0, CELL_PX).image_bgr[:CELL_PX])
    for number in range(count):  # the log would pass over a plain copy
        (folder / f"{number}.jpg").write_bytes(photo + b"%d" % number)
    return count


def measured(make: Maker, amount: int, options: Sequence[str]) -> tuple[float, int, float, float]:
    """The job's size, the leaves found, CPU seconds and peak MB."""
    with tempfile.TemporaryDirectory() as photos, tempfile.TemporaryDirectory() as log:
        size = make(amount, Path(photos))
        scan = ["-m", "teascout", "scan", photos, "--format=jsonl", "--data-dir", log, *options]
        printed = subprocess.check_output([sys.executable, "-c", METER, sys.executable, *scan])
    *records, used = map(json.loads, printed.splitlines())
    return size, sum(len(record["leaves"]) for record in records), *used


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leaves", type=int, nargs="*", default=[1, 100, 300])
    parser.add_argument("--widths", type=int, nargs="*", default=[640, 1920, 4000, 8000])
    parser.add_argument("--photos", type=int, nargs="*", default=[100, 1000, 10_000])
    arguments, for_scan = parser.parse_known_args(words)
    measured(of_photos, 1, for_scan)  # fills the caches
    print("| Job | Leaves found | CPU s | Peak MB | CPU ms a unit | MB a unit |")
    print("|---|---|---|---|---|---|")
    for unit, make, amounts in (
        ("leaves", with_leaves, arguments.leaves),
        ("MP", of_width, arguments.widths),
        ("photos", of_photos, arguments.photos),
    ):
        before = None
        for amount in amounts:
            size, leaves, cpu_s, peak_mb = now = measured(make, amount, for_scan)
            slopes = " | "
            if before:
                more, _, more_s, more_mb = np.subtract(now, before)
                slopes = f"{1000 * more_s / more:.1f} | {more_mb / more:.3f}"
            job = f"{round(size, 1):,g} {unit}"
            print(f"| {job} | {leaves} | {cpu_s:.2f} | {peak_mb:.0f} | {slopes} |", flush=True)
            before = now


if __name__ == "__main__":
    main()
