"""Bundles that exist only to be timed: one at another input size, and an untrained `paper`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from teascout.bundle.files import CASES, FOREST, PROTOTYPES, Bundle
from teascout.core.files import cache_dir
from teascout.datasets.dataset import LabelledPhoto


def at_size(bundle: Bundle, side_px: int) -> Bundle:
    """The same weights and thresholds behind detectors that take `side_px`; with no self-test."""
    contents = {name: content for name, content in bundle.contents.items() if name != CASES}
    return Bundle.of(bundle.manifest, contents).with_manifest(detector_px=side_px)


def untrained_paper(photos: Sequence[Path]) -> Path:
    """The `paper` preset with random weights, wholly in INT8 as the peers are. Built once."""
    folder = cache_dir("peers") / "paper"
    if not folder.exists():
        from teascout.calibration.int8.scales import with_scales

        whole = np.array([[0, 0, 1, 1]], np.float32), np.zeros(1, int)
        with_scales(_paper(), [LabelledPhoto(path, *whole) for path in photos]).save(folder)
    return folder


def _paper() -> Bundle:
    import torch
    from sklearn.ensemble import RandomForestClassifier

    from teascout.bundle.forest import flatten
    from teascout.bundle.prototypes import Prototypes
    from teascout.export.trained import bundle_of
    from teascout.training.classifier import FeatureNetwork
    from teascout.training.loop import save_as_trained
    from teascout.training.presets import PRESETS
    from teascout.training.run import NOVELTY, Plan, Run

    recipe = PRESETS["paper"]
    digests = {"boxes_digest": "", "data_digest": ""}
    plan = Plan(
        recipe=recipe, classes=tuple("abcd"), photos=0, scenes=0, leaves=(0,) * 4, **digests
    )
    torch.manual_seed(0)
    detectors = plan.detectors()
    with torch.no_grad():  # without statistics for the batch norms, the deep layers are all zeros
        for _ in range(200):
            detectors(torch.randint(256, (2, 64, 64, 3), dtype=torch.uint8))
    rng = np.random.default_rng(0)  # the forest is the stock assembly's
    features, labels = rng.normal(size=(1000, 100)), rng.integers(4, size=1000)
    forest = RandomForestClassifier(100).fit(features, labels)
    with tempfile.TemporaryDirectory() as folder:
        run = Run(Path(folder))
        run.plan_file.write_text(plan.model_dump_json())
        save_as_trained(detectors, run.detectors_file)
        save_as_trained(FeatureNetwork(recipe.classifier, 5), run.classifier_file)
        files = {
            FOREST: flatten(forest.estimators_, np.ones(100), 4),
            PROTOTYPES: Prototypes(features[:200], labels[:200]),
        }
        run.finish({name: arrays.to_bytes() for name, arrays in files.items()} | {NOVELTY: b"1"})
        return bundle_of(run, "paper")
