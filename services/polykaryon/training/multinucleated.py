"""Train the two multinucleated-cell models, mining their mistakes between rounds, and export them."""

from collections.abc import Callable
from dataclasses import dataclass

from polykaryon.inference.embedded import load_model
from polykaryon.inference.repository import ModelSpec
from polykaryon.stages.multinucleation.giant_cells import PROPOSER, VERIFIER
from polykaryon.training import command
from polykaryon.training.export import export
from polykaryon.training.multinucleated_samples import Pool, composed_samples, training_regions
from polykaryon.training.networks import UNet, lean_encoder, resnet18_encoder
from polykaryon.training.samples import Crops
from polykaryon.training.trainer import Schedule, fit


@dataclass(frozen=True)
class Recipe:
    name: str
    spec: ModelSpec
    network: Callable[[], UNet]
    side: int
    rounds: tuple[Schedule, ...]


RECIPES = (
    Recipe(
        PROPOSER,
        ModelSpec(
            mpp=1,
            stride=8,
            output_stride=4,
            context_um=28,
            channels=("cell",),
            thresholds={"outline": 0.24, "likely": 0.35, "likely_um2": 160},
        ),
        lambda: UNet(lean_encoder([16, 32, 96], [0, 1, 2]), [], 1, subpixels=2),
        side=64,
        rounds=(Schedule(2000, 32), Schedule(2500, 32, seed=1), Schedule(5000, 32, 3e-3, seed=2)),
    ),
    Recipe(
        VERIFIER,
        ModelSpec(
            mpp=0.75,
            stride=16,
            output_stride=8,
            context_um=44,
            channels=("cell",),
            thresholds={"outline": 0.42, "near_miss": 0.45, "accept": 0.65, "doubt": 0.15},
            max_batch=32,
        ),
        lambda: UNet(resnet18_encoder([1, 1, 1]), [1], 1),
        side=64,
        rounds=(Schedule(1500, 32, 1e-3), Schedule(2000, 32, 8e-4, seed=1), Schedule(3500, 32, 6e-4, seed=2)),
    ),
)


def train(recipe: Recipe, pool: Pool, folders: command.Folders) -> None:
    network = recipe.network()
    for number, schedule in enumerate(recipe.rounds):
        if number:
            pool.mine(load_model(recipe.name, folders.checkpoints))
        crops = Crops(pool.samples(), recipe.side, max_zoom=1.3, jitter=0.16, stain_strength=1.3)
        fit(network, crops, schedule, folders.checkpoints / f"{recipe.name}-{number}.pt")
        repository = folders.repository if schedule is recipe.rounds[-1] else folders.checkpoints
        export(network, recipe.spec, crops, repository / recipe.name)


def main() -> None:
    folders = command.start(__doc__)
    regions = training_regions(folders.data)
    composed = composed_samples(folders.data, regions)
    for recipe in RECIPES:
        train(recipe, Pool(regions, composed, recipe.spec.mpp), folders)


if __name__ == "__main__":
    main()
