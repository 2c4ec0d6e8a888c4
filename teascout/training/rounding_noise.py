"""Training with INT8's rounding, so that the trained network hardly minds it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

LEVELS = 127  # either side of zero, as in TensorRT; a CPU has as many or more


@contextmanager
def rounding(network: nn.Module) -> Iterator[None]:
    """Meanwhile, each convolution but the one on the pixels sees rounded inputs."""
    with ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d) and layer.in_channels > 3:
                hooks.enter_context(layer.register_forward_pre_hook(_rounded))
        yield


def _rounded(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    """Up or down by chance. Plain rounding would silence faint channels, and a batch norm that
    had only seen them silent would blow them up once the network runs unrounded.
    """
    (x,) = inputs
    with torch.no_grad():  # the gradient passes as if nothing were rounded
        step = torch.maximum(x.amax(), -x.amin()).clamp(min=1e-4) / LEVELS
        error = (x / step).add_(torch.rand_like(x[:, :, :1, :1])).floor_().mul_(step).sub_(x)
    return x + error
