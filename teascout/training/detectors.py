"""Training the detectors."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from teascout.core.boxes import ious, match
from teascout.core.preprocess import letterbox
from teascout.inference.detections import Detections
from teascout.inference.heads import AnchorDecoder
from teascout.training.anchors import fit_anchors
from teascout.training.detection_loss import DetectionLoss
from teascout.training.loop import Task, fit
from teascout.training.networks.detector import STRIDES, Detectors
from teascout.training.pictures.examples import DOUBTFUL, PARTLY_BOXED, SLIGHT, Example
from teascout.training.pictures.mosaic import Mosaics
from teascout.training.presets import DetectorRecipe, Recipe

ANCHOR_PICTURES = 400
_MIN_SCORE = 0.3

Finder = Callable[[np.ndarray, bool], Detections]  # the first detector's leaves, in a single window


def train_detectors(
    network: Detectors,
    mosaics: Mosaics,
    val: list[Example],
    recipe: Recipe,
    checkpoint: Path,
    device: str,
) -> None:
    if (network.anchors_wh == 1).all():  # a network that starts from a bundle keeps its own
        _, leaves = draw_pictures(mosaics, np.random.default_rng(recipe.seed), ANCHOR_PICTURES)
        boxes = leaves[~np.isin(leaves[:, 5], (DOUBTFUL, PARTLY_BOXED)), 1:5]
        anchors = fit_anchors(boxes[:, 2:] - boxes[:, :2], recipe.seed)
        network.anchors_wh.copy_(torch.from_numpy(anchors))
    loss = DetectionLoss(network.anchors_wh.cpu().numpy(), recipe.detector)
    validate = partial(_found, val=val, recipe=recipe.detector)
    draw = partial(draw_pictures, mosaics)
    task = Task("detectors", len(mosaics), draw, loss, validate, slow_to_draw=True)
    fit(network, task, recipe.detector.schedule, checkpoint, recipe.seed, device)


def draw_pictures(
    mosaics: Mosaics, rng: np.random.Generator, size: int
) -> tuple[np.ndarray, np.ndarray]:
    pictures, leaves = zip(*(mosaics.draw(rng) for _ in range(size)), strict=True)
    numbered = [np.insert(rows, 0, index, axis=1) for index, rows in enumerate(leaves)]
    return np.stack(pictures), np.concatenate(numbered)


def finder_of(network: nn.Module, recipe: DetectorRecipe) -> Finder:
    sides, anchors = (
        (recipe.size_px, recipe.tile_px or recipe.size_px),
        network.get_buffer("anchors_wh"),
    )
    decoder = AnchorDecoder(sides, STRIDES, anchors.cpu().numpy())

    @torch.inference_mode()
    def find(image_bgr: np.ndarray, as_tile: bool) -> Detections:
        square, scale, _ = letterbox(image_bgr, sides[as_tile])
        raw = network(torch.from_numpy(square[None]).to(anchors.device))[0][0].cpu().numpy()
        found = decoder(raw, _MIN_SCORE)
        return replace(found, boxes_xyxy=found.boxes_xyxy / scale)

    return find


def _found(network: nn.Module, val: list[Example], recipe: DetectorRecipe) -> str:
    """The share of each data set's judged leaves that are found."""
    find = finder_of(network, recipe)
    found: dict[str, list[bool]] = {}
    for example in val:
        large = max(example.width, example.height) >= recipe.tile_span_px
        judged = example.boxes_xyxy[(example.labels >= 0) | (example.labels == SLIGHT)]
        matches = match(ious(judged, find(example.image_bgr(), large).boxes_xyxy))
        found.setdefault(example.source, []).extend(matches >= 0)
    return "val leaves found " + ", ".join(f"{np.mean(own):.3f}" for own in found.values() if own)
