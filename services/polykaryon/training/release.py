"""Export trained networks, measure them beside the versions in use, and add them if they are no worse."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from polykaryon.errors import ModelError
from polykaryon.inference.embedded import EmbeddedModel, load_model
from polykaryon.inference.model import Model
from polykaryon.stages.multinucleation.giant_cells import PROPOSER, VERIFIER
from polykaryon.store import files
from polykaryon.training import publish
from polykaryon.training.card import write_card
from polykaryon.training.data.fields import Field
from polykaryon.training.data.splits import Split
from polykaryon.training.evaluation.evaluate import Progress, evaluate
from polykaryon.training.evaluation.figures import Figure
from polykaryon.training.learner import Learner
from polykaryon.training.recipe import Recipe
from polykaryon.training.recipe_file import SHIPPED_RECIPES


@dataclass(frozen=True)
class Trained:
    versions: list[Path]
    """Those that were added. A model that comes out as it was gets none."""
    figures: list[Figure]
    """On the test split, if there is one."""
    before: list[Figure]
    """The same for the versions that were in use."""


@dataclass(frozen=True)
class Release:
    recipe: Recipe
    recipe_file: Path
    fields: Sequence[Field]
    repository: Path
    progress: Progress

    def of(self, networks: Sequence[Learner], scratch: Path) -> Trained:
        """Nothing enters the repository until every model has passed. Raises ModelError or OSError."""
        self.progress("exporting", 0, 1)
        files.remove(scratch)
        in_use = partial(load_model, repository=self.repository)
        owners = {name: one for one in networks for name in one.specs if not _is_as_it_was(one, in_use(name))}
        staged = {name: scratch / name / str(publish.next_version(self.repository / name)) for name in owners}
        trained_on = {
            f.image.digest for f in self.fields if f.split is Split.TRAINING and f.image.data_set.share
        }
        drifts = {name: learner.export(name, staged[name], trained_on) for name, learner in owners.items()}
        made = {name: load_model(name, scratch) for name in owners}
        made = {
            name: model for name, model in made.items() if model.version.digest != in_use(name).version.digest
        }
        if not made:
            return Trained([], [], [])
        figures, before = self._compare(lambda name: made.get(name) or in_use(name), in_use)
        versions = []
        for name in made:
            own = [figure for figure in figures if figure.model == (VERIFIER if name == PROPOSER else name)]
            card = write_card(
                name, owners[name], self.recipe, self._command(), self.fields, drifts[name], own
            )
            versions.append(publish.publish(staged[name], self.repository / name, card))
        return Trained(versions, figures, before)

    def _compare(
        self, new: Callable[[str], Model], old: Callable[[str], Model]
    ) -> tuple[list[Figure], list[Figure]]:
        """With no test split, the training data still shows a model that has broken."""
        tested = [field for field in self.fields if field.split is Split.TEST]
        figures, before = (
            evaluate(self.recipe.model, tested or self.fields, load, None, self.progress).figures
            for load in (new, old)
        )
        earlier = {figure.key: figure for figure in before}
        for figure in () if self.recipe.allow_worse else figures:
            if figure.key in earlier and figure.is_clearly_under(earlier[figure.key]):
                raise ModelError(
                    f"the new {figure.model} model was not added: its {figure.measure} on {figure.data_set} "
                    f"is {figure.text}, against {earlier[figure.key].value:.3f} for the one in use. "
                    "Check the labels, or set allow_worse = true"
                )
        return (figures, before) if tested else ([], [])

    def _command(self) -> str:
        if self.recipe_file.parent == SHIPPED_RECIPES:
            return f"polykaryon train {self.recipe_file.stem} --data DATA --models MODELS"
        return f"polykaryon train {shlex.quote(self.recipe_file.name)} --models MODELS"


def _is_as_it_was(learner: Learner, in_use: EmbeddedModel) -> bool:
    """Quantising the same weights again would give another digest, and so void every cutoff."""
    same_start = learner.origin.own_version == in_use.version.version
    return same_start and learner.learnt_nothing and learner.specs[in_use.version.name] == in_use.spec
