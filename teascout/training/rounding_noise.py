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
    (x,) = inputs
    with torch.no_grad():  # the gradient passes as if nothing were rounded
        step = x.abs().amax().clamp(min=1e-4) / LEVELS
        error = (x / step).round_().mul_(step).sub_(x)
    return x + error
