"""The batch norms that an exported graph has folded into their convolutions."""

from itertools import pairwise

from torch import nn


def conv_norm_pairs(network: nn.Module) -> list[tuple[nn.Module, str, str]]:
    """Each parent module, with the names of a convolution and of the batch norm that follows."""
    return [
        (parent, conv_name, norm_name)
        for parent in network.modules()
        for (conv_name, conv), (norm_name, norm) in pairwise(parent.named_children())
        if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
    ]
