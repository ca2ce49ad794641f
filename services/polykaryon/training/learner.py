"""One network on its way from a recipe's plan to the versions that it is exported as."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch

from polykaryon.errors import RecipeError
from polykaryon.inference.repository import ModelSpec, read_version, versions
from polykaryon.stages.multinucleation.giant_cells import PROPOSER, VERIFIER
from polykaryon.training import mining, weights
from polykaryon.training.device import Device
from polykaryon.training.export import export
from polykaryon.training.networks import IMAGENET_WEIGHTS, Network
from polykaryon.training.recipe import Architecture, Plan, Recipe
from polykaryon.training.samples import Crops, Sample, weighed
from polykaryon.training.tasks import nuclei
from polykaryon.training.tasks.material import Material, empty_class
from polykaryon.training.trainer import History, Trainer

_VALIDATION_BATCHES = 16


@dataclass
class Learner:
    plan: Plan
    network: Network
    shape: Architecture
    origin: str
    """The weights that it starts from, in words."""
    specs: dict[str, ModelSpec]
    """By the name of each model that it becomes."""
    samples: list[Sample] = field(default_factory=list)
    validation: list[Sample] = field(default_factory=list)
    histories: list[History] = field(default_factory=list)

    @property
    def name(self) -> str:
        return " and ".join(self.specs)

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
        for number, phase in enumerate(self.plan.phase):
            rng = np.random.default_rng([seed, number])
            torch.manual_seed(seed + number)
            if phase.mine:
                mined += mining.mine(self.network, tissue, augment, device, rng)
            crops = Crops(self.samples + weighed(mined, total * mining.SHARE), phase.side, augment)
            held_out = Crops(self.validation, phase.side, augment)
            checks = [held_out.batch(16, rng) for _ in range(_VALIDATION_BATCHES * bool(self.validation))]
            trainer = Trainer(self.network, phase, device, folder / f"{self.name}.{number + 1}.pt")
            trainer.fit(crops, checks, (seed, number), partial(report, number))
            self.histories.append(trainer.history)

    def export(self, name: str, version: Path) -> float:
        """Return how far the int8 form drifts from the float one. Raises ModelError."""
        network, spec = copy.deepcopy(self.network).cpu(), self.specs[name]
        network.use_channels(spec.channels)
        drift = export(
            network, spec, Crops(self.samples, self.plan.phase[-1].side, self.plan.augment), version
        )
        weights.save(network, self.shape, version)
        return drift


def learners(recipe: Recipe, repository: Path) -> list[Learner]:
    """Raises RecipeError for a plan that the pipeline could not run, or ModelError."""
    torch.manual_seed(recipe.seed)
    match recipe.model:
        case ["nuclei"]:
            return [_learner(recipe, {"nuclei": nuclei.CHANNELS}, repository)]
        case ["multinucleated"]:
            classes = ("cell", "nucleus") if recipe.three_classes else ("cell",)
            verifier = _learner(recipe, {VERIFIER: classes}, repository)
            if not recipe.candidates.phase:
                return [verifier]
            return [_learner(recipe.candidates, {PROPOSER: ("cell",)}, repository), verifier]
    return [_learner(recipe, {name: (name,) for name in recipe.model}, repository)]


def _learner(plan: Plan, models: dict[str, Sequence[str]], repository: Path) -> Learner:
    channels = [channel for own in models.values() for channel in own]
    current = {name: read_version(versions(repository / name)[-1]).spec for name in models}
    first = next(iter(models))
    if plan.network:
        network, shape, like = weights.build(plan.network, channels), plan.network, current[first]
        origin = (
            f"the ImageNet weights `{IMAGENET_WEIGHTS}`" if shape.kind == "resnet18" else "random weights"
        )
    else:
        start = read_version(folder := versions(repository / (plan.start_from or first))[-1])
        (network, shape), like = weights.load(folder), start.spec
        origin = f"version {start.version} of `{start.name}` ({start.digest[:12]})"
        network.use_channels(channels)
    mpp = plan.mpp or like.mpp
    reach_px = weights.reach_px(network, shape.stride) if plan.network else like.context_um / like.mpp
    known = {threshold for spec in current.values() for threshold in spec.thresholds}
    if unknown := plan.thresholds.keys() - known:
        raise RecipeError(f"{first} has no threshold {min(unknown)!r}, only {', '.join(sorted(known))}")
    if beyond := [key for key, value in plan.thresholds.items() if value > 1 and not key.endswith("um2")]:
        raise RecipeError(f"the threshold {beyond[0]!r} must be from 0 to 1")
    specs = {
        name: ModelSpec(
            mpp=mpp,
            stride=shape.stride,
            output_stride=shape.output_stride,
            context_um=plan.context_um or math.ceil(reach_px * mpp),
            channels=tuple(models[name]),
            thresholds={key: plan.thresholds.get(key, value) for key, value in spec.thresholds.items()},
            max_batch=spec.max_batch,
        )
        for name, spec in current.items()
    }
    _check(first, plan, specs[first])
    return Learner(plan, network, shape, origin, specs)


def _check(name: str, plan: Plan, spec: ModelSpec) -> None:
    if not plan.phase:
        raise RecipeError(f"{name} has no phase to train")
    if odd := [phase.side for phase in plan.phase if phase.side % spec.stride]:
        raise RecipeError(
            f"{name}: a phase's side, {odd[0]}, must be a multiple of the stride, {spec.stride}"
        )
    # What the multinucleation stage takes for granted.
    needs = {
        "nuclei": (spec.mpp == 0.5 and spec.output_stride == 1, "0.5 µm/px, and an answer for every pixel"),
        PROPOSER: (
            (spec.mpp, spec.output_stride) == (1, 4) and spec.stride <= 16,
            "1 µm/px, an answer for every 4 pixels, and a stride of 16 at most",
        ),
        VERIFIER: (
            spec.mpp in (0.5, 0.75, 1) and (spec.mpp == 0.5 or not spec.channels[1:]),
            "0.5, 0.75 or 1 µm/px, and 0.5 for three classes",
        ),
    }
    met, need = needs.get(name, (True, ""))
    if not met:
        raise RecipeError(f"{name} must have {need}")
