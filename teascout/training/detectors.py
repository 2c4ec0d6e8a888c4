"""Training the detectors."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from teascout.core.heads import AnchorDecoder
from teascout.core.metrics import Found, Truth, average_precisions
from teascout.core.preprocess import letterbox
from teascout.training.anchors import fit_anchors
from teascout.training.detection_loss import DetectionLoss
from teascout.training.examples import DOUBTFUL, Example
from teascout.training.loop import Task, fit
from teascout.training.mosaic import Mosaics
from teascout.training.networks.detector import STRIDES, Detectors
from teascout.training.presets import Recipe

ANCHOR_PICTURES = 200
_BATCH = 16


def train_detectors(
    network: Detectors,
    mosaics: Mosaics,
    val: list[Example],
    recipe: Recipe,
    scarce: list[int],
    checkpoint: Path,
    device: str,
) -> None:
    if (network.anchors_wh == 1).all():  # a network that starts from a bundle keeps its own
        _, leaves = draw_pictures(mosaics, np.random.default_rng(recipe.seed), ANCHOR_PICTURES)
        boxes = leaves[leaves[:, 5] != DOUBTFUL, 1:5]
        anchors = fit_anchors(boxes[:, 2:] - boxes[:, :2], recipe.seed)
        network.anchors_wh.copy_(torch.from_numpy(anchors))
    anchors = network.anchors_wh.cpu().numpy()
    side_px = recipe.detector.size_px
    decoder = AnchorDecoder(side_px, STRIDES, anchors)

    def validate(averaged: nn.Module) -> str:
        found: dict[str, list[Found]] = {name: [] for name in network.members}
        for start in range(0, len(val), _BATCH):
            fitted = [letterbox(e.image_bgr(), side_px) for e in val[start : start + _BATCH]]
            outputs = averaged(torch.from_numpy(np.stack([f[0] for f in fitted])).to(device))
            for name, raws in zip(found, outputs, strict=True):
                for raw, (_, scale, _) in zip(raws.cpu().numpy(), fitted, strict=True):
                    leaves = decoder(raw, min_score=0.01)
                    scores = leaves.scores * leaves.class_scores.max(1)
                    found[name].append(
                        Found(leaves.boxes_xyxy / scale, leaves.class_scores.argmax(1), scores)
                    )
        truths = [
            Truth(
                np.array([leaf.box_xyxy for leaf in example.leaves]).reshape(-1, 4),
                np.array([leaf.label for leaf in example.leaves], int),
            )
            for example in val
        ]
        return "val mAP50 " + ", ".join(
            f"{name} {np.mean(list(average_precisions(results, truths).values())):.3f}"
            for name, results in found.items()
        )

    loss = DetectionLoss(anchors, mosaics.side_px, recipe.detector, scarce)
    task = Task("detectors", len(mosaics), partial(draw_pictures, mosaics), loss, validate)
    fit(network, task, recipe.detector.schedule, checkpoint, recipe, device)


def draw_pictures(
    mosaics: Mosaics, rng: np.random.Generator, size: int
) -> tuple[np.ndarray, np.ndarray]:
    pictures, leaves = zip(*(mosaics.draw(rng) for _ in range(size)), strict=True)
    numbered = [np.insert(rows, 0, index, axis=1) for index, rows in enumerate(leaves)]
    return np.stack(pictures), np.concatenate(numbered)
