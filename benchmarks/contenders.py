"""One contender of pipeline.py, in a process of its own.

It loads, judges one photo and says so; then, for each line on stdin, it judges the whole folder
and prints the times as JSON. The peers run under their own interpreter, without teascout.
"""

import json
import os
import resource
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Judge = Callable[[Path], Iterator[dict[str, float]]]  # yields once a photo: ms by stage


@dataclass(frozen=True)
class Setup:
    photos: Path  # with its YOLO labels in ../labels, if it has any
    size_px: int
    model: str
    work: Path


def photos_in(place: Path) -> list[Path]:
    return sorted(place.glob("*.jpg")) if place.is_dir() else [place]


def scan(setup: Setup) -> Judge:
    """What `teascout scan --format jsonl` does."""
    from teascout import Scout
    from teascout.edge.files import judge_files

    scout = Scout(setup.model, lanes=None)

    def judge(place: Path) -> Iterator[dict[str, float]]:
        for judged in judge_files(scout, photos_in(place)):
            json.dumps(judged.result.record())
            yield {}

    return judge


def camera(setup: Setup) -> Judge:
    """One picture at a time, as for a live camera."""
    from teascout import Scout
    from teascout.core.images import read_bgr
    from teascout.inference.decision import decide
    from teascout.inference.quality import flaw

    scout = Scout(setup.model)

    def judge(place: Path) -> Iterator[dict[str, float]]:
        for path in photos_in(place):
            watch = Stopwatch()
            image = watch("decode", read_bgr, path)
            watch("check", flaw, image)
            with scout.runner() as runner:
                found = watch("detect and fuse", scout.pipeline.locate, runner, image)
                evidence = watch("classify", scout.pipeline.classify, runner, image, found)
            watch("decide", decide, evidence, scout.bundle.manifest)
            yield watch.ms

    return judge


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
    """Two detectors in turn, ensemble-boxes, the paper's CNN in torch, scikit-learn's forest.

    The labelled boxes stand in for what trained detectors would find.
    """
    import cv2
    import numpy as np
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
            rows = np.loadtxt(path.parents[1] / "labels" / f"{path.stem}.txt", ndmin=2).reshape(
                -1, 5
            )
            boxes = np.c_[rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 1:3] + rows[:, 3:] / 2].clip(0, 1)
            if len(boxes):
                both = [boxes] * 2, [np.full(len(boxes), 0.9)] * 2, [rows[:, 0]] * 2
                fused = watch("fuse", weighted_boxes_fusion, *both)[0]
                watch("forest", forest.predict_proba, watch("CNN", describe, image, fused))
            yield watch.ms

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


OURS = {"scan": scan, "camera": camera}
PEERS = {"yolov5n": lone("yolov5n"), "yolo26n": lone("yolo26n"), "assembly": assembly, "sahi": sahi}


def serve(name: str, setup: Setup) -> None:
    with redirect_stdout(sys.stderr):
        judge = (OURS | PEERS)[name](setup)
        list(judge(photos_in(setup.photos)[0]))
    print("ready", flush=True)
    for _ in sys.stdin:
        stages: Counter[str] = Counter()
        marks = [time.perf_counter()]
        for ms in judge(setup.photos):
            marks.append(time.perf_counter())
            stages.update(ms)
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(json.dumps({"marks_s": marks, "stages_ms": stages, "peak_mb": peak_mb}), flush=True)


if __name__ == "__main__":
    contender, photos, size_px, model, work = sys.argv[1:]
    serve(contender, Setup(Path(photos), int(size_px), model, Path(work)))
