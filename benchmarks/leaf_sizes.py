"""The share of a canopy's leaves that are large enough to read, by the size of its median leaf.

This is the basis of the distance that `teascout camera` recommends. It takes a data set in which
every leaf is outlined:

    python -m benchmarks.leaf_sizes $TEASCOUT_DATA/tea-rows
"""

import sys
from pathlib import Path

import numpy as np

from teascout.bundle.store import resolve_model
from teascout.core.boxes import longest_sides
from teascout.core.class_names import NOT_LEAF
from teascout.datasets.loading import load_dataset
from teascout.media.images import stored_shape

TOO_HIGH = 1.2  # the error allowed for in a stated height


def main(root: Path) -> None:
    limit_px = resolve_model("starter").manifest.thresholds.min_leaf_px
    dataset, relative = load_dataset(root), []
    for photo in (*dataset.split("train"), *dataset.split("val")):
        boxes = photo.boxes_px(*stored_shape(photo.path)[:2])
        lengths = longest_sides(boxes[np.array(dataset.names)[photo.classes] != NOT_LEAF])
        relative.extend(lengths / np.median(lengths))
    print(f"{len(relative):,} leaves\n\n| Median leaf | Large enough | From 20% further |")
    for median_px in (80, 100, 120, 140, 160):
        lengths = median_px * np.array(relative)
        shares = (f"{np.mean(lengths / by >= limit_px):.0%}" for by in (1, TOO_HIGH))
        print(f"| {median_px} px | {' | '.join(shares)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
