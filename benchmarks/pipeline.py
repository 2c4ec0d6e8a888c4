"""teascout beside its peers: the same photos, the same input size, in turns. See docs/speed.md.

python benchmarks/pipeline.py DATA/test/images --peers .venv-peers/bin/python
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from teascout import Scout
from teascout.calibration.evaluation import evaluate
from teascout.core.bundle import STARTER, Bundle
from teascout.core.files import cache_dir
from teascout.core.formats import load_dataset

CONTENDERS = Path(__file__).with_name("contenders.py")
OURS = ("scan", "camera")
OFFLINE = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false", "CI": "true"}


def start(name: str, options: argparse.Namespace, size_px: int) -> tuple[subprocess.Popen, float]:
    """The contender's process, and the seconds from its launch to its first result."""
    python = sys.executable if name in OURS else options.peers
    places = [options.photos.resolve(), size_px, options.model.resolve(), cache_dir("peers")]
    launched = time.perf_counter()
    process = subprocess.Popen(
        [python, CONTENDERS, name, *map(str, places)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | OFFLINE,
    )
    if process.stdout.readline() != "ready\n":
        raise SystemExit(f"{name} did not start")
    return process, time.perf_counter() - launched


def one_round(process: subprocess.Popen) -> dict:
    time.sleep(0.3)  # the last contender's threads spin for a moment
    print(file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of .jpg photos")
    parser.add_argument("--peers", help="the peers' Python; without it only teascout runs")
    parser.add_argument("--against", nargs="+", default=["yolov5n", "yolo26n", "assembly"])
    parser.add_argument("--model", type=Path, default=STARTER, help="its input size is the peers'")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--accuracy", type=Path, metavar="DATA", help="also judge its test split")
    options = parser.parse_args()

    size_px = Bundle.open(options.model).manifest.detector_px
    names = [*OURS, *(options.against if options.peers else [])]
    for name in names:  # exports and compiles, so that the start that is timed is warm
        start(name, options, size_px)[0].communicate()
    started = {name: start(name, options, size_px) for name in names}
    rounds = [{name: one_round(started[name][0]) for name in names} for _ in range(options.rounds)]

    print(f"{size_px} px, median of {options.rounds} rounds; for scan, p50 and p99 are gaps")
    print("contender  ms/photo  photos/s  scan is   p50   p99  start s  peak MB  ms a stage")
    for name in names:
        gaps = np.array([1000 * np.diff(each[name]["marks_s"]) for each in rounds])
        ms = np.median(gaps.mean(1))
        if name == "scan":
            scan_ms = ms
        p50, p99 = np.percentile(gaps, (50, 99))
        last = rounds[-1][name]
        stages = ", ".join(f"{k} {v / gaps.shape[1]:.1f}" for k, v in last["stages_ms"].items())
        print(
            f"{name:9} {ms:9.1f} {1000 / ms:9.1f} {ms / scan_ms:7.2f}x {p50:5.1f} {p99:5.1f} "
            f"{started[name][1]:8.2f} {last['peak_mb']:8.0f}  {stages}"
        )
        started[name][0].communicate()
    if options.accuracy:
        dataset, scout = load_dataset(options.accuracy), Scout(options.model, lanes=None)
        figures = evaluate(scout, dataset.split("test"), dataset.names).figures()
        print(f"{scout.choice}: leaf F1 {figures['f1']:.3f}, mAP50 {figures['map50']:.3f}")


if __name__ == "__main__":
    main()
