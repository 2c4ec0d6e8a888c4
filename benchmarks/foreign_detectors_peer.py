"""The peer's half of `foreign_detectors.py`: export a model, and record the peer's own boxes."""

import json
import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

SIDE_PX = 320
PHOTOS = sorted(Path().glob("*.png"))


def enliven(network: torch.nn.Module, scoring: list[torch.nn.Conv2d], bias: float) -> None:
    """Fresh weights give one flat answer. Fit the norms to the photos, and spread the scores."""
    squares = np.stack([cv2.resize(cv2.imread(str(p)), (SIDE_PX, SIDE_PX)) for p in PHOTOS])
    batch = torch.from_numpy(squares).flip(3).permute(0, 3, 1, 2) / 255
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.bias.data.fill_(1.0)  # nearly linear, or rounding errors would grow unchecked
            module.weight.data.fill_(0.5)
    spreads = {}
    hooks = [
        conv.register_forward_hook(
            lambda conv, _, out: spreads.update({conv: out - conv.bias[:, None, None]})
        )
        for conv in scoring
    ]
    with torch.no_grad():
        network.train()(batch)
        for conv, out in spreads.items():
            mean, std = out.mean((0, 2, 3)), out.std((0, 2, 3))
            conv.weight /= std[:, None, None, None]
            conv.bias[:] = bias - mean / std
    for hook in hooks:
        hook.remove()
    network.eval()


def ultralytics_boxes(model: str, names: dict[int, str]) -> dict[str, list]:
    from ultralytics import YOLO
    from ultralytics.nn.tasks import DetectionModel

    family, _, kind = model.partition("-")
    made = YOLO(f"{family}.yaml")
    made.model = network = DetectionModel(f"{family}.yaml", nc=len(names), verbose=False)
    network.names, network.args, network.task = names, {}, "detect"
    head = network.model[-1]
    enliven(network, [b[-1] for b in (*head.cv3, *(getattr(head, "one2one_cv3", None) or ()))], -4)
    made.save("model.pt")
    options = {"end2end": {"nms": False}, "dynamic": {"dynamic": True}}.get(kind, {})
    exported = YOLO(YOLO("model.pt").export(format="onnx", imgsz=SIDE_PX, **options), "detect")
    predict = partial(exported.predict, imgsz=SIDE_PX, agnostic_nms=True, rect=False, verbose=False)
    return {photo.name: predict(photo)[0].boxes.data.tolist() for photo in PHOTOS}


def yolov5_boxes(names: dict[int, str]) -> dict[str, list]:
    import yolov5
    from yolov5.export import export_onnx
    from yolov5.models.yolo import DetectionModel
    from yolov5.utils.augmentations import letterbox
    from yolov5.utils.general import non_max_suppression, scale_boxes

    description = Path(yolov5.__file__).with_name("models") / "yolov5n.yaml"
    network = DetectionModel(str(description), nc=len(names))
    network.names = names
    head = network.model[-1]
    enliven(network, list(head.m), 0)
    for conv in head.m:
        conv.bias.data.view(head.na, -1)[:, 4] -= 3.3
    network.fuse()
    head.inplace, head.export = False, True
    blank = torch.zeros(1, 3, SIDE_PX, SIDE_PX)
    network(blank)
    torch.onnx.export = partial(torch.onnx.export, dynamo=False)  # the exporter of its day
    export_onnx(network, blank, Path("model.pt"), 12, False, False)

    boxes = {}
    for photo in PHOTOS:
        image = cv2.imread(str(photo))
        square = torch.from_numpy(letterbox(image, SIDE_PX, auto=False)[0])
        with torch.no_grad():
            rows = network(square.flip(2).permute(2, 0, 1)[None] / 255)
        found = non_max_suppression(rows, agnostic=True)[0]
        scale_boxes((SIDE_PX, SIDE_PX), found[:, :4], image.shape)
        boxes[photo.name] = found.tolist()
    return boxes


if __name__ == "__main__":
    model, *listed = sys.argv[1:]
    torch.manual_seed(0)
    torch.set_num_threads(1)
    names = dict(enumerate(listed))
    found = yolov5_boxes(names) if model == "yolov5" else ultralytics_boxes(model, names)
    Path("boxes.json").write_text(json.dumps(found))
