"""Run the pipeline on labelled fields, and gather figures and mistakes."""

import csv
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import cache, partial
from itertools import chain, groupby, zip_longest
from operator import attrgetter
from pathlib import Path

from polykaryon.embedded.layers import layer_pipeline
from polykaryon.errors import RecipeError, StoreError
from polykaryon.inference.embedded import load_model
from polykaryon.inference.model import Model
from polykaryon.inference.repository import SHIPPED, versions
from polykaryon.store import files
from polykaryon.store.result import Result
from polykaryon.text import spreadsheet_text
from polykaryon.training.data.fields import Field, read_fields
from polykaryon.training.evaluation import multinucleated, nuclei, regions
from polykaryon.training.evaluation.contact_sheet import MOST, contact_sheet
from polykaryon.training.evaluation.figures import Counts, Figure, figures
from polykaryon.training.evaluation.judges import Mistake, Prediction
from polykaryon.training.lineage import Lineage, seen_in_training
from polykaryon.training.recipe_file import data_root, find_recipe, load_recipe

TABLE_FILE, SHEET_FILE = "evaluation.csv", "evaluation.png"
_JUDGES = {"nuclei": nuclei.JUDGE, "multinucleated": multinucleated.JUDGE, **regions.JUDGES}
_MARGIN_UM = 64

Progress = Callable[[str, int, int], None]
"""Called with what is going on, how much of it is done, and how much there is."""


@dataclass(frozen=True)
class Evaluation:
    figures: list[Figure]
    mistakes: list[Mistake]
    """The worst first, with each data set and kind of mistake taking its turn."""

    def save(self, folder: Path) -> None:
        """Raises StoreError."""
        try:
            with (
                files.replacing(folder / TABLE_FILE) as path,
                path.open("w", encoding="utf-8", newline="") as file,
            ):
                writer = csv.writer(file)
                writer.writerow(Figure.__annotations__)
                for row in map(astuple, self.figures):
                    writer.writerow(spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row)
            with files.replacing(folder / SHEET_FILE) as path:
                path.write_bytes(contact_sheet(self.mistakes[:MOST]))
        except OSError as error:
            raise StoreError(f"{folder}: cannot be written: {error.strerror}") from error


def evaluate_recipe(
    name: Path,
    *,
    data: Path | None = None,
    repository: Path | None = None,
    split: str = "test",
    workers: int | None = None,
    progress: Progress = lambda *_: None,
    tell: Callable[[str], None] = lambda _: None,
) -> Evaluation:
    """Measure on one split of a recipe's data, or on `all`. Raises PolykaryonError."""
    recipe = load_recipe(path := find_recipe(name))
    repository, fields = repository or SHIPPED, read_fields(recipe, data_root(path, data))
    if split != "all":
        fields, seen = seen_in_training(
            fields, [Lineage.of(versions(repository / m)[-1]) for m in recipe.model]
        )
        if seen:
            tell(f"The model was trained on {seen} of the held-out patients, who count as training patients")
        if not (fields := [field for field in fields if field.split == split]):
            raise RecipeError(f"{path} has no {split} data; hold some out, or use --split all")
    return evaluate(recipe.model, fields, partial(load_model, repository=repository), workers, progress)


def evaluate(
    models: Sequence[str],
    labelled: Sequence[Field],
    load: Callable[[str], Model],
    workers: int | None,
    progress: Progress,
) -> Evaluation:
    load, layers = cache(load), [layer for model in models for layer in _JUDGES[model].layers]
    tiles: defaultdict[tuple[str, str], list[tuple[str, Counts]]] = defaultdict(list)
    mistakes: defaultdict[tuple[str, str], list[Mistake]] = defaultdict(list)
    images = [(image, list(own)) for image, own in groupby(labelled, attrgetter("image"))]
    for position, (image, own) in enumerate(images):
        progress("measuring", position, len(images))
        pipeline = layer_pipeline(layers, load, workers, [field.box.at(1).grown(_MARGIN_UM) for field in own])
        with image.open() as slide, tempfile.TemporaryDirectory() as scratch:
            pipeline.check(slide)
            pipeline.run(slide, result := Result(Path(scratch)), lambda *_: None)
            prediction = Prediction(slide, result, load)
            for model in models:
                for tile in (tile for field in own for tile in field.tiles(_JUDGES[model].tile_um)):
                    verdict = _JUDGES[model].judge(tile, prediction)
                    tiles[model, image.data_set.name].append((image.patient, verdict.counts))
                    for mistake in verdict.mistakes:
                        mistakes[image.data_set.name, mistake.what].append(mistake)
    ranked = (sorted(group, key=attrgetter("severity"), reverse=True) for group in mistakes.values())
    return Evaluation(
        [
            figure
            for model, data_set in sorted(tiles, key=lambda key: models.index(key[0]))
            for figure in figures(model, data_set, tiles[model, data_set], _JUDGES[model].measures)
        ],
        list(filter(None, chain.from_iterable(zip_longest(*ranked)))),
    )
