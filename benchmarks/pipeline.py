"""teascout beside its peers: the same photos, at the same pixels a leaf, in turns.

python -m benchmarks.pipeline DATA --peers .venv-peers/bin/python
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.contenders import OURS, PEERS
from teascout import Scout
from teascout.core.boxes import longest_sides
from teascout.core.files import cache_dir
from teascout.datasets.dataset import LabelledPhoto
from teascout.datasets.loading import load_dataset
from teascout.inference.tiling import windows_for

CONTENDERS = Path(__file__).with_name("contenders.py")
OFFLINE = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false", "CI": "true"}
AS_THE_COMMAND_SETS = {"OPENCV_FOR_THREADS_NUM": "1", "OPENBLAS_NUM_THREADS": "1"}
IN_FLIGHT = ("scan",)  # several photos at once, so the gaps between results are no latency
WARM_UP_PHOTOS = 2
COLUMNS = "Contender | ms a photo | Photos/s | Time over `scan`'s | CPU ms | Leaves read"
COLUMNS += " | p50 | p99 | Start, s | Peak MB | ms a stage"


def own_environment() -> dict[str, str]:
    """Without this shell's limits on threads, which would hold a peer back."""
    return {name: value for name, value in os.environ.items() if "THREADS" not in name} | OFFLINE


class Contender:
    def __init__(
        self, name: str, python: str | Path, photos: Path, size_hw: Sequence[int], model: str
    ) -> None:
        size = json.dumps([32 * math.ceil(side / 32) for side in size_hw])
        launched = time.perf_counter()
        self._process = subprocess.Popen(
            [python, CONTENDERS, name, photos, size, model, cache_dir("peers")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=own_environment() | (AS_THE_COMMAND_SETS if name in OURS else {}),
        )
        if self._process.stdout.readline() != "ready\n":
            raise SystemExit(f"{name} did not start")
        self.start_s = time.perf_counter() - launched  # to its first result

    def judge(self, photos: Path) -> dict:
        time.sleep(0.2)  # the last contender's threads spin for a moment
        print(photos, file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def close(self) -> None:
        self._process.communicate()


def linked(photos: list[LabelledPhoto], count: int, scout: Scout, folder: Path) -> Path:
    """A folder of `count` photos, evenly spread. Beside it, boxes as shares of each picture."""
    for kind in ("images", "labelled", "read"):
        (folder / kind).mkdir(parents=True)
    for number in range(count):
        photo = photos[number * len(photos) // count]
        (folder / "images" / f"{number:05}.jpg").symlink_to(photo.path.resolve())
        result = scout(photo.path)
        size = result.width, result.height
        large = longest_sides(photo.boxes_px(*size)) >= scout.bundle.manifest.thresholds.min_leaf_px
        read = [leaf.box for leaf in result.leaves if leaf.reason != "unreadable"]
        np.save(folder / "labelled" / f"{number:05}", photo.boxes_xyxy[large])
        np.save(folder / "read" / f"{number:05}", np.reshape(read, (-1, 4)) / np.tile(size, 2))
    return folder / "images"


def race(entries: dict[str, tuple], photos: Path, warm_up: Path, rounds: int) -> None:
    """`entries` gives each contender's arguments."""
    for name, arguments in entries.items():  # exports and compiles, so the timed start is warm
        Contender(name, *arguments).close()
    field = {name: Contender(name, *arguments) for name, arguments in entries.items()}
    for contender in field.values():
        contender.judge(warm_up)
    results = [{name: field[name].judge(photos) for name in field} for _ in range(rounds)]
    print(f"| {COLUMNS} |\n{'|---' * len(COLUMNS.split('|'))}|")
    times_ms = {}
    for name, contender in field.items():
        contender.close()
        own = [each[name] for each in results]
        gaps = 1000 * np.diff([each["marks_s"] for each in own])
        count, last = gaps.shape[1], own[-1]
        times_ms[name] = ms = np.median(gaps.mean(1))
        latencies = [f"{ms:.1f}" for ms in np.percentile(gaps, (50, 99))]
        cells = [
            name,
            f"{ms:.1f} | {1000 / ms:.1f} | {ms / times_ms['scan']:.2f}x",
            f"{1000 * np.median([each['cpu_s'] for each in own]) / count:.1f}",
            f"{last['leaves'] / count:.1f}",
            *(["", ""] if name in IN_FLIGHT else latencies),
            f"{contender.start_s:.2f} | {last['peak_mb']:.0f}",
            ", ".join(f"{stage} {total / count:.1f}" for stage, total in last["stages_ms"].items()),
        ]
        print(f"| {' | '.join(cells)} |")


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a data set of .jpg photos of one size")
    parser.add_argument("--split", default="test")
    parser.add_argument("--peers", type=Path, help="the peers' Python; else only teascout runs")
    parser.add_argument("--against", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--model", default="starter")
    parser.add_argument("--count", type=int, help="photos a round; by default all")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args(words)
    scout, files = Scout(given.model), load_dataset(given.data).split(given.split)
    first, manifest = scout(files[0].path), scout.bundle.manifest
    # A peer sees the picture as large as teascout's finest window shows it.
    windows = windows_for(first.width, first.height, manifest)
    scale = manifest.detector_sides[-1 if len(windows) > 1 else 0] / longest_sides(windows[-1])
    with tempfile.TemporaryDirectory() as folder:
        photos = linked(files, given.count or len(files), scout, Path(folder, "all"))
        warm_up = linked(files, WARM_UP_PHOTOS, scout, Path(folder, "few"))
        setup = photos, (scale * first.height, scale * first.width), given.model
        entries = dict.fromkeys(["scan", "camera"], (sys.executable, *setup))
        if given.peers:
            entries |= dict.fromkeys(given.against, (given.peers.absolute(), *setup))
        race(entries, photos, warm_up, given.rounds)


if __name__ == "__main__":
    main()
