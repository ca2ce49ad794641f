"""From a recipe to new versions in a model repository."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from polykaryon.errors import StoreError
from polykaryon.inference.embedded import EmbeddedModel, load_model
from polykaryon.slides.digest import stamp_files
from polykaryon.stages.multinucleation.giant_cells import PROPOSER, VERIFIER
from polykaryon.store import files
from polykaryon.text import key_of
from polykaryon.training import publish
from polykaryon.training.card import write_card
from polykaryon.training.data.fields import Field, read_fields
from polykaryon.training.data.splits import Split
from polykaryon.training.device import Device
from polykaryon.training.evaluation.evaluate import Progress, evaluate
from polykaryon.training.evaluation.figures import Figure
from polykaryon.training.learner import Learner, learners
from polykaryon.training.recipe import SHIPPED_RECIPES, Recipe, data_root, find_recipe, load_recipe
from polykaryon.training.tasks.material import Material
from polykaryon.training.trainer import History


@dataclass(frozen=True)
class Trained:
    versions: list[Path]
    figures: list[Figure]


def train(
    name: Path,
    repository: Path,
    *,
    data: Path | None = None,
    checkpoints: Path | None = None,
    device: str | None = None,
    progress: Progress = lambda *_: None,
    tell: Callable[[str], None] = lambda _: None,
) -> Trained:
    """Check everything, train, measure and export. Run again, it carries on. Raises PolykaryonError.

    Checkpoints are deleted at the end, unless a folder is given for them.
    """
    recipe, where = load_recipe(path := find_recipe(name)), Device.choose(device)
    progress("checking the data", 0, 1)
    fields = read_fields(recipe, data_root(path, data))
    try:
        publish.prepare(repository)
        networks = learners(recipe, repository)
        progress("reading the data", 0, 1)
        _read(recipe, fields, networks, repository, tell)
        kept = checkpoints or repository.resolve().with_name(f"{repository.resolve().name}.checkpoints")
        folders = [kept / _run_key(recipe, fields, learner) for learner in networks]
        with FileLock(folders[-1] / "lock", blocking=False):
            for learner, folder in zip(networks, folders, strict=True):
                tell(
                    f"{'Resuming' if any(folder.glob('*.pt')) else 'Training'} {learner.name} on {where.name}"
                )
                learner.fit(recipe.seed, where, folder, partial(_report, progress, learner))
            trained = _finish(recipe, path, fields, networks, repository, folders[-1] / "made", progress)
        if not checkpoints:
            _clear(kept, folders)
    except Timeout as error:
        raise StoreError("this recipe is already being trained into this repository") from error
    except OSError as error:
        raise StoreError(f"{error.filename or repository}: {error.strerror or error}") from error
    return trained


def _read(
    recipe: Recipe,
    fields: Sequence[Field],
    networks: Sequence[Learner],
    repository: Path,
    tell: Callable[[str], None],
) -> None:
    nuclei = load_model("nuclei", repository)
    training, validation = (
        Material(
            recipe,
            [field for field in fields if field.split is split],
            nuclei,
            training=split is Split.TRAINING,
        )
        for split in (Split.TRAINING, Split.VALIDATION)
    )
    for learner in networks:
        learner.read(training, validation)
        if not learner.validation and any(phase.patience for phase in learner.plan.phase):
            tell(f"No validation patients show both classes, so {learner.name} cannot stop early")


def _finish(
    recipe: Recipe,
    path: Path,
    fields: Sequence[Field],
    networks: Sequence[Learner],
    repository: Path,
    made: Path,
    progress: Progress,
) -> Trained:
    """Nothing enters the repository until every model has been exported and measured."""
    progress("exporting", 0, 1)
    files.remove(made)
    owners = {name: learner for learner in networks for name in learner.specs}
    staged = {name: made / name / str(publish.next_version(repository / name)) for name in owners}
    drifts = {name: learner.export(name, staged[name]) for name, learner in owners.items()}

    def load(name: str) -> EmbeddedModel:
        return EmbeddedModel(staged[name]) if name in staged else load_model(name, repository)

    tested = [field for field in fields if field.split is Split.TEST]
    figures = evaluate(recipe.model, tested, load, None, progress).figures
    command = f"polykaryon train {shlex.quote(path.name)} --models MODELS"
    if path.parent == SHIPPED_RECIPES:
        command = f"polykaryon train {path.stem} --data DATA --models MODELS"
    versions = []
    for name, learner in owners.items():
        own = [figure for figure in figures if figure.model == (VERIFIER if name == PROPOSER else name)]
        card = write_card(name, learner, recipe, command, fields, drifts[name], own)
        versions.append(publish.publish(staged[name], repository / name, card))
    return Trained(versions, figures)


def _run_key(recipe: Recipe, fields: Sequence[Field], learner: Learner) -> str:
    """Stand for all that shapes a network's weights, so that no other run's checkpoint is resumed."""
    plan = learner.plan.model_dump_json(include={"network", "mpp", "augment", "phase"})
    settings = recipe.model_dump_json(include={"seed", "data", "composed", "three_classes"})
    images = dict.fromkeys(field.image for field in fields)
    stamps = [stamp_files([image.path, *filter(None, [image.mask])]) for image in images]
    shapes = [(shape.kind, *map(bytes, shape.rings)) for image in images for shape in image.shapes]
    return key_of(repr([learner.name, learner.origin, plan, settings, stamps, shapes]))


def _report(progress: Progress, learner: Learner, number: int, history: History) -> None:
    phases = learner.plan.phase
    checked = f", validation {history.validation[-1]:.3f}" if history.validation else ""
    done = sum(phase.steps for phase in phases[:number]) + history.step
    progress(f"{learner.name}: loss {history.loss:.3f}{checked}", done, sum(phase.steps for phase in phases))


def _clear(checkpoints: Path, folders: Sequence[Path]) -> None:
    for folder in folders:
        files.remove(folder)
    if not any(checkpoints.iterdir()):
        checkpoints.rmdir()
