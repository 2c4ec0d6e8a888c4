"""One contender of pipeline.py, in a process of its own.

It loads, judges one photo and says so; then, for each folder named on stdin, it judges the photos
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
    photos: Path  # with its YOLO labels in ../labels, if it has any
    size_px: int
    model: str
    work: Path


def photos_in(place: Path) -> list[Path]:
    return sorted(place.glob("*.jpg")) if place.is_dir() else [place]


def labelled_boxes(path: Path) -> np.ndarray:
    """As shares of the picture. They stand in for what untrained detectors cannot find."""
    text = (path.parents[1] / "labels" / f"{path.stem}.txt").read_text()
    rows = np.array(text.split(), float).reshape(-1, 5)
    return np.c_[rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 1:3] + rows[:, 3:] / 2].clip(0, 1)


def scan(setup: Setup) -> Judge:
    """What `teascout scan --format jsonl` does."""
    from teascout import Scout

    scout = Scout(setup.model, lanes=None)

    def judge(place: Path) -> Iterator[dict[str, float]]:
        for judged in scout.map(scout.judge, photos_in(place)):
            json.dumps(judged.result.record())
            yield {LEAVES: len(judged.result.leaves)}

    return judge


def camera(setup: Setup) -> Judge:
    """One picture at a time, as for a live camera."""
    from teascout import Scout

    scout = Scout(setup.model)
    return lambda place: (by_stage(scout, path) for path in photos_in(place))


def paper(setup: Setup) -> Judge:
    """An untrained bundle on `scan`'s lanes, classifying the same leaves as the assembly."""
    from teascout import Scout

    scout = Scout(setup.model, lanes=None)
    return lambda place: scout.map(partial(by_stage, scout, labelled=True), photos_in(place))


def by_stage(scout: Any, path: Path, labelled: bool = False) -> dict[str, float]:
    from teascout.inference.decision import decide
    from teascout.inference.detections import Detections
    from teascout.inference.pipeline import Sightings
    from teascout.inference.quality import flaw
    from teascout.media.images import read_bgr

    watch, manifest = Stopwatch(), scout.bundle.manifest
    image = watch("decode", read_bgr, path)
    watch("check", flaw, image)
    found = watch("detect and fuse", scout.pipeline.locate, image)
    if labelled:
        boxes = labelled_boxes(path) * np.tile(image.shape[1::-1], 2)
        ones = np.ones((len(boxes), len(manifest.classes)))
        own = ones[:, : len(manifest.detectors)]
        found = Sightings(Detections(boxes, ones[:, 0], ones), own, own.astype(int))
    evidence = watch("classify", scout.pipeline.classify, image, found)
    leaves = watch("decide", decide, evidence, manifest)
    return {**watch.ms, LEAVES: len(leaves)}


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
    folder = setup.work / f"{network}-{setup.size_px}_int8_openvino_model"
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
        made = peer.export(format="openvino", int8=True, imgsz=setup.size_px, data=str(data))
        Path(made).rename(folder)
    return str(folder)


def lone(network: str) -> Callable[[Setup], Judge]:
    def load(setup: Setup) -> Judge:
        from ultralytics import YOLO

        detector = YOLO(exported(network, setup), task="detect")

        def judge(place: Path) -> Iterator[dict[str, float]]:
            for result in detector.predict(place, imgsz=setup.size_px, stream=True, verbose=False):
                yield result.speed

        return judge

    return load


def assembly(setup: Setup) -> Judge:
    """Two detectors in turn, ensemble-boxes, the paper's CNN in torch, scikit-learn's forest."""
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
                watch("detect", detector.predict, image, imgsz=setup.size_px, verbose=False)
            boxes = labelled_boxes(path)
            if len(boxes):
                both = [boxes] * 2, [np.full(len(boxes), 0.9)] * 2, [np.zeros(len(boxes))] * 2
                fused = watch("fuse", weighted_boxes_fusion, *both)[0]
                watch("forest", forest.predict_proba, watch("CNN", describe, image, fused))
            yield {**watch.ms, LEAVES: len(boxes)}

    return judge


def sahi(setup: Setup) -> Judge:
    """YOLOv5n on the whole picture and on 640 px tiles that overlap by a quarter, as ours do."""
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    detector = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path=exported("yolov5n", setup), image_size=setup.size_px, device="cpu"
    )

    def judge(place: Path) -> Iterator[dict[str, float]]:
        for path in photos_in(place):
            get_sliced_prediction(str(path), detector, 640, 640, 0.25, 0.25, verbose=0)
            yield {}

    return judge


OURS = {"scan": scan, "camera": camera, "paper": paper}
PEERS = {"yolov5n": lone("yolov5n"), "yolo26n": lone("yolo26n"), "assembly": assembly, "sahi": sahi}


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
    contender, photos, size_px, model, work = sys.argv[1:]
    serve(contender, Setup(Path(photos), int(size_px), model, Path(work)))
