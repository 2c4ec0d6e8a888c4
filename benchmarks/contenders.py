"""One contender of pipeline.py or row_video.py, in a process of its own.

It loads, judges one photo and says so; then it judges each folder or video that is named on stdin,
and prints the times as JSON. The peers run under their own interpreter, without teascout.
"""

import json
import os
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Judge = Callable[[Path], Iterator[dict[str, float]]]  # yields once a photo: ms by stage, and LEAVES
LEAVES = "leaves"  # how many were classified


@dataclass(frozen=True)
class Setup:
    photos: Path
    size_hw: tuple[int, int]  # of a peer's input
    model: str
    work: Path


def photos_in(place: Path) -> list[Path]:
    return sorted(place.glob("*.jpg")) if place.is_dir() else [place]


def scan(setup: Setup) -> Judge:
    """What `teascout scan --format jsonl` does."""
    from teascout import Scout

    scout = Scout(setup.model, lanes=None)

    def judge(place: Path) -> Iterator[dict[str, float]]:
        for judged in scout.map(scout.judge, photos_in(place)):
            json.dumps(judged.result.record())
            yield {LEAVES: sum(leaf.reason != "unreadable" for leaf in judged.result.leaves)}

    return judge


def camera(setup: Setup) -> Judge:
    """One picture at a time, as for a live camera."""
    from teascout import Scout

    scout = Scout(setup.model)
    return lambda place: (by_stage(scout, path) for path in photos_in(place))


def run(setup: Setup) -> Judge:
    """What `teascout run --source VIDEO` does once it has loaded the model. Its log lies beside."""
    from teascout.edge.config import Config
    from teascout.edge.daemon import model
    from teascout.edge.daemon.loop import Daemon

    scout = model.Scout(setup.model, lanes=None)
    model.Scout = lambda *_: scout  # loaded once, as the peer's is

    def judge(video: Path) -> Iterator[dict[str, float]]:
        if video.suffix == ".mp4":
            shutil.rmtree(log := video.with_suffix(".log"), ignore_errors=True)
            with Daemon(Config(data_dir=log, camera=[{"source": str(video)}])) as daemon:
                daemon.run()
        yield {}

    return judge


def by_stage(scout: Any, path: Path) -> dict[str, float]:
    from teascout.inference.decision import decide
    from teascout.inference.quality import flaw
    from teascout.media.images import read_bgr

    watch = Stopwatch()
    image = watch("decode", read_bgr, path)
    watch("check", flaw, image)
    found = watch("detect and fuse", scout.pipeline.locate, image)
    evidence = watch("classify", scout.pipeline.classify, image, found)
    watch("decide", decide, evidence, scout.bundle.manifest)
    return {**watch.ms, LEAVES: int(evidence.readable.sum())}


class Stopwatch:
    def __init__(self) -> None:
        self.ms: Counter[str] = Counter()

    def __call__(self, stage: str, work: Callable[..., Any], *args: Any, **options: Any) -> Any:
        started = time.perf_counter()
        result = work(*args, **options)
        self.ms[stage] += 1000 * (time.perf_counter() - started)
        return result


def exported(network: str, setup: Setup) -> str:
    """An Ultralytics network of four classes on OpenVINO in INT8, its fastest CPU backend.

    Its weights are random, so it finds nothing and its NMS is free, which favours the peer.
    """
    folder = setup.work / "{}-{}x{}_int8_openvino_model".format(network, *setup.size_hw)
    if not folder.exists():
        from ultralytics import YOLO
        from ultralytics.nn.tasks import DetectionModel

        sample = setup.work / "sample" / "images"
        sample.mkdir(parents=True, exist_ok=True)
        for photo in photos_in(setup.photos)[:8]:
            shutil.copyfile(photo, sample / photo.name)
        data = sample.with_name("data.yaml")
        data.write_text("train: images\nval: images\nnames: [a, b, c, d]\n")
        peer = YOLO(f"{network}.yaml")
        settings = peer.model.args
        peer.model = DetectionModel(f"{network}.yaml", nc=4, verbose=False)
        peer.model.args, peer.model.task = settings, "detect"
        os.chdir(setup.work)
        made = peer.export(format="openvino", int8=True, imgsz=setup.size_hw, data=str(data))
        Path(made).rename(folder)
    return str(folder)


def lone(network: str) -> Callable[[Setup], Judge]:
    def load(setup: Setup) -> Judge:
        from ultralytics import YOLO

        detector = YOLO(exported(network, setup), task="detect")

        def judge(place: Path) -> Iterator[dict[str, float]]:
            for result in detector.predict(place, imgsz=setup.size_hw, stream=True, verbose=False):
                yield result.speed

        return judge

    return load


def assembly(leaves: str, setup: Setup) -> Judge:
    """Two detectors in turn, ensemble-boxes, the paper's CNN in torch, scikit-learn's forest.

    Untrained detectors find nothing, so it is handed the boxes in the folder `leaves`.
    """
    import cv2
    import torch
    from ensemble_boxes import weighted_boxes_fusion
    from sklearn.ensemble import RandomForestClassifier
    from torch import nn
    from ultralytics import YOLO

    detectors = [YOLO(exported("yolov5n", setup), task="detect") for _ in range(2)]
    cnn = nn.Sequential(
        *(nn.Conv2d(2, 64, 7), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(64, 64, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(64 * 34 * 34, 500), nn.ReLU(), nn.Linear(500, 250), nn.ReLU()),
        nn.Linear(250, 100),
    ).eval()
    rng = np.random.default_rng(0)
    forest = RandomForestClassifier(100).fit(
        rng.normal(size=(1000, 100)), rng.integers(4, size=1000)
    )

    @torch.inference_mode()
    def describe(image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        corners = (boxes * np.tile(image.shape[1::-1], 2)).astype(int)
        crops = [cv2.resize(image[y1:y2, x1:x2], (150, 150)) for x1, y1, x2, y2 in corners]
        hue_and_saturation = np.stack([cv2.cvtColor(c, cv2.COLOR_BGR2HSV)[..., :2] for c in crops])
        return cnn(torch.from_numpy(hue_and_saturation).permute(0, 3, 1, 2) / 255).numpy()

    def judge(place: Path) -> Iterator[dict[str, float]]:
        for path in photos_in(place):
            watch = Stopwatch()
            image = watch("decode", cv2.imread, str(path))
            for detector in detectors:
                watch("detect", detector.predict, image, imgsz=setup.size_hw, verbose=False)
            boxes = np.load(path.parents[1] / leaves / f"{path.stem}.npy")
            if len(boxes):
                both = [boxes] * 2, [np.full(len(boxes), 0.9)] * 2, [np.zeros(len(boxes))] * 2
                fused = watch("fuse", weighted_boxes_fusion, *both)[0]
                watch("forest", forest.predict_proba, watch("CNN", describe, image, fused))
            yield {**watch.ms, LEAVES: len(boxes)}

    return judge


OURS = {"scan": scan, "camera": camera, "run": run}
PEERS = {
    "yolov5n": lone("yolov5n"),
    "yolo26n": lone("yolo26n"),
    "assembly": partial(assembly, "labelled"),
    "assembly-same": partial(assembly, "read"),
}


def serve(name: str, setup: Setup) -> None:
    with redirect_stdout(sys.stderr):
        judge = (OURS | PEERS)[name](setup)
        list(judge(photos_in(setup.photos)[0]))
    print("ready", flush=True)
    for line in sys.stdin:
        totals: Counter[str] = Counter()
        marks, cpu_s = [time.perf_counter()], time.process_time()
        with redirect_stdout(sys.stderr):
            for each in judge(Path(line.rstrip("\n"))):
                marks.append(time.perf_counter())
                totals.update(each)
        figures = {
            "marks_s": marks,
            "cpu_s": time.process_time() - cpu_s,
            "peak_mb": peak_mb(),
            "leaves": totals.pop(LEAVES, 0),
            "stages_ms": totals,
        }
        print(json.dumps(figures), flush=True)


def peak_mb() -> float:
    """Not `ru_maxrss`, which starts at the peak of the process that launched this one."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


if __name__ == "__main__":
    contender, photos, size_hw, model, work = sys.argv[1:]
    serve(contender, Setup(Path(photos), tuple(json.loads(size_hw)), model, Path(work)))
