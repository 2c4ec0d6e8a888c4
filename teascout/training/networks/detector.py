"""YOLOv5 detectors that differ in their attention block and may share a backbone."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from teascout.training.networks.attention import ATTENTION
from teascout.training.networks.backbones import CSP_STEM_CHANNELS, CSPBackbone, MobileBackbone
from teascout.training.networks.blocks import CSP, SPPF, Activation, ConvBlock
from teascout.training.presets import DetectorRecipe

STRIDES = (8, 16, 32)
ANCHORS_A_CELL = 3


class PAN(nn.Module):
    """Path aggregation: meaning flows down to the fine maps, then position back up."""

    def __init__(self, inputs: tuple[int, ...], widths: tuple[int, ...], act: Activation) -> None:
        super().__init__()
        fine, middle, coarse = widths
        self.reduce5 = ConvBlock(coarse, middle, act)
        self.down4 = CSP(middle + inputs[1], middle, act)
        self.reduce4 = ConvBlock(middle, fine, act)
        self.out3 = CSP(fine + inputs[0], fine, act)
        self.stride3 = ConvBlock(fine, fine, act, kernel=3, stride=2)
        self.out4 = CSP(2 * fine, middle, act)
        self.stride4 = ConvBlock(middle, middle, act, kernel=3, stride=2)
        self.out5 = CSP(2 * middle, coarse, act)

    def forward(self, p3: Tensor, p4: Tensor, p5: Tensor) -> tuple[Tensor, ...]:
        lateral5 = self.reduce5(p5)
        lateral4 = self.reduce4(self.down4(torch.cat([_doubled(lateral5), p4], 1)))
        out3 = self.out3(torch.cat([_doubled(lateral4), p3], 1))
        out4 = self.out4(torch.cat([self.stride3(out3), lateral4], 1))
        return out3, out4, self.out5(torch.cat([self.stride4(out4), lateral5], 1))


def _doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0, mode="nearest")


class YoloV5(nn.Module):
    """Attention, SPPF, neck and anchor head, after its own backbone or a shared one.

    Returns raw logits, (batch, anchors, 5 + classes): x, y, w, h, leaf, then each class.
    Anchors are ordered by stride, row, column and shape.
    """

    def __init__(
        self, attention: str, recipe: DetectorRecipe, classes: int, shared: tuple[int, ...] | None
    ) -> None:
        super().__init__()
        act = {"relu": nn.ReLU, "silu": nn.SiLU}[recipe.activation]
        self.backbone = None
        if shared is None:
            self.backbone = CSPBackbone(recipe.width, act)
            inputs = widths = self.backbone.channels
        else:
            inputs = shared
            widths = tuple(CSP_STEM_CHANNELS[recipe.width] * k for k in (2, 4, 8))
        self.attention = ATTENTION[attention](inputs[2])
        self.sppf = SPPF(inputs[2], widths[2], act)
        self.neck = PAN(inputs, widths, act)
        self.values = 5 + classes
        self.heads = nn.ModuleList(
            self._head(width, stride, classes)
            for width, stride in zip(widths, STRIDES, strict=True)
        )

    def _head(self, width: int, stride: int, classes: int) -> nn.Conv2d:
        head = nn.Conv2d(width, ANCHORS_A_CELL * self.values, 1)
        assert head.bias is not None
        # Start from the odds of a few leaves a picture, or the empty cells swamp the first steps.
        priors = head.bias.data.view(ANCHORS_A_CELL, -1)
        priors[:, 4] = math.log(8 * (stride / 640) ** 2)
        priors[:, 5:] = -math.log(classes + 1)
        return head

    def forward(self, *inputs: Tensor) -> Tensor:
        p3, p4, p5 = inputs if self.backbone is None else self.backbone(*inputs)
        maps = self.neck(p3, p4, self.sppf(self.attention(p5)))
        return torch.cat(
            [
                head(x).permute(0, 2, 3, 1).reshape(x.shape[0], -1, self.values)
                for head, x in zip(self.heads, maps, strict=True)
            ],
            1,
        )


class Detectors(nn.Module):
    """All detectors of a recipe, and the front that they share if they do."""

    anchors_wh: Tensor  # (strides, anchors a cell, 2), in input pixels

    def __init__(self, recipe: DetectorRecipe, classes: int, pretrained: bool = False) -> None:
        super().__init__()
        self.front = None
        if recipe.shared_backbone:
            self.front = MobileBackbone(recipe.shared_backbone, pretrained, recipe.frozen_stages)
        shared = self.front.channels if self.front else None
        classes *= recipe.names_classes
        self.members = nn.ModuleDict(
            {name: YoloV5(name, recipe, classes, shared) for name in recipe.attention}
        )
        self.register_buffer("anchors_wh", torch.ones(len(STRIDES), ANCHORS_A_CELL, 2))

    def forward(self, pixels_bgr: Tensor) -> list[Tensor]:
        inputs = self.front(pixels_bgr) if self.front else (pixels_bgr,)
        return [member(*inputs) for member in self.members.values()]
