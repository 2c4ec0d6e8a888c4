"""The accuracy gate: each variant of a model against FP32, through the deployed pipeline."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from teascout.bundle.files import Bundle
from teascout.bundle.graphs import derive_graphs
from teascout.bundle.manifest import Precision
from teascout.core.boxes import MIN_IOU, ious, longest_sides
from teascout.core.errors import BackendError
from teascout.core.machine import cores
from teascout.core.preprocess import letterbox
from teascout.core.progress import track
from teascout.datasets.dataset import LabelledPhoto
from teascout.evaluation.leaf_score import leaf_score
from teascout.evaluation.observe import observation
from teascout.inference import selftest
from teascout.inference.agreement import MARGIN, MAX_CHANGED, Agreement, compare
from teascout.inference.backends import backend_class
from teascout.inference.detections import Detections
from teascout.inference.evidence import Evidence
from teascout.inference.judging import judge
from teascout.inference.lanes import Lanes
from teascout.inference.pipeline import Pipeline, Sightings
from teascout.inference.scout import MAX_LANES
from teascout.media.frames import Frame
from teascout.media.images import read_bgr

MIN_CONFIDENT = 30  # with fewer, not even one change in 3% could be seen
CLEAR_LOSS_SHARE, CLEAR_LOSS_COUNT = 0.1, 3
SMALL_SHARE = 1 / 6  # of the picture's longer side
MAX_LEAVES_READ = 1500  # by one variant; a canopy has a hundred, and a trunk is slow
_MOSAICS = 12
_TILE_PX = 213  # three make a frame of the usual size


@dataclass(frozen=True)
class Variant:
    backend: str
    precision: Precision
    stand_in: str | None = None  # the backend that runs its graphs where it is absent

    def __str__(self) -> str:
        return f"{self.backend}/{self.precision}"

    @property
    def symmetric(self) -> bool:
        return self.backend == "tensorrt"


@dataclass(frozen=True)
class GateResult:
    variant: Variant
    objections: tuple[str, ...]  # none: it passes
    agreement: Agreement
    small: tuple[int, int] = (0, 0)  # boxes lost, and FP32's count of them
    f1: float = 0
    size_bytes: int = 0
    photo_ms: float = 0
    case_errors: tuple[float, ...] = ()  # in the self-test


@dataclass(frozen=True)
class _Seen:
    leaves: Detections
    evidence: Evidence | None  # None for a mosaic, whose leaves need only be found
    size_wh: tuple[int, int]
    seconds: float
    read: np.ndarray  # which of the leaves the evidence is about


@dataclass(frozen=True)
class _Pass:
    """One variant's run over the photos, then over the mosaics."""

    seen: list[_Seen]
    size_bytes: int
    case_errors: dict[str, float]

    @property
    def evidence(self) -> list[Evidence]:
        return [one.evidence for one in self.seen if one.evidence is not None]


class Gate:
    """Judges bundles that differ from the one given here only in their INT8 scales."""

    def __init__(
        self, bundle: Bundle, photos: Sequence[LabelledPhoto], names: Sequence[str], backend: str
    ) -> None:
        self._photos, self._names, self._manifest = photos, names, bundle.manifest
        self._cases = selftest.Cases.of(bundle)
        self._mosaics = _mosaics(photos)
        variant = Variant(backend, "fp32")
        self._reference = self._run(bundle, variant, None)
        self.baseline = self._verdict(variant, self._reference)

    def judge(self, bundle: Bundle, variant: Variant) -> GateResult:
        try:
            return self._verdict(variant, self._run(bundle, variant, self._reference))
        except BackendError as error:
            return GateResult(variant, (" ".join(str(error).split()),), Agreement())

    def _run(self, bundle: Bundle, variant: Variant, reference: _Pass | None) -> _Pass:
        graphs = derive_graphs(bundle, variant.precision, variant.symmetric)
        lanes = min(cores(), MAX_LANES)
        backend = backend_class(variant.stand_in or variant.backend)(graphs, lanes)
        runner = Lanes(backend, lanes)
        errors = self._cases.errors(runner, self._manifest)
        one = partial(self._see, Pipeline(bundle, runner))
        sources = [*self._photos, *self._mosaics]
        expected = reference.seen if reference else [None] * len(sources)
        with ThreadPoolExecutor(lanes) as pool:
            seen = list(track(pool.map(one, sources, expected), f"gate: {variant}", len(sources)))
        return _Pass(seen, sum(path.stat().st_size for path in graphs.paths), errors)

    def _see(
        self, pipeline: Pipeline, source: LabelledPhoto | np.ndarray, expected: _Seen | None
    ) -> _Seen:
        image = source if isinstance(source, np.ndarray) else read_bgr(source.path)
        start = time.perf_counter()
        found = judge(Frame(image), pipeline, classify=False).found
        if found is None:  # no variant would assess it
            found = Sightings.none(self._manifest)
        read = self._to_read(found.leaves, expected)
        evidence = None if image is source else pipeline.classify(image, found[read])
        size_wh = image.shape[1], image.shape[0]
        return _Seen(found.leaves, evidence, size_wh, time.perf_counter() - start, read)

    def _to_read(self, leaves: Detections, expected: _Seen | None) -> np.ndarray:
        """FP32 reads a sample of many leaves; a variant, the same ones and a like share of new."""
        count = len(expected.leaves if expected else leaves)
        step = 1 + count * len(self._photos) // MAX_LEAVES_READ
        read, new = np.zeros(len(leaves), bool), np.ones(len(leaves), bool)
        if expected:
            same = ious(leaves.boxes_xyxy, expected.leaves.boxes_xyxy) >= MIN_IOU
            read, new = same[:, expected.read].any(1), ~same.any(1)
        read[np.flatnonzero(new)[step // 2 :: step]] = True
        return read

    def _verdict(self, variant: Variant, run: _Pass) -> GateResult:
        agreement = compare(self._reference.evidence, run.evidence, self._manifest)
        small = self._small_boxes(run)
        objections = objections_to(agreement, small)
        int8 = variant.precision == "int8"
        if int8 and agreement.confident < MIN_CONFIDENT:
            objections.append(
                f"{agreement.confident} confident results are too few to judge it by; "
                f"it takes {MIN_CONFIDENT}"
            )
        worst = max(run.case_errors, key=run.case_errors.__getitem__)
        if run.case_errors[worst] > (selftest.MAX_INT8_ERROR if int8 else selftest.FLOAT_LIMIT):
            objections.append(f"in the self-test, {worst} are off by {run.case_errors[worst]:.2f}")
        return GateResult(
            variant,
            tuple(objections),
            agreement,
            small,
            self._f1(run),
            run.size_bytes,
            1000 * float(np.median([one.seconds for one in run.seen[: len(self._photos)]])),
            tuple(run.case_errors.values()),
        )

    def _small_boxes(self, run: _Pass) -> tuple[int, int]:
        """Small leaves are often `uncertain`, so these count by being found, whatever the label."""
        clear_score = self._manifest.thresholds.min_score + MARGIN
        found: list[bool] = []
        for expected, got in zip(self._reference.seen, run.seen, strict=True):
            leaves = expected.leaves
            small = longest_sides(leaves.boxes_xyxy) < SMALL_SHARE * max(expected.size_wh)
            boxes = leaves.boxes_xyxy[small & (leaves.scores >= clear_score)]
            found += [bool(row.any()) for row in ious(boxes, got.leaves.boxes_xyxy) >= MIN_IOU]
        return found.count(False), len(found)

    def _f1(self, run: _Pass) -> float:
        outcomes = []
        for photo, evidence, one in zip(self._photos, run.evidence, run.seen, strict=False):
            unread = one.leaves.boxes_xyxy[~one.read]
            kept = ~(ious(photo.boxes_px(*one.size_wh), unread) >= MIN_IOU).any(1)
            sample = replace(photo, boxes_xyxy=photo.boxes_xyxy[kept], classes=photo.classes[kept])
            seen = observation(sample, one.size_wh, evidence)
            outcomes += seen.outcomes(self._manifest, self._names)
        return leaf_score(outcomes, self._manifest.healthy).f1


def objections_to(agreement: Agreement, small: tuple[int, int]) -> list[str]:
    objections = []
    if agreement.share > MAX_CHANGED:
        objections.append(
            f"it changes {agreement.changed} of {agreement.confident} confident results "
            f"({agreement.share:.1%}; the limit is {MAX_CHANGED:.0%})"
        )
    groups = {f"{name} leaves": (agreement.lost[name], n) for name, n in agreement.held.items()}
    for name, (lost, count) in (groups | {"small boxes": small}).items():
        if (lost >= CLEAR_LOSS_COUNT and lost > CLEAR_LOSS_SHARE * count) or lost == count > 1:
            objections.append(f"it loses {lost} of {count} {name}")
    return objections


def _mosaics(photos: Sequence[LabelledPhoto]) -> list[np.ndarray]:
    """Nine photos a frame: close-ups hold few small leaves, and INT8 loses those first."""
    tiles = [letterbox(read_bgr(photo.path), _TILE_PX)[0] for photo in photos[: 9 * _MOSAICS]]
    return [
        np.vstack([np.hstack(tiles[row : row + 3]) for row in range(start, start + 9, 3)])
        for start in range(0, len(tiles) - 8, 9)
    ]
