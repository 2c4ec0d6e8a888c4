"""Growing the weighted forest with scikit-learn."""

from dataclasses import dataclass

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from teascout.bundle.forest import FlatForest, flatten
from teascout.training.cuckoo import search_weights
from teascout.training.presets import ForestRecipe

MIN_FEATURES = 3


@dataclass(frozen=True, eq=False)
class GrownForest:
    trees: list[DecisionTreeClassifier]
    columns: list[np.ndarray]  # the features that each tree sees
    weights: np.ndarray
    training_errors: np.ndarray
    classes: int

    def flat(self, weighted: bool = True) -> FlatForest:
        weights = self.weights if weighted else np.ones_like(self.weights)
        return flatten(self.trees, weights, self.classes, self.columns, self.training_errors)


def grow_forest(
    features: np.ndarray,
    labels: np.ndarray,
    unseen_features: np.ndarray,
    unseen_labels: np.ndarray,
    classes: int,
    recipe: ForestRecipe,
    rng: np.random.Generator,
) -> GrownForest:
    """Each CART tree sees all samples and a random subset of the features.

    Full-grown trees make no training error, so the weights are fitted on the unseen samples.
    """
    count = features.shape[1]
    sizes = rng.integers(MIN_FEATURES, max(MIN_FEATURES, count // 5) + 1, recipe.trees)
    columns = [rng.choice(count, size, replace=False) for size in sizes]
    trees = [
        DecisionTreeClassifier(splitter=recipe.splits, random_state=rng.integers(2**31)).fit(
            features[:, own], labels
        )
        for own in columns
    ]
    pairs = list(zip(trees, columns, strict=True))
    errors = np.array([1 - tree.score(features[:, own], labels) for tree, own in pairs])
    votes = np.stack([tree.predict(unseen_features[:, own]) for tree, own in pairs], 1)
    weights = search_weights(votes, unseen_labels, rng, recipe.nests, recipe.iterations)
    return GrownForest(trees, columns, weights, errors, classes)
