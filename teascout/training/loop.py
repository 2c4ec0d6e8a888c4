"""The training loop that every network shares: schedule, weight averaging, checkpoints."""

import io
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader, Dataset

from teascout.core.files import write_atomically
from teascout.core.machine import cores
from teascout.core.progress import logger, track
from teascout.training.presets import Schedule

BACKBONE_RATE_SHARE = 0.4  # pretrained layers move more slowly than new ones
VALIDATIONS = 20
CHECKPOINT_EVERY_S = 30

Loss = Callable[[Any, Tensor], Tensor]  # of the outputs and the targets


@dataclass(frozen=True)
class Task:
    name: str
    samples_an_epoch: int
    draw_batch: Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray]]
    loss: Loss
    validate: Callable[[Any], str]  # figures for the person watching
    slow_to_draw: bool = False  # then other processes may draw, and `draw_batch` must pickle


class _Batches(Dataset):
    """Each step's batch depends on the seed and step alone, so a resumed run sees the same data."""

    def __init__(self, task: Task, batch: int, seed: int) -> None:
        self._draw, self._batch, self._seed = task.draw_batch, batch, seed

    def __getitem__(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        return self._draw(np.random.default_rng([self._seed, step]), self._batch)


def fit(
    network: Any,
    task: Task,
    schedule: Schedule,
    checkpoint: Path,
    seed: int,
    device: str,
) -> None:
    """Train `network`, carrying on from `checkpoint`; leave it holding the averaged weights."""
    network.train().to(device=device, memory_format=torch.channels_last)
    steps = math.ceil(task.samples_an_epoch / schedule.batch)
    total = steps * schedule.epochs
    optimizer = _optimizer(network, schedule)
    rates = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: _rate_share(step, total))
    average = AveragedModel(network, multi_avg_fn=_move_average, use_buffers=True).eval()
    parts: dict[str, Any] = {
        "network": network,
        "average": average,
        "optimizer": optimizer,
        "rates": rates,
    }
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device)
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    remaining = range(rates.last_epoch, total)
    batches = DataLoader(
        _Batches(task, schedule.batch, seed),
        batch_size=None,
        sampler=remaining,
        num_workers=_spare_cores(device) if task.slow_to_draw else 0,
        worker_init_fn=_use_one_thread,
    )
    losses, saved_at = [], time.monotonic()
    for step, (inputs, targets) in enumerate(
        track(batches, task.name, len(remaining)), remaining.start
    ):
        inputs, targets = inputs.to(device), targets.to(device)
        torch.manual_seed(seed * 1_000_003 + step)
        loss = task.loss(network(inputs), targets)
        optimizer.zero_grad()
        # YOLOv5's SGD rate is meant for a loss summed over the batch; AdamW ignores the scale.
        (loss * schedule.batch).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 10.0 * schedule.batch)
        optimizer.step()
        rates.step()
        average.update_parameters(network)
        losses.append(loss.detach())
        epoch, within = divmod(step + 1, steps)
        if within:
            continue
        due = epoch % math.ceil(schedule.epochs / VALIDATIONS) == 0 or epoch == schedule.epochs
        if due or time.monotonic() > saved_at + CHECKPOINT_EVERY_S:
            _save(parts, checkpoint)
            saved_at = time.monotonic()
        if due:
            with torch.inference_mode():
                figures = task.validate(average.module)
            where = f"{task.name}, epoch {epoch}/{schedule.epochs}"
            logger.info(f"{where}: loss {torch.stack(losses).mean():.3f}, {figures}")
            losses.clear()
    network.load_state_dict(average.module.state_dict())
    network.eval()


def _spare_cores(device: str) -> int:
    return 0 if device == "cpu" else max(1, cores() - 2)


def _use_one_thread(_: int) -> None:
    cv2.setNumThreads(0)


def _save(parts: dict[str, Any], checkpoint: Path) -> None:
    buffer = io.BytesIO()
    torch.save({name: part.state_dict() for name, part in parts.items()}, buffer)
    write_atomically(checkpoint, buffer.getvalue())


def save_as_trained(network: nn.Module, checkpoint: Path) -> None:
    _save({"average": AveragedModel(network)}, checkpoint)


def load_trained(network: nn.Module, checkpoint: Path) -> None:
    """Give `network` the averaged weights in a checkpoint."""
    weights = torch.load(checkpoint, map_location="cpu")["average"]
    del weights["n_averaged"]
    network.load_state_dict({key.removeprefix("module."): value for key, value in weights.items()})
    network.eval()


def _optimizer(network: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    groups: dict[tuple[bool, bool], list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            groups.setdefault(("front." in name, parameter.ndim > 1), []).append(parameter)
    settings = [
        {
            "params": parameters,
            "lr": schedule.learning_rate * (BACKBONE_RATE_SHARE if pretrained else 1),
            "weight_decay": schedule.weight_decay * decayed,
        }
        for (pretrained, decayed), parameters in groups.items()
    ]
    if schedule.optimizer == "sgd":
        return torch.optim.SGD(settings, momentum=0.937, nesterov=True)
    return torch.optim.AdamW(settings, fused=True)


def _rate_share(step: int, total: int) -> float:
    warm_up = min(1.0, (step + 1) / min(200, 1 + total / 10))
    return warm_up * (0.01 + 0.99 * (1 + math.cos(math.pi * step / total)) / 2)


def _move_average(averages: Any, currents: Any, updates: Any) -> None:
    """Average over roughly the last tenth of the steps so far, and 1000 at most."""
    if averages[0].is_floating_point():
        torch._foreach_lerp_(averages, currents, max(0.001, 9 / (9 + int(updates))))
