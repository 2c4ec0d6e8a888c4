"""Pictures a second of `teascout train`'s detectors beside Ultralytics' YOLOv5n, on the CPU.

    python -m benchmarks.training_rate DATA --peers .venv-peers/bin/python

Each trainer runs as its users run it, with its own augmentation, on pictures of the same size in
batches of the same size on every core, and is stopped after the timed steps. DATA is in YOLO's
layout. The peer runs this file under its own interpreter, without teascout.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

BATCH, WARM_UP_STEPS = 16, 3


def step_timer(steps: int) -> Callable[..., None]:
    """To be called after each step; it prints the rate and ends the process after the last."""
    import torch

    marks = []

    def after_step(*_: object) -> None:
        torch.set_num_threads(len(os.sched_getaffinity(0)))  # Ultralytics would leave one idle
        marks.append(time.perf_counter())
        if len(marks) == WARM_UP_STEPS + steps:
            print(f"\n{BATCH * steps / (marks[-1] - marks[-1 - steps])}", flush=True)
            os._exit(0)

    return after_step


def ours(data: Path, size_px: int, after_step: Callable[..., None]) -> None:
    from torch.optim.optimizer import register_optimizer_step_post_hook

    from teascout.cli.main import main as teascout

    register_optimizer_step_post_hook(after_step)
    settings = [f"size_px={size_px}", "window_share=1", f"schedule.batch={BATCH}"]
    sys.argv[1:] = ["train", str(data), "--out=run", "--device=cpu"]
    sys.argv += [f"--set=detector.{setting}" for setting in settings]
    teascout()


def peer(data: Path, size_px: int, after_step: Callable[..., None]) -> None:
    from ultralytics import YOLO

    copy = shutil.copytree(data, "data", copy_function=shutil.copyfile)  # it writes caches there
    model = YOLO("yolov5n.yaml")
    model.add_callback("on_train_batch_end", after_step)
    described = Path(copy, "data.yaml").absolute()
    model.train(data=described, imgsz=size_px, batch=BATCH, device="cpu", plots=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", help="the peers' Python; without it only teascout runs")
    parser.add_argument("--size", type=int, default=320)
    parser.add_argument("--steps", type=int, default=15)
    parser.add_argument("--be", choices=["teascout", "ultralytics"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.be:
        train = ours if options.be == "teascout" else peer
        return train(options.data, options.size, step_timer(options.steps))

    from benchmarks.pipeline import own_environment

    shared = [options.data.resolve(), f"--size={options.size}", f"--steps={options.steps}"]
    for name, python in {"teascout": sys.executable, "ultralytics": options.peers}.items():
        if python:
            command = [Path(python).absolute(), Path(__file__).resolve(), *shared, f"--be={name}"]
            with tempfile.TemporaryDirectory() as folder:
                printed = subprocess.check_output(command, cwd=folder, env=own_environment())
            print(f"{name}: {float(printed.split()[-1]):.1f} pictures/s at {options.size} px")
    return None


if __name__ == "__main__":
    main()
