"""Training the CNN, and the forest on its features."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor
from torch.nn import functional

from teascout.core.progress import track
from teascout.core.prototypes import Prototypes
from teascout.training.crops import Crops, plain_crops
from teascout.training.examples import Example
from teascout.training.forest import GrownForest, grow_forest
from teascout.training.loop import Task, fit
from teascout.training.networks.classifier import Classifier
from teascout.training.presets import Recipe
from teascout.training.rehearsal import Rehearsal

# About this share of presumed labels is wrong: a sick leaf unboxed, or a graft too faint to see.
MISLABELLED_SHARE = 0.08
PROTOTYPES_A_CLASS = 48
_BATCH = 64


def train_classifier(
    network: Classifier,
    crops: Crops,
    val: list[Example],
    recipe: Recipe,
    rehearsal: Rehearsal | None,
    checkpoint: Path,
    device: str,
) -> None:
    val_crops, val_labels = plain_crops(val, recipe.classifier.size_px)

    def loss(features: Tensor, pixels: Tensor, targets: Tensor) -> Tensor:
        labels, presumed = targets[:, 0], targets[:, 1].bool()
        losses = functional.cross_entropy(
            network.head(features), labels, label_smoothing=0.05, reduction="none"
        )
        doubted = (losses.detach() * presumed).topk(int(MISLABELLED_SHARE * presumed.sum() + 0.3))
        total = losses.index_fill(0, doubted.indices, 0).mean()
        return total + rehearsal.loss(network, features, pixels, labels) if rehearsal else total

    def validate(averaged: Classifier) -> str:
        right = _guesses(averaged, features_of(averaged, val_crops)) == val_labels
        return f"val accuracy {right.mean():.3f}"

    task = Task("classifier", len(crops.patches), partial(draw_crops, crops), loss, validate)
    fit(network, task, recipe.classifier.schedule, checkpoint, recipe, device)


def train_forest(
    network: Classifier, crops: Crops, unseen: Crops, recipe: Recipe, rehearsal: Rehearsal | None
) -> tuple[GrownForest, Prototypes]:
    """Grow trees on the training leaves; weight them on leaves that they and the CNN never saw."""
    rng = np.random.default_rng([recipe.seed, 1])
    drawn = [
        draw_crops(crops, rng, _BATCH)
        for _ in range(1 + recipe.forest.views * len(crops.patches) // _BATCH)
    ]
    features = np.concatenate(
        [features_of(network, batch) for batch, _ in track(drawn, "features")]
    )
    labels, presumed = np.concatenate([targets for _, targets in drawn]).T
    believed = (presumed == 0) | (_guesses(network, features) == labels)
    features, labels = features[believed], labels[believed]

    held_out = unseen.patches * recipe.forest.views
    unseen_features = features_of(network, np.stack([unseen.view(p, rng) for p in held_out]))
    unseen_labels = np.array([patch.label for patch in held_out])
    if rehearsal:
        typical = len(labels) // network.classes
        features, labels = _joined((features, labels), rehearsal.samples(typical, rng))
        unseen_features, unseen_labels = _joined(
            (unseen_features, unseen_labels),
            rehearsal.samples(len(held_out) // network.classes, rng),
        )
    classes = network.classes
    forest = grow_forest(
        features, labels, unseen_features, unseen_labels, classes, recipe.forest, rng
    )

    known = sorted(set(labels.tolist()) - {crops.other})
    centres = [_centres(features[labels == label], recipe.seed) for label in known]
    owners = np.repeat(known, [len(group) for group in centres])
    return forest, Prototypes(np.concatenate(centres), owners)


@torch.inference_mode()
def features_of(network: Classifier, crops_bgr: np.ndarray) -> np.ndarray:
    device = next(network.parameters()).device
    batches = torch.from_numpy(crops_bgr).split(_BATCH)
    return torch.cat([network(batch.to(device)) for batch in batches]).cpu().numpy()


@torch.inference_mode()
def _guesses(network: Classifier, features: np.ndarray) -> np.ndarray:
    device = next(network.parameters()).device
    return network.head(torch.from_numpy(features).to(device)).argmax(1).cpu().numpy()


def _joined(*sets: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, ...]:
    return tuple(np.concatenate(parts) for parts in zip(*sets, strict=True))


def _centres(features: np.ndarray, seed: int) -> np.ndarray:
    if len(features) <= PROTOTYPES_A_CLASS:
        return features
    return KMeans(PROTOTYPES_A_CLASS, n_init=1, random_state=seed).fit(features).cluster_centers_


def draw_crops(crops: Crops, rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
    drawn = [crops.draw(rng) for _ in range(size)]
    return np.stack([pixels for pixels, *_ in drawn]), np.array(
        [rest for _, *rest in drawn], np.int64
    )
