"""A large pretrained vision model, whose view of each picture a small network learns to share.

A few dozen scenes are soon learnt by heart. The teacher gives every patch of every picture an
answer of its own, which only general features can match.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from teascout.training.networks.blocks import ConvBlock, channels_first

_MEAN_RGB, _STD_RGB = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


class Teacher:
    def __init__(self, name: str, device: str) -> None:
        from transformers import AutoModel, logging

        logging.disable_progress_bar()
        self._model: Any = AutoModel.from_pretrained(name).to(device).eval()
        self._mean, self._std = (
            torch.tensor(values, device=device).view(3, 1, 1) for values in (_MEAN_RGB, _STD_RGB)
        )
        self.channels: int = self._model.config.hidden_size

    @torch.no_grad()
    def describe(self, pixels_bgr: Tensor, cells: int) -> Tensor:
        """(batch, channels, cells, cells), less what all patches have in common."""
        side = cells * self._model.config.patch_size
        rgb = functional.interpolate(channels_first(pixels_bgr).flip(1), side, mode="bilinear")
        tokens = self._model((rgb - self._mean) / self._std)[0]
        patches = tokens[:, -cells * cells :]
        return (patches - patches.mean((0, 1))).transpose(1, 2).unflatten(2, (cells, cells))

    def loss(self, guess: Tensor, pixels_bgr: Tensor) -> Tensor:
        answer = self.describe(pixels_bgr, guess.shape[-1])
        return 1 - torch.cosine_similarity(guess, answer).mean()


class Pupil(nn.Module):
    """Returns the network's outputs, and its backbone's guess at the teacher's, at stride 16."""

    def __init__(self, network: Any, teacher: Teacher) -> None:
        super().__init__()
        self.network = network
        channels = sum(network.front.channels[1:])
        self.guess = nn.Sequential(
            ConvBlock(channels, 512, nn.ReLU), nn.Conv2d(512, teacher.channels, 1)
        )

    def forward(self, pixels_bgr: Tensor) -> tuple[Any, Tensor]:
        maps = self.network.front(pixels_bgr)
        coarse = [functional.interpolate(x, maps[1].shape[2:]) for x in maps[1:]]
        return self.network.after_front(maps), self.guess(torch.cat(coarse, 1))
