"""CNNs that describe a leaf in 100 features, by hybrid pooling."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from teascout.training.networks.backbones import MobileBackbone
from teascout.training.networks.blocks import ConvBlock, channels_first
from teascout.training.presets import ClassifierRecipe

FEATURES = 100


class HybridPool(nn.Module):
    """In training each map is average-pooled with chance p, else max-pooled; after, their mix."""

    def __init__(self, size: int, average_share: float) -> None:
        super().__init__()
        self.size, self.average_share = size, average_share

    def forward(self, x: Tensor) -> Tensor:
        share: Tensor | float = self.average_share
        if self.training:
            share = (torch.rand_like(x[:, :, :1, :1]) < self.average_share).float()
        average, peak = functional.avg_pool2d(x, self.size), functional.max_pool2d(x, self.size)
        return share * average + (1 - share) * peak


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


class Classifier(nn.Module):
    """Returns the features. The forest replaces `head`, which only serves to train them."""

    def __init__(self, recipe: ClassifierRecipe, classes: int, pretrained: bool = False) -> None:
        super().__init__()
        self.classes = classes
        self.front = None
        self.describe: nn.Module
        if recipe.backbone:
            self.front = MobileBackbone(recipe.backbone, pretrained, recipe.frozen_stages)
            self.describe = nn.Sequential(
                ConvBlock(self.front.channels[-1], 384, nn.ReLU),
                HybridPool(math.ceil(recipe.size_px / 32), recipe.average_share),
                nn.Flatten(),
                nn.Linear(384, FEATURES),
            )
        else:
            self.describe = PaperFeatures(recipe)
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(FEATURES, classes))

    def forward(self, pixels_bgr: Tensor) -> Tensor:
        return self.after_front(self.front(pixels_bgr) if self.front else (pixels_bgr,))

    def after_front(self, inputs: tuple[Tensor, ...]) -> Tensor:
        return self.describe(inputs[-1])
