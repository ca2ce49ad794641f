"""The one training loop: seeded, checkpointed, and the same for every model."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from polykaryon.training.augment import compress
from polykaryon.training.networks import density
from polykaryon.training.samples import Crops

log = logging.getLogger(__name__)

_CHECKPOINT_STEPS = 250


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    learning_rate: float = 4e-3
    weight_decay: float = 0.05
    seed: int = 0
    steadiness: float = 0
    """How much it costs for a crop and its compressed copy to get different answers."""

    def rate(self, step: int) -> float:
        """Warm up for a twentieth of the steps, then fall along a cosine."""
        done = (step + 1) / self.steps
        return self.learning_rate * min(done * 20, (1 + math.cos(math.pi * done)) / 2)


def fit(network: nn.Module, crops: Crops, schedule: Schedule, checkpoint: Path) -> None:
    """Train in place. If `checkpoint` exists, carry on from it."""
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = _Optimiser(network, schedule.weight_decay)
    start = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        start = saved["step"]
        network.load_state_dict(saved["states"][0])
        for part, state in zip(optimiser.parts, saved["states"][1:], strict=True):
            part.load_state_dict(state)
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    losses = []
    for step in range(start, schedule.steps):
        # A generator for each step makes a resumed run draw what an unbroken one would.
        rng = np.random.default_rng([schedule.seed, step])
        pixels, target, weight = crops.batch(schedule.batch, rng)
        if schedule.steadiness:
            pixels = np.concatenate([pixels, [compress(crop, rng) for crop in pixels]])
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(density(torch.from_numpy(pixels)))
        logits, *copies = logits.float().split(schedule.batch)
        loss = _loss(logits, *(torch.from_numpy(part).permute(0, 3, 1, 2) for part in (target, weight)))
        for copy in copies:
            loss = loss + schedule.steadiness * functional.mse_loss(copy.sigmoid(), logits.sigmoid())
        network.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step(schedule.rate(step))
        losses.append(loss.item())
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == schedule.steps:
            log.info("step %d of %d: loss %.4f", step + 1, schedule.steps, np.mean(losses))
            losses.clear()
            states = [network.state_dict(), *(part.state_dict() for part in optimiser.parts)]
            torch.save({"step": step + 1, "states": states}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
    network.eval()


def _loss(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Weighted cross-entropy against soft targets, pooled to the logits' resolution."""
    if (stride := target.shape[-1] // logits.shape[-1]) > 1:
        known = functional.avg_pool2d(target * weight, stride)
        weight = functional.avg_pool2d(weight, stride)
        target = known / weight.clamp(min=1e-6)
    return functional.binary_cross_entropy_with_logits(logits, target, weight)


class _Optimiser:
    """Muon for the hidden convolutions, which it trains in fewer steps, and AdamW for the rest."""

    def __init__(self, network: nn.Module, weight_decay: float) -> None:
        trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self._kernels = [parameter for parameter in trained if parameter.ndim == 4][:-1]
        # Muon takes matrices only, so it updates flat views of the kernels.
        self._matrices = [self._flat(kernel.detach()) for kernel in self._kernels]
        rest = [parameter for parameter in trained if all(parameter is not k for k in self._kernels)]
        self.parts = [
            torch.optim.Muon(self._matrices, weight_decay=weight_decay, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(rest, weight_decay=0, fused=True),
        ]

    def step(self, rate: float) -> None:
        for matrix, kernel in zip(self._matrices, self._kernels, strict=True):
            matrix.grad = None if kernel.grad is None else self._flat(kernel.grad)
        for part in self.parts:
            part.param_groups[0]["lr"] = rate
            part.step()

    @staticmethod
    def _flat(kernel: Tensor) -> Tensor:
        return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
