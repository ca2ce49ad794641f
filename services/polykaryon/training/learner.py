"""One network on its way from a recipe's plan to the versions that it is exported as."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch

from polykaryon.errors import RecipeError
from polykaryon.inference.repository import ModelSpec
from polykaryon.training import mining, weights
from polykaryon.training.device import Device
from polykaryon.training.export import export
from polykaryon.training.lineage import Lineage
from polykaryon.training.networks import Network
from polykaryon.training.recipe import Architecture, Plan
from polykaryon.training.samples import Crops, Sample, weighed
from polykaryon.training.tasks.material import Material, empty_class
from polykaryon.training.trainer import History, Trainer

_VALIDATION_BATCHES = 16


@dataclass(frozen=True)
class Origin:
    """The weights that a network starts from."""

    words: str
    lineage: Lineage = field(default_factory=Lineage)
    own_version: int | None = None
    """Their version, if they are the same model's."""


@dataclass
class Learner:
    plan: Plan
    network: Network
    shape: Architecture
    origin: Origin
    run: str
    """Stands for its plan and its data."""
    specs: dict[str, ModelSpec]
    """By the name of each model that it becomes."""
    samples: list[Sample] = field(default_factory=list)
    validation: list[Sample] = field(default_factory=list)
    histories: list[History] = field(default_factory=list)

    @property
    def name(self) -> str:
        return " and ".join(self.specs)

    @property
    def learnt_nothing(self) -> bool:
        return all(map(History.is_undone, self.histories, self.plan.phase))

    def read(self, training: Material, validation: Material) -> None:
        """Raises RecipeError if a class is empty. Validation samples that lack one are not used."""
        mpp, channels = next(iter(self.specs.values())).mpp, self.network.channels
        self.samples, held_out = training.samples(mpp, channels), validation.samples(mpp, channels)
        if empty := empty_class(self.samples, channels):
            hint = "; label some, or set `unlabelled`" if empty.startswith("not") else ""
            raise RecipeError(f"the class {empty!r} is empty among the training patients{hint}")
        self.validation = [] if empty_class(held_out, channels) else held_out

    def fit(self, seed: int, device: Device, folder: Path, report: Callable[[int, History], None]) -> None:
        """Go through the plan's phases, or what is left of them."""
        augment, total = self.plan.augment, sum(sample.share for sample in self.samples)
        tissue = [sample for sample in self.samples if sample.centres is None] or self.samples
        mined: list[Sample] = []
        checkpoints = [folder / f"{self.name}.{number + 1}.pt" for number in range(len(self.plan.phase))]
        all_over = History.saved(checkpoints[-1]).is_over(self.plan.phase[-1])
        for number, phase in enumerate(self.plan.phase):
            rng = np.random.default_rng([seed, number])
            torch.manual_seed(seed + number)
            if phase.mine and not all_over:
                mined += mining.mine(self.network, tissue, augment, device, rng)
            crops = Crops(self.samples + weighed(mined, total * mining.SHARE), phase.side, augment)
            held_out = Crops(self.validation, phase.side, augment)
            checks = [held_out.batch(16, rng) for _ in range(_VALIDATION_BATCHES * bool(self.validation))]
            trainer = Trainer(self.network, phase, device, checkpoints[number])
            try:
                trainer.fit(crops, checks, (seed, number), partial(report, number))
            except torch.OutOfMemoryError as error:
                raise RecipeError("the GPU ran out of memory; lower `batch` or `side`") from error
            self.histories.append(trainer.history)

    def export(self, name: str, version: Path, images: set[str]) -> float:
        """Return how far the int8 form drifts. `images` are the digests trained on. Raises ModelError."""
        network, spec = copy.deepcopy(self.network).cpu(), self.specs[name]
        network.use_channels(spec.channels)
        drift = export(
            network, spec, Crops(self.samples, self.plan.phase[-1].side, self.plan.augment), version
        )
        weights.save(network, self.shape, version)
        seen = tuple(sorted({*self.origin.lineage.images, *images}))
        Lineage(run=self.run, started_from=self.origin.own_version, images=seen).save(version)
        return drift
