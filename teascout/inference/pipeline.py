"""The networks and the forest, joined: a picture in, evidence about each leaf out."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from teascout.bundle.files import Bundle
from teascout.bundle.manifest import Manifest
from teascout.bundle.namer import Namer
from teascout.core.boxes import areas, longest_sides
from teascout.core.preprocess import crop, letterbox, squares
from teascout.inference import tiling
from teascout.inference.backends.base import MAX_CROPS, Runner
from teascout.inference.detections import Detections, joined
from teascout.inference.evidence import Evidence
from teascout.inference.fusion import fuse
from teascout.inference.heads import decoder_for
from teascout.inference.legibility import legibility

# A detector's box that is too weak alone still adds its vote to the other's.
_WEAK_SCORE = 0.1
_CROPS_A_STEP = 2  # batches are a multiple of this, which a CPU runs fastest
_LEAST_CROPS = 10  # fewer are not worth loading a second lane

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True, eq=False)
class Sightings:
    """Leaves found, and not yet classified. Fields as in Evidence."""

    leaves: Detections
    detector_scores: np.ndarray
    detector_classes: np.ndarray

    @staticmethod
    def none(manifest: Manifest) -> "Sightings":
        leaves = Detections(np.zeros((0, 4)), np.zeros(0), np.zeros((0, len(manifest.classes))))
        views = np.zeros((0, len(manifest.detectors)), int)
        return Sightings(leaves, views, views)

    def __getitem__(self, index: np.ndarray) -> "Sightings":
        return Sightings(
            self.leaves[index], self.detector_scores[index], self.detector_classes[index]
        )

    @staticmethod
    def joined(parts: Sequence["Sightings"]) -> "Sightings":
        return Sightings(
            joined([part.leaves for part in parts]),
            np.concatenate([part.detector_scores for part in parts]),
            np.concatenate([part.detector_classes for part in parts]),
        )


class Pipeline:
    """Holds no state of a frame, so threads can share it if they can share its runner.

    With `lanes`, it spreads one picture's windows and crops over that many calls at once, and
    prepares the next while they run.
    """

    def __init__(self, bundle: Bundle, runner: Runner, lanes: int = 0) -> None:
        self._runner, self._lanes = runner, lanes
        self._pool, self._has_spread = ThreadPoolExecutor(lanes + 1, "lane"), False
        self.manifest = manifest = bundle.manifest
        self._decoders = [decoder_for(detector, manifest) for detector in manifest.detectors]
        self._weights = [detector.weight for detector in manifest.detectors]
        self._namer = Namer(bundle)

    def locate(self, image_bgr: np.ndarray) -> Sightings:
        """Find the leaves, best first, tiling a large picture."""
        height, width = image_bgr.shape[:2]
        windows = tiling.windows_for(width, height, self.manifest)
        parts = self._spread(partial(self._search, image_bgr, windows), range(len(windows)))
        if len(parts) == 1:
            (found,) = parts
            return found[tiling.distinct(found.leaves.boxes_xyxy, found.leaves.scores)]
        found = Sightings.joined(parts)
        views = np.repeat(np.arange(len(parts)), [len(part.leaves) for part in parts])
        return found[tiling.one_a_leaf(found.leaves, windows, views)]

    def classify(self, image_bgr: np.ndarray, found: Sightings) -> Evidence:
        boxes = found.leaves.boxes_xyxy
        cuttings = [crop(image_bgr, box) for box in boxes]
        return self.read(found, cuttings, legibility(cuttings, boxes, self.manifest.thresholds)[0])

    def read(
        self, found: Sightings, cuttings_bgr: Sequence[np.ndarray], shown: np.ndarray
    ) -> Evidence:
        """From each leaf's pixels and its legibility. Only the readable ones reach the network."""
        leaves, readable = found.leaves, np.flatnonzero(shown >= 1)
        readings = []
        for own in self.vote([cuttings_bgr[index] for index in readable.tolist()]):
            readings.append(np.zeros((len(leaves), *own.shape[1:]), own.dtype))
            readings[-1][readable] = own
        return Evidence(
            leaves.boxes_xyxy,
            leaves.scores,
            leaves.class_scores,
            found.detector_scores,
            found.detector_classes,
            shown,
            *readings,
        )

    def vote(
        self, cuttings_bgr: Sequence[np.ndarray] | np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Evidence's `votes`, `forest_classes` and `novelty` for each leaf's pixels."""
        count, classes = len(cuttings_bgr), len(self.manifest.classes)
        if not count:
            return np.zeros((0, classes)), np.zeros(0, int), np.zeros(0)
        lanes = max(1, self._lanes)
        calls = lanes * math.ceil(count / lanes / MAX_CROPS)  # so that the lanes finish together
        size = _CROPS_A_STEP * math.ceil(count / calls / _CROPS_A_STEP)
        size = size if self._has_spread else max(size, _LEAST_CROPS)
        batches = [cuttings_bgr[start : start + size] for start in range(0, count, size)]
        return self._namer(np.concatenate(self._spread(self._describe, batches)))

    def _spread(self, work: Callable[[T], U], items: Sequence[T]) -> list[U]:
        if not self._lanes or len(items) < 2:
            return list(map(work, items))
        self._has_spread = True
        return list(self._pool.map(work, items))

    def _describe(self, cuttings_bgr: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        return self._runner.describe(squares(cuttings_bgr, self.manifest.crop_px))

    def _search(self, image_bgr: np.ndarray, windows: np.ndarray, number: int) -> Sightings:
        """One window's fused leaves, in the picture's pixels. The first is the whole picture."""
        window, manifest, limits = windows[number], self.manifest, self.manifest.thresholds
        side_px = manifest.detector_sides[-1 if number else 0]
        square, scale, corner = letterbox(crop(image_bgr, window), side_px, manifest.centred)
        raws = self._runner.detect(square[None])
        each = [
            decode(raw[0], min(limits.min_score, _WEAK_SCORE))
            for decode, raw in zip(self._decoders, raws, strict=True)
        ]
        fused = fuse(each, self._weights)
        points = np.maximum(fused.leaves.boxes_xyxy.reshape(-1, 2) - corner, 0) / scale
        boxes = np.minimum(points + window[:2], window[2:]).reshape(-1, 4)
        small = longest_sides(boxes) < limits.min_leaf_px
        needed = np.maximum(limits.min_score, small * limits.min_small_score)
        kept = ((fused.leaves.scores >= needed) & (areas(boxes) >= 1)).nonzero()[0]
        members = fused.members[kept]
        scores, classes = np.zeros(members.shape), np.zeros(members.shape, int)
        for column, own in enumerate(each):
            if len(own):
                index = members[:, column]
                scores[:, column] = own.scores[index] * (index >= 0)
                classes[:, column] = own.class_scores[index].argmax(1)
        leaves = Detections(boxes, fused.leaves.scores, fused.leaves.class_scores)
        return Sightings(leaves[kept], scores, classes)
