"""Each backend's speed on this machine, and whether its answers are ONNX Runtime's."""

import platform
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import numpy as np

from teascout.bundle.files import Bundle
from teascout.bundle.manifest import Precision
from teascout.core.errors import BackendError, ImageError
from teascout.core.machine import cores
from teascout.core.progress import logger
from teascout.core.results import Result
from teascout.edge.doctor.findings import guarded
from teascout.edge.doctor.software import software_checks
from teascout.inference.agreement import MAX_CHANGED, compare
from teascout.inference.backends import BACKENDS, backend_class, installed
from teascout.inference.backends.base import Runner
from teascout.inference.evidence import Evidence
from teascout.inference.pipeline import Pipeline
from teascout.inference.scout import Scout
from teascout.inference.selftest import warm_up
from teascout.log.writer import Entry, LogWriter
from teascout.media.frames import Frame
from teascout.media.images import find_files, read_bgr
from teascout.simulation.row import WIDTH_PX, TeaRow
from teascout.survey.reading import leaf_records

STAGES = ("frame", "parallel", "serial", "boxes", "features", "forest", "log")

_ENOUGH_RESULTS = 100  # with fewer, two or three changed leaves are over the limit
_MAX_PICTURE_BYTES = 512 << 20  # they are held decoded, on a device with as little as 4 GB


@dataclass(frozen=True)
class Trial:
    """One backend in one precision."""

    backend: str
    precision: str
    problem: str | None  # None if it passed
    milliseconds: dict[str, float] = field(default_factory=dict)  # a picture, by stage
    confident: int = 0  # results of the reference
    changed: int = 0  # of those, and new ones
    logged: int = 0  # leaves read back from the log


def pictures(photos: Path | None, count: int) -> list[np.ndarray]:
    """Up to `count` photos, spread over a folder; without one, views of the simulated row."""
    if photos is None:
        row = TeaRow(seed=5)
        return [row.view(index * WIDTH_PX).image_bgr for index in range(count)]
    files = find_files(photos) if photos.is_dir() else [photos]
    if not files:
        raise ImageError(f"{photos} holds no photos")
    images: list[np.ndarray] = []
    for path in files[:: max(1, len(files) // count)]:
        images.append(read_bgr(path))
        if len(images) == count or sum(image.nbytes for image in images) > _MAX_PICTURE_BYTES:
            break
    return images


def machine() -> dict[str, str]:
    """What a reader of the figures must know. It does not identify the device."""
    return {
        "teascout": version("teascout"),
        "Python": platform.python_version(),
        "processor": f"{platform.machine()}, {cores()} cores",
        **{name: guarded(check).found for name, check in software_checks().items()},
    }


def trials(
    bundle: Bundle, images: Sequence[np.ndarray], only: str | None, precision: Precision | None
) -> list[Trial]:
    """Try every installed backend in every precision that the bundle allows, unless narrowed."""
    wanted: list[tuple[str, Precision]] = []
    done = []
    for name in [only] if only else filter(installed, BACKENDS):
        try:
            allowed = [p for p in backend_class(name).precisions if bundle.manifest.allows(name, p)]
            wanted += [(name, each) for each in allowed if precision in (None, each)]
        except BackendError as error:
            if only:
                raise
            done.append(Trial(name, precision or "fp32", str(error)))
    if not wanted:
        raise BackendError("no such backend runs this bundle in that precision; drop --precision")
    reference, _ = _staged(_reference(bundle), images, parallel=True)
    for name, each in wanted:
        logger.info(f"measuring {name}/{each}")
        try:
            done.append(_trial(Scout(bundle, name, each), images, reference))
        except BackendError as error:
            done.append(Trial(name, each, str(error)))
    return done


def _reference(bundle: Bundle) -> Scout:
    try:
        return Scout(bundle, "onnxruntime", "fp32")
    except BackendError as error:
        logger.warning(f"another backend's FP32 is the reference, since {error}")
        return Scout(bundle, None, "fp32")


class _Timed:
    """A runner that adds up the seconds spent in each stage of one picture."""

    def __init__(self, runner: Runner, parallel: bool) -> None:
        self._runner, self._parallel = runner, parallel
        self.seconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time spent in a stage inside this one is not counted twice."""
        start_s = time.perf_counter() - sum(self.seconds.values())
        yield
        own_s = time.perf_counter() - sum(self.seconds.values()) - start_s
        self.seconds[name] = self.seconds.get(name, 0) + own_s

    def detect(self, square_bgr: np.ndarray, parallel: bool = True) -> list[np.ndarray]:
        with self.stage("parallel" if self._parallel else "serial"):
            return self._runner.detect(square_bgr, self._parallel)

    def describe(self, crops_bgr: np.ndarray) -> np.ndarray:
        with self.stage("features"):
            return self._runner.describe(crops_bgr)


def _trial(scout: Scout, images: Sequence[np.ndarray], reference: Sequence[Evidence]) -> Trial:
    warm_up(scout.runner, scout.bundle.manifest)
    scout(images[0])  # a first call is slow
    results, frames_s = [], []
    for index, image in enumerate(images):
        start_s = time.perf_counter()
        results.append(scout.judge(Frame(image, source=f"picture {index}")).result)
        frames_s.append(time.perf_counter() - start_s)
    evidence, stages_s = _staged(scout, images, parallel=True)
    serial_evidence, serial_s = _staged(scout, images, parallel=False)
    logged, faithful, log_s = _through_the_log(scout, results)

    seconds = stages_s | {"frame": statistics.median(frames_s), "serial": serial_s["serial"]}
    seconds["log"] = log_s / len(images)
    agreement = compare(reference, evidence, scout.bundle.manifest)
    changed = f"over {MAX_CHANGED:.0%} of confident results differ from FP32's"
    if agreement.confident < _ENOUGH_RESULTS:
        changed += ", but so few can by chance; try more photos"
    problems = {
        "the detectors answer differently in parallel and in series": not all(
            map(_same_leaves, evidence, serial_evidence)
        ),
        "the log does not hold the leaves that were written to it": not faithful,
        changed: agreement.share > MAX_CHANGED,
        "these pictures give no confident leaf to compare; use photos of your own": (
            not agreement.confident
        ),
    }
    return Trial(
        scout.choice.name,
        scout.choice.precision,
        problem=next((problem for problem, present in problems.items() if present), None),
        milliseconds={stage: round(1000 * seconds[stage], 2) for stage in STAGES},
        confident=agreement.confident,
        changed=agreement.changed,
        logged=logged,
    )


def _staged(
    scout: Scout, images: Sequence[np.ndarray], parallel: bool
) -> tuple[list[Evidence], dict[str, float]]:
    """The evidence about each picture, and each stage's median seconds."""
    evidence, times, timed = [], [], _Timed(scout.runner, parallel)
    pipeline = Pipeline(scout.bundle, timed)
    for image in images:
        timed.seconds = {"features": 0.0}  # a picture may have no leaves
        with timed.stage("boxes"):
            found = pipeline.locate(image)
        with timed.stage("forest"):
            evidence.append(pipeline.classify(image, found))
        times.append(timed.seconds)
    return evidence, {stage: statistics.median(t[stage] for t in times) for stage in times[0]}


def _same_leaves(one: Evidence, other: Evidence) -> bool:
    return (
        len(one) == len(other)
        and np.allclose(one.boxes_xyxy, other.boxes_xyxy, atol=0.1)
        and np.allclose(one.detector_scores, other.detector_scores, atol=1e-3)
    )


def _through_the_log(scout: Scout, results: Sequence[Result]) -> tuple[int, bool, float]:
    """Write a real log and read it back: its leaves, whether they are these, and the seconds."""
    with tempfile.TemporaryDirectory() as folder:
        with LogWriter(Path(folder), device="bench") as log:
            start_s = time.perf_counter()
            for result in results:
                log.record(Entry(result, scout.bundle, str(scout.choice)))
        took_s = time.perf_counter() - start_s
        read = Counter(
            (leaf["source"], tuple(leaf["box"]), leaf["label"], leaf["confidence"])
            for leaf in leaf_records(Path(folder))
        )
    written = Counter(
        (result.source, leaf.box, leaf.label, leaf.confidence)
        for result in results
        for leaf in result.leaves
    )
    return read.total(), read == written, took_s
