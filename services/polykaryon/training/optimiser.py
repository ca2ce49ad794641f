"""Muon for the hidden convolutions, which it trains in fewer steps, and AdamW for the rest."""

import math

import torch
from torch import Tensor

from polykaryon.training.networks import Network
from polykaryon.training.recipe import Phase


class Optimiser:
    """The network's kernels must be channels-last."""

    def __init__(self, network: Network, phase: Phase) -> None:
        hidden = [p for p in network.parameters() if p.ndim == 4 and p is not network.head.weight]
        self._phase, self._kernels = phase, hidden if phase.optimiser == "muon" else []
        # Muon takes matrices only, so it updates flat views of the kernels.
        self._matrices = [_flat(kernel.detach()) for kernel in self._kernels]
        rest = [p for p in network.parameters() if all(p is not kernel for kernel in self._kernels)]
        self.parts: list[torch.optim.Optimizer] = [torch.optim.AdamW(rest, weight_decay=0, fused=True)]
        if self._kernels:
            self.parts += [
                torch.optim.Muon(self._matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")
            ]

    def step(self, number: int) -> None:
        """The rate warms up for a twentieth of the steps, then falls along a cosine."""
        done = (number + 0.5) / self._phase.steps
        rate = self._phase.learning_rate * min(done * 20, (1 + math.cos(math.pi * done)) / 2)
        for matrix, kernel in zip(self._matrices, self._kernels, strict=True):
            matrix.grad = None if kernel.grad is None else _flat(kernel.grad)
        for part in self.parts:
            part.param_groups[0]["lr"] = rate
            part.step()


def _flat(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
