"""Backbones: a picture in, feature maps at strides 8, 16 and 32 out."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from teascout.training.networks.blocks import CSP, Activation, ConvBlock, channels_first

CSP_STEM_CHANNELS = {"n": 16, "s": 32}


class CSPBackbone(nn.Module):
    """YOLOv5's own, in width `n` or `s`, from random weights."""

    def __init__(self, width: str, act: Activation) -> None:
        super().__init__()
        widths = [CSP_STEM_CHANNELS[width] * 2**level for level in range(5)]
        self.channels = tuple(widths[2:])
        self.stem = ConvBlock(3, widths[0], act, kernel=6, stride=2)
        self.stages = nn.ModuleList(
            nn.Sequential(
                ConvBlock(narrow, wide, act, kernel=3, stride=2),
                CSP(wide, wide, act, depth, shortcut=True),
            )
            for narrow, wide, depth in zip(widths, widths[1:], (1, 2, 3, 1), strict=False)
        )

    def forward(self, pixels_bgr: Tensor) -> tuple[Tensor, ...]:
        maps = [self.stem(channels_first(pixels_bgr) / 255)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return tuple(maps[-3:])


class MobileBackbone(nn.Module):
    """A MobileNetV4 from timm. Its first `frozen` stages are not trained.

    Those stages work on the largest maps, so leaving them out of the backward pass makes
    training on a CPU about half as fast again.
    """

    def __init__(self, name: str, pretrained: bool, frozen: int) -> None:
        super().__init__()
        source: Any = timm.create_model(name, pretrained=pretrained, num_classes=0)
        _absorb_normalisation(source)
        stem = nn.Sequential(source.conv_stem, source.bn1)
        self.stages = nn.ModuleList([stem, *source.blocks[:4]])
        self.channels = tuple(info["num_chs"] for info in source.feature_info[-3:-1])
        self.channels += (source.blocks[4][0].conv.in_channels,)
        self._frozen = frozen
        for stage in self.stages[: self._frozen]:
            stage.requires_grad_(False)

    def train(self, mode: bool = True) -> "MobileBackbone":
        super().train(mode)
        for stage in self.stages[: self._frozen]:
            stage.eval()
        return self

    def forward(self, pixels_bgr: Tensor) -> tuple[Tensor, ...]:
        maps = [channels_first(pixels_bgr)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return tuple(maps[-3:])


@torch.no_grad()
def _absorb_normalisation(source: Any) -> None:
    """Make the first layer take raw BGR, so that no pass over the picture comes before it."""
    mean, std = (
        torch.tensor(source.pretrained_cfg[k]).view(3, 1, 1) * 255 for k in ("mean", "std")
    )
    weight = source.conv_stem.weight / std
    source.bn1.running_mean += (weight * mean).sum((1, 2, 3))
    source.conv_stem.weight.copy_(weight.flip(1))
