"""Networks that describe a leaf in 100 features, by hybrid pooling."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from teascout.training.networks.blocks import channels_first
from teascout.training.networks.trunk import PATCH_PX, channels_of
from teascout.training.presets import ClassifierRecipe

FEATURES = 100
_GATE_WIDTH = 32
_CHANNEL_DROPOUT = 0.15
_PLACE_GAIN = 5  # lets a patch's place be learnt as fast as its looks


def hybrid(average: Tensor, peak: Tensor, average_share: float, training: bool) -> Tensor:
    """In training each map is average-pooled with chance p, else max-pooled; after, their mix."""
    if not training:
        return average_share * average + (1 - average_share) * peak
    shape = (*average.shape[:2], *[1] * (average.ndim - 2))
    return torch.where(torch.rand(shape, device=average.device) < average_share, average, peak)


class HybridPool(nn.Module):
    def __init__(self, size: int, average_share: float) -> None:
        super().__init__()
        self.size, self.average_share = size, average_share

    def forward(self, x: Tensor) -> Tensor:
        average, peak = functional.avg_pool2d(x, self.size), functional.max_pool2d(x, self.size)
        return hybrid(average, peak, self.average_share, self.training)


def hue_and_saturation(pixels_bgr: Tensor) -> Tensor:
    """H and S of the HSI model (not HSV), each 0..1, as (batch, 2, height, width)."""
    bgr = channels_first(pixels_bgr) / 255
    blue, green, red = bgr[:, 0:1], bgr[:, 1:2], bgr[:, 2:3]
    # The textbook arccos, as a half-angle arctangent, which stays accurate near red and cyan.
    x, y = red - (green + blue) / 2, (green - blue) * (math.sqrt(3) / 2)
    chroma = (x * x + y * y).sqrt()
    near = torch.atan(y.abs() / (chroma + x.abs()).clamp(min=1e-3)) / math.pi
    turn = torch.where(x < 0, 0.5 - near, near)
    hue = torch.where(y < 0, 1 - turn, turn)
    intensity = bgr.mean(1, keepdim=True)
    saturation = (intensity - bgr.amin(1, keepdim=True)) / intensity.clamp(min=1e-3)
    return torch.cat([hue, saturation], 1)


class PaperFeatures(nn.Module):
    """Two convolutions with hybrid pooling, then three fully connected layers.

    The paper gives no strides, pool sizes or hidden widths. Stride 2 with pools of 3 and 4
    needs 1.4 M weights, where stride 1 with pools of 2 needs 37 M.
    """

    def __init__(self, recipe: ClassifierRecipe) -> None:
        super().__init__()
        side = math.ceil(recipe.size_px / 2) // 3 // 4
        self.layers = nn.Sequential(
            nn.Conv2d(2, 64, 7, stride=2, padding=3),
            nn.ReLU(),
            HybridPool(3, recipe.average_share),
            nn.Conv2d(64, 64, 5, padding=2),
            nn.ReLU(),
            HybridPool(4, recipe.average_share),
            nn.Flatten(),
            nn.Linear(64 * side * side, 512),
            nn.ReLU(),
            nn.Linear(512, 256),
            nn.ReLU(),
            nn.Linear(256, FEATURES),
        )

    def forward(self, pixels_bgr: Tensor) -> Tensor:
        return self.layers((hue_and_saturation(pixels_bgr) - 0.3) * 4)


class PatchFeatures(nn.Module):
    """Pools the trunk's patches. A gate shuts out those of other leaves, whose spots are theirs."""

    def __init__(self, recipe: ClassifierRecipe) -> None:
        super().__init__()
        channels = channels_of(recipe.trunk or "")
        self.average_share = recipe.average_share
        self.describe = nn.Linear(channels, FEATURES)
        self.looks = nn.Sequential(
            nn.Linear(channels, _GATE_WIDTH), nn.ReLU(), nn.Linear(_GATE_WIDTH, 1)
        )
        # Single pooled maps are too specialised for trees that see only a few features each.
        self.mix = nn.Sequential(nn.Dropout(0.2), nn.Linear(FEATURES, FEATURES))
        self.places = nn.Parameter(torch.zeros((recipe.size_px // PATCH_PX) ** 2, 1))

    def gate(self, tokens: Tensor) -> Tensor:
        """The logit that each patch is part of the boxed leaf: (crops, patches, 1)."""
        return self.looks(tokens[:, 1:]) + _PLACE_GAIN * self.places

    def forward(self, tokens: Tensor) -> Tensor:
        return self.pooled(tokens, self.gate(tokens))

    def pooled(self, tokens: Tensor, gate: Tensor) -> Tensor:
        weights, patches = gate.sigmoid(), tokens[:, 1:]
        if self.training:
            patches = patches * functional.dropout(torch.ones_like(tokens[:, :1]), _CHANNEL_DROPOUT)
        maps = self.describe(patches).relu() * weights
        average = maps.sum(1) / (weights.sum(1) + 0.01)
        return self.mix(hybrid(average, maps.amax(1), self.average_share, self.training))


class WithMeanPatch(nn.Module):
    """What a bundle's reader gives: the forest's features, then what novelty is measured on."""

    def __init__(self, features: nn.Module) -> None:
        super().__init__()
        self.features = features

    def forward(self, tokens: Tensor) -> Tensor:
        return torch.cat([self.features(tokens), tokens[:, 1:].mean(1)], 1)
