"""YOLOv5's building blocks."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Activation = Callable[[], nn.Module]


class ConvBlock(nn.Module):
    """Convolution, batch norm and activation, keeping the size unless strided."""

    def __init__(
        self, inputs: int, outputs: int, act: Activation, kernel: int = 1, stride: int = 1
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
        self.bn = nn.BatchNorm2d(outputs, eps=1e-3, momentum=0.03)
        self.act = act()

    def forward(self, x: Tensor) -> Tensor:
        return self.act(self.bn(self.conv(x)))


class Bottleneck(nn.Module):
    def __init__(self, channels: int, act: Activation, shortcut: bool) -> None:
        super().__init__()
        self.mix = ConvBlock(channels, channels, act)
        self.look = ConvBlock(channels, channels, act, kernel=3)
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        y = self.look(self.mix(x))
        return x + y if self.shortcut else y


class CSP(nn.Module):
    """Cross-stage partial block: half of the channels go round the bottlenecks."""

    def __init__(
        self, inputs: int, outputs: int, act: Activation, depth: int = 1, shortcut: bool = False
    ) -> None:
        super().__init__()
        half = outputs // 2
        self.deep = nn.Sequential(
            ConvBlock(inputs, half, act), *(Bottleneck(half, act, shortcut) for _ in range(depth))
        )
        self.bypass = ConvBlock(inputs, half, act)
        self.join = ConvBlock(2 * half, outputs, act)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(torch.cat([self.deep(x), self.bypass(x)], 1))


class SPPF(nn.Module):
    """Spatial pyramid pooling by three chained 5 x 5 max pools."""

    def __init__(self, inputs: int, outputs: int, act: Activation) -> None:
        super().__init__()
        self.reduce = ConvBlock(inputs, inputs // 2, act)
        self.pool = nn.MaxPool2d(5, 1, 2)
        self.join = ConvBlock(inputs // 2 * 4, outputs, act)

    def forward(self, x: Tensor) -> Tensor:
        pyramid = [self.reduce(x)]
        for _ in range(3):
            pyramid.append(self.pool(pyramid[-1]))
        return self.join(torch.cat(pyramid, 1))


def channels_first(pixels_bgr: Tensor) -> Tensor:
    """uint8 NHWC to float NCHW, still 0..255. TensorRT needs the cast before the transpose."""
    return pixels_bgr.float().permute(0, 3, 1, 2)
