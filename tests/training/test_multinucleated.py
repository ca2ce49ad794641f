"""The labels are sound, and become the right targets and scores."""

import csv
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from polykaryon import training
from polykaryon.geometry import Box
from polykaryon.stages.multinucleation.giant_cells import Call
from polykaryon.training import composed_cells
from polykaryon.training.multinucleated_evaluation import tally
from polykaryon.training.multinucleated_labels import KINDS, Cell, Region
from polykaryon.training.multinucleated_samples import draw

GLASS = np.full((512, 512, 3), 240, np.uint8)
REGION = Region(
    "drawn",
    GLASS,
    (
        Cell(200, 200, 40, 10, 45, "tumor"),
        Cell(300, 200, 20, 20, 0, "unsure"),
        Cell(300, 300, 20, 20, 0, "lookalike"),
    ),
)


def rows(name):
    with (Path(training.__file__).parent / "labels" / f"multinucleated_{name}.csv").open() as file:
        return list(csv.DictReader(file))


def test_no_two_regions_overlap():
    for first, second in combinations(rows("regions"), 2):
        a, b = (Box(*(int(row[key]) for key in ("x", "y", "width", "height")), 1) for row in (first, second))
        assert first["slide"] != second["slide"] or (a & b).empty


def test_every_cell_has_a_known_slide_and_kind():
    assert {row["slide"] for row in rows("cells")} <= {row["slide"] for row in rows("regions")}
    assert {row["kind"] for row in rows("cells")} == {*KINDS, "unsure", "lookalike"}


def test_only_clear_cells_are_targets_and_unsure_ones_are_ignored():
    sample = draw(REGION)
    assert sample.target.sum() == pytest.approx(np.pi * 40 * 10, rel=0.05)
    assert (sample.target[220, 220], sample.target[180, 220]) == (1, 0)
    assert (sample.weight[200, 300], sample.weight[300, 300]) == (0, 1)


def test_a_second_call_on_a_cell_is_false():
    centres = [(200, 200), (210, 210), (300, 200), (300, 300)]
    calls = [Call(centre, np.s_[:0, :0], np.zeros((0, 0), bool), np.arange(3), 1, True) for centre in centres]
    assert tally(REGION, calls) == {"clear": 1, "found": 1, "on unsure": 1, "other calls": 2}


def test_composed_cells_include_lookalikes():
    rng = np.random.default_rng(0)
    host = rng.integers(60, 220, (composed_cells.SIDE, composed_cells.SIDE, 3), np.uint8)
    y, x = np.indices(host.shape[:2]) - 70
    sprites = composed_cells.cut_nuclei(host, (np.hypot(x, y) < 8).astype(np.uint16))
    samples = [composed_cells.compose(host, sprites, rng) for _ in range(20)]
    assert {float(sample.target.max()) for sample in samples} == {0, 1}
    assert all((sample.pixels != host).any() for sample in samples)
