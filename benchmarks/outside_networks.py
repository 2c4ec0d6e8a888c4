"""CPU time outside the networks, which is what limits a Jetson, for a picture and for a stream.

python benchmarks/outside_networks.py PHOTO [--video VIDEO]

The networks' outputs are recorded once and then played back. It also runs on an earlier release,
with that one's checkout as PYTHONPATH.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ |= {"OPENCV_FOR_THREADS_NUM": "1", "OPENBLAS_NUM_THREADS": "1"}  # as the command sets

import av
import cv2

from teascout import Scout
from teascout.edge.config import Config
from teascout.edge.daemon.loop import Daemon
from teascout.inference.backends import openvino


def played_back(method: Callable[..., Any]) -> Callable[..., Any]:
    outputs = {}

    def call(runner: Any, pixels: Any, *rest: Any) -> Any:
        key = pixels.shape, pixels.ravel()[::1009].tobytes()
        if key not in outputs:
            outputs[key] = method(runner, pixels, *rest)
        return outputs[key]

    return call


def cpu_ms(work: Callable[[], object]) -> float:
    began_s = time.process_time()
    work()
    return 1000 * (time.process_time() - began_s)


def run_ms(video: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        config = Config(data_dir=folder, camera=[{"source": str(video)}], backend="openvino")
        with Daemon(config) as daemon:
            return cpu_ms(daemon.run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo")
    parser.add_argument("--video", type=Path)
    given, runner = parser.parse_args(), openvino._Runner
    runner.detect, runner.describe = played_back(runner.detect), played_back(runner.describe)
    scout, image_bgr = Scout(backend="openvino"), cv2.imread(given.photo)
    leaves = len(scout(image_bgr).leaves)
    judge = getattr(scout, "judge", scout)  # without the preview that a notebook would show
    each = [cpu_ms(lambda: judge(image_bgr)) for _ in range(30)]
    print(f"a picture of {leaves} leaves: {statistics.median(each):.1f} CPU ms")
    if given.video:
        with av.open(given.video) as video:
            frames = video.streams.video[0].frames
        _, again = run_ms(given.video), run_ms(given.video)
        print(f"a frame of `run`, with decoding and logging: {again / frames:.1f} CPU ms")


if __name__ == "__main__":
    main()
