"""K-fold accuracy of a classifier recipe, on the labelled leaves alone."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from teascout.core.dataset import Dataset
from teascout.core.errors import DatasetError
from teascout.core.scenes import folds_by_scene
from teascout.training.classifier import features_of
from teascout.training.crops import plain_crops
from teascout.training.examples import example_of
from teascout.training.presets import Recipe
from teascout.training.run import Run
from teascout.training.stages import checked_device, plan_of, train_naming


def cross_validate(dataset: Dataset, recipe: Recipe, folds: int) -> Iterator[dict[str, np.ndarray]]:
    """For each fold, which of its leaves the `weighted` and the `unweighted` forest name rightly.

    Scenes stay whole. The next fold fits the tree weights, and the rest train the CNN and trees.
    A `test` split is left alone.
    """
    photos = dataset.splits.get("train", []) + dataset.splits.get("val", [])
    fold_of = folds_by_scene(photos, folds)
    if len(set(fold_of)) < folds:
        raise DatasetError(f"{dataset.root} has too few scenes for {folds} folds")
    examples = [example_of(photo, None) for photo in photos]
    plan = plan_of(dataset, photos, recipe)
    for fold in range(folds):
        roles = np.minimum((fold_of - fold) % folds, 2)
        test, val, train = ([examples[i] for i in np.flatnonzero(roles == r)] for r in range(3))
        with tempfile.TemporaryDirectory() as folder:
            network, grown, _ = train_naming(
                plan, train, [], val, Run(Path(folder)), None, checked_device(None)
            )
        crops, labels = plain_crops(test, recipe.classifier.size_px)
        features = features_of(network, crops)
        forests = {"weighted": grown.flat(), "unweighted": grown.flat(weighted=False)}
        yield {name: forest.predict(features)[0] == labels for name, forest in forests.items()}
