"""Training the 100 features: by hybrid pooling of the trunk's patches, or by the paper's CNN."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from teascout.training.lessons import Encoder, Lessons
from teascout.training.loop import Task, fit
from teascout.training.networks.classifier import FEATURES, PaperFeatures, PatchFeatures
from teascout.training.networks.devices import fast_products
from teascout.training.networks.trunk import Trunk
from teascout.training.presets import ClassifierRecipe, Recipe

_BATCH = 128
_LEAST_SAMPLES = 12_000  # in an epoch over patches: few photos need as many steps as many do


class FeatureNetwork(nn.Module):
    """The forest replaces `head`, which only serves to train the features."""

    def __init__(self, recipe: ClassifierRecipe, labels: int) -> None:
        super().__init__()
        self.features = PatchFeatures(recipe) if recipe.trunk else PaperFeatures(recipe)
        self.head = nn.Sequential(
            nn.Dropout(0.5 if recipe.trunk else 0.2), nn.Linear(FEATURES, labels)
        )

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor | None]:
        """The classes' logits, and the gate's where there is one."""
        inputs, features = inputs.float(), self.features
        if not isinstance(features, PatchFeatures):
            return self.head(features(inputs)), None
        gate = features.gate(inputs)
        return self.head(features.pooled(inputs, gate)), gate[..., 0]

    @torch.inference_mode()
    def describe(self, inputs: np.ndarray) -> np.ndarray:
        device = next(self.parameters()).device
        batches = torch.from_numpy(inputs).split(_BATCH)
        return torch.cat([self.features(b.to(device).float()) for b in batches]).cpu().numpy()


def trunk_of(recipe: Recipe) -> Trunk | None:
    own = recipe.classifier
    torch.manual_seed(recipe.seed)  # an untrained one must be the same at every making
    return Trunk(own.trunk, own.trunk_layers, own.size_px, recipe.pretrained) if own.trunk else None


def encoder_of(recipe: Recipe, device: str) -> Encoder:
    if (trunk := trunk_of(recipe)) is None:
        return lambda crops_bgr: crops_bgr
    trunk.to(device)

    @torch.inference_mode()
    def encode(crops_bgr: np.ndarray) -> np.ndarray:
        with fast_products(device):
            return trunk(torch.from_numpy(crops_bgr).to(device)).half().cpu().numpy()

    return encode


def train_classifier(
    lessons: Lessons, unseen: Lessons, labels: int, recipe: Recipe, checkpoint: Path, device: str
) -> FeatureNetwork:
    torch.manual_seed(recipe.seed)
    network = FeatureNetwork(recipe.classifier, labels)

    def draw(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
        some = lessons[rng.integers(len(lessons), size=size)]
        return some.inputs, np.c_[some.labels, some.masks].astype(np.float32)

    def validate(averaged: FeatureNetwork) -> str:
        features = torch.from_numpy(averaged.describe(unseen.inputs)).to(device)
        right = averaged.head(features).argmax(1).cpu().numpy() == unseen.labels
        return f"val accuracy {right.mean():.3f}"

    samples = max(len(lessons), _LEAST_SAMPLES if recipe.classifier.trunk else 0)
    task = Task("classifier", samples, draw, _loss, validate)
    fit(network, task, recipe.classifier.schedule, checkpoint, recipe.seed, device)
    return network


def _loss(outputs: tuple[Tensor, Tensor | None], targets: Tensor) -> Tensor:
    """A row of `targets` is a label, then a mask."""
    (logits, gate), masks = outputs, targets[:, 1:]
    loss = functional.cross_entropy(logits, targets[:, 0].long())
    if gate is None:
        return loss
    known = (masks >= 0).float()
    return loss + functional.binary_cross_entropy_with_logits(gate, masks.clamp(min=0), known)
