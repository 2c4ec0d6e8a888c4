"""`run` on videos of real rows, beside a lone detector's speed and `scan`'s leaves.

python -m benchmarks.row_video tea-rows [--peers .venv-peers/bin/python] [--split val] [--tiles 8]

The tiles lie side by side, and the view moves along them. A record's frame gives its place there.
"""

import argparse
import statistics
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import av
import numpy as np

from benchmarks.pipeline import Contender
from teascout import Leaf, Scout
from teascout.core.boxes import ious
from teascout.core.class_names import UNJUDGED
from teascout.datasets.dataset import Dataset, LabelledPhoto
from teascout.datasets.loading import load_dataset
from teascout.evaluation.leaf_score import health_score, outcomes_of
from teascout.evaluation.metrics import Truth
from teascout.media.images import read_bgr
from teascout.survey.reading import leaf_records

SIZES = {720: (1280, 720), 1080: (1920, 1080)}
FPS, STILL_FRAMES = 25, 500
NOISE_LEVELS = 2  # a still camera's frames are never quite alike


@dataclass(frozen=True)
class Strip:
    """The top of some tiles, with their labels."""

    tiles_bgr: list[np.ndarray]
    truth: Truth
    names: tuple[str, ...]

    @staticmethod
    def of(dataset: Dataset, photos: list[LabelledPhoto], height_px: int) -> "Strip":
        tiles = [read_bgr(photo.path)[:height_px] for photo in photos]
        side = tiles[0].shape[1]
        boxes = np.vstack(
            [p.boxes_px(side, side) + (n * side, 0) * 2 for n, p in enumerate(photos)]
        )
        classes = np.concatenate([photo.classes for photo in photos])
        classes[boxes[:, 3] > height_px] = dataset.names.index(UNJUDGED)  # cut by the view's edge
        shown = boxes[:, 1] < height_px
        truth = Truth(boxes[shown].clip(0, (np.inf, height_px) * 2), classes[shown])
        return Strip(tiles, truth, dataset.names)

    def panned(self, width_px: int, step_px: int) -> Iterator[np.ndarray]:
        whole = np.hstack(self.tiles_bgr)
        for x in range(0, whole.shape[1] - width_px + 1, step_px):
            yield whole[:, x : x + width_px]

    def still(self, width_px: int) -> Iterator[np.ndarray]:
        view, rng = np.hstack(self.tiles_bgr)[:, :width_px], np.random.default_rng(0)
        noisy = [view + rng.normal(0, NOISE_LEVELS, view.shape) for _ in range(7)]
        frames = [each.clip(0, 255).astype(np.uint8) for each in noisy]
        return (frames[index] for index in rng.integers(len(frames), size=STILL_FRAMES))

    def scanned(self, scout: Scout) -> list[Leaf]:
        side = self.tiles_bgr[0].shape[1]
        results = scout.scan(map(np.ascontiguousarray, self.tiles_bgr))
        return [_shifted(x, n * side) for n, result in enumerate(results) for x in result.leaves]

    def scores(self, leaves: list[Leaf]) -> str:
        boxes, labels = np.array([x.box for x in leaves]), Counter(x.label for x in leaves)
        doubled = np.triu(ious(boxes, boxes) >= 0.5, 1).any(0).sum()
        flagged = len(leaves) - labels["healthy"] - labels["uncertain"]
        score = health_score(outcomes_of(leaves, self.truth, self.names), "healthy")
        caught, cleared = (round(x * score.damaged) for x in (score.caught, score.cleared))
        return (
            f"{len(leaves)} leaves ({doubled} doubled, {labels['healthy']} healthy, {flagged} "
            f"flagged); found {score.found:.3f}, passed {score.passed:.3f}, alarmed "
            f"{score.alarmed:.3f}; of {score.damaged} damaged, {caught} caught, {cleared} cleared"
        )


def write_video(path: Path, frames_bgr: Iterable[np.ndarray], size: tuple[int, int]) -> int:
    with av.open(path, "w") as video:
        options = {"crf": "18", "preset": "veryfast"}
        stream = video.add_stream("libx264", FPS, options, width=size[0], height=size[1])
        count = 0
        for count, frame in enumerate(frames_bgr, 1):  # noqa: B007
            pixels = av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "bgr24")
            video.mux(stream.encode(pixels))
        video.mux(stream.encode())
    return count


def logged(data_dir: Path, step_px: int) -> list[Leaf]:
    return [
        _shifted(Leaf(r["box"], r["score"], r["label"], 0, ""), r["frame"] * step_px)
        for r in leaf_records(data_dir)
    ]


def _shifted(leaf: Leaf, x_px: float) -> Leaf:
    return replace(leaf, box=tuple(np.add(leaf.box, (x_px, 0) * 2)))


def race(field: dict[str, Contender], video: Path, frames: int, rounds: int) -> None:
    results = [{name: field[name].judge(video) for name in field} for _ in range(rounds)]
    rates = {}
    for name in field:
        own = [each[name] for each in results]
        wall_ms = statistics.median(1000 * (x["marks_s"][-1] - x["marks_s"][0]) for x in own)
        cpu_ms = statistics.median(1000 * x["cpu_s"] for x in own)
        rates[name] = frames / wall_ms
        print(f"  {name}: {wall_ms / frames:.1f} ms a frame, {cpu_ms / frames:.1f} CPU ms")
    if "yolov5n" in rates:
        print(f"  run is {rates['run'] / rates['yolov5n']:.2f}x the lone detector")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", type=Path, help="the peers' Python")
    parser.add_argument("--split", default="test")
    parser.add_argument("--tiles", type=int, default=12)
    parser.add_argument("--step", type=int, default=8, help="pixels a frame")
    parser.add_argument("--heights", type=int, nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--model", default="starter")
    given = parser.parse_args()
    dataset, scout = load_dataset(given.data), Scout(given.model, lanes=None)
    photos = dataset.split(given.split)
    photos = photos[:: max(1, len(photos) // given.tiles)][: given.tiles]
    for width, height in map(SIZES.get, given.heights):
        strip = Strip.of(dataset, photos, height)
        views = {"panning": strip.panned(width, given.step), "still": strip.still(width)}
        with tempfile.TemporaryDirectory() as folder:
            # The detectors see a tile at half its size, so the peer sees a frame at half its own.
            setup = photos[0].path.parent.resolve(), (height / 2, width / 2)
            field = {"run": Contender("run", sys.executable, *setup, given.model)}
            if given.peers:
                field["yolov5n"] = Contender("yolov5n", given.peers.absolute(), *setup, "")
            for kind, view in views.items():
                frames = write_video(video := Path(folder, f"{kind}.mp4"), view, (width, height))
                print(f"{height}p, {kind}, {frames} frames", flush=True)
                race(field, video, frames, given.rounds)
                if kind == "panning":
                    print(f"  run:  {strip.scores(logged(video.with_suffix('.log'), given.step))}")
                    print(f"  scan: {strip.scores(strip.scanned(scout))}", flush=True)
            for contender in field.values():
                contender.close()


if __name__ == "__main__":
    main()
