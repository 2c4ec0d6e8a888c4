"""Leaves logged, against distinct leaves detected, on the simulated row.

    python benchmarks/tracking_counts.py [--seconds 60]

The simulator knows each leaf, so a detection is credited to the leaf that it covers most.
"""

import argparse
from collections import Counter

import numpy as np

from teascout import Scout
from teascout.core.boxes import ious
from teascout.edge.recorder import Recorder
from teascout.edge.sources.simulated import SimOptions, SimulatedCamera
from teascout.media.frames import Frame

SCENES = {
    "moving": ["start=0,fps=5"],
    "moving, wind": ["start=0,fps=5,wind=10,seed=1"],
    "fast, 3 frames/s": ["start=0,speed=450,fps=3,wind=6,seed=2"],
    "still": [f"still,fps=5,wind=1,seed={seed}" for seed in range(10)],
    "still, wind": [f"still,fps=5,wind=12,seed={seed}" for seed in range(10, 20)],
}


def count(scout: Scout, options: str, seconds: float) -> tuple[set[int], list[int]]:
    """The leaves detected, and the leaf behind each record; -1 is no leaf."""
    settings = SimOptions.parse(options)
    camera, recorder = SimulatedCamera(settings), Recorder(repeat_s=3600)
    views, detected, entries = [], set(), []
    for number in range(round(seconds * settings.fps)):
        view = camera.view_at(number / settings.fps)
        height, width = view.image_bgr.shape[:2]
        boxes = np.clip([leaf.box_xyxy for leaf in view.leaves], 0, [width, height] * 2)
        views.append((boxes, [leaf.id for leaf in view.leaves]))
        judged = scout.judge(Frame(view.image_bgr, number), classify=False)
        detected.update(_leaves_under(judged.found.leaves.boxes_xyxy, *views[-1]))
        entries += recorder.take(scout, judged.frame, number / settings.fps)
    logged = []
    for entry in entries + recorder.flush(seconds):
        boxes = np.array([leaf.box for leaf in entry.result.leaves]).reshape(-1, 4)
        logged += _leaves_under(boxes, *views[entry.result.frame])
    return detected - {-1}, logged


def _leaves_under(boxes: np.ndarray, known_boxes: np.ndarray, ids: list[int]) -> list[int]:
    return [ids[row.argmax()] if row.max() > 0.1 else -1 for row in ious(boxes, known_boxes)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of each kind of scene")
    seconds, scout = parser.parse_args().seconds, Scout()
    for name, scenes in SCENES.items():
        total = Counter()
        for options in scenes:
            detected, logged = count(scout, options, seconds / len(scenes))
            real = [leaf for leaf in logged if leaf >= 0]
            total.update(
                detected=len(detected),
                logged=len(logged),
                missed=len(detected - set(real)),
                doubled=len(real) - len(set(real)),
                no_leaf=len(logged) - len(real),
            )
        print(f"{name}: {dict(total)}, {total['logged'] / total['detected'] - 1:+.1%}", flush=True)


if __name__ == "__main__":
    main()
