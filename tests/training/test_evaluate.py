"""Figures against labels whose errors are known."""

import csv
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from labelled import draw, write_geojson, write_images, write_recipe
from polykaryon.training.data.kinds import Kind
from polykaryon.training.data.shapes import Shape, ellipse
from polykaryon.training.evaluation.evaluate import evaluate_recipe
from polykaryon.training.evaluation.figures import Measure, figures
from polykaryon.training.evaluation.matching import pair_instances
from polykaryon.training.evaluation.multinucleated import pair_calls
from running import json_lines

RATE = Measure("rate", lambda c: (c["hits"], c["tries"]))
WITHOUT_TORCH = "import sys; from polykaryon_cli.main import main; sys.exit(main() or 'torch' in sys.modules)"


def test_evaluate_counts_the_nuclei_that_the_labels_leave_out_and_needs_no_torch(tmp_path):
    write_images(tmp_path, "ab")
    labels = draw(1)[1]
    Image.fromarray(labels * (labels > 12)).save(tmp_path / "masks" / "b.png")
    recipe = write_recipe(tmp_path, data='masks = "masks/{stem}.png"\ntest = 1\nname = "=ours"')
    command = [sys.executable, "-c", WITHOUT_TORCH, "evaluate", recipe, "-o", tmp_path / "out", "--json"]
    found = {line["measure"]: line for line in json_lines(subprocess.check_output(command, text=True))}
    assert found["detection F1"]["value"] == pytest.approx(2 * 60 / (72 + 60))
    assert [found["count error"][key] for key in ("value", "low", "high")] == pytest.approx([0.2, 0, 0.5])
    with (tmp_path / "out" / "evaluation.csv").open() as file:
        assert [row["data_set"] for row in csv.DictReader(file)] == ["'=ours"] * len(found)
    with Image.open(tmp_path / "out" / "evaluation.png") as sheet:
        assert (np.asarray(sheet)[40:] == (255, 230, 0)).all(axis=2).any()


def test_a_labelled_cell_where_there_is_none_is_missed(tmp_path):
    write_images(tmp_path, "a")
    write_geojson(tmp_path / "a.geojson", ("osteoclast-like", 96, 96), ("Tumor", 30, 30, 60, 60))
    recipe = write_recipe(tmp_path, "multinucleated", data='annotations = "a.geojson"')
    found = evaluate_recipe(recipe, split="all")
    basis = {figure.measure: figure.basis.partition(";")[0] for figure in found.figures}
    assert (basis["recall"], basis["recall, osteoclast-like cells"]) == ("0 of 2", "0 of 1")
    assert basis["false calls per 10,000 cells"] == "0 of 36"
    assert [mistake.what for mistake in found.mistakes] == ["missed"] * 2


def test_the_shipped_tumour_model_agrees_with_a_held_out_mask(tmp_path, data):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(
        'model = "Tumour"\n[[data]]\nimages = "regions/orca/images/TCGA-BA-4074*"\n'
        'masks = "regions/orca/masks/{stem}.png"\nmpp = 2.2\ntest = 1'
    )
    found = {figure.measure: figure.value for figure in evaluate_recipe(recipe, data=data).figures}
    assert 0.7 < found["pixel F1"] < 1


def test_instances_pair_only_above_half_overlap():
    true = np.array([[1, 1, 1, 1, 0, 2, 2, 2, 2, 0, 0]])
    pairing = pair_instances(np.array([[7, 7, 7, 0, 0, 3, 3, 0, 0, 0, 9]]), true)
    assert [part.tolist() for part in vars(pairing).values()] == [[0.75], [3, 9], [2]]


def test_a_second_call_on_a_cell_is_false():
    kinds = Kind.MULTINUCLEATED, Kind.UNSURE, Kind.LOOKALIKE, Kind.MULTINUCLEATED
    cells = [Shape(kind, (ellipse(100 * place, 0, 20, 20),)) for place, kind in enumerate(kinds)]
    calls = np.array([(0, 0), (5, 5), (100, 0), (200, 0)])
    assert pair_calls(calls, cells) == ([cells[0], "false", "on unsure", "false"], [cells[3]])


def test_an_interval_resamples_patients_and_not_their_tiles():
    rates = np.linspace(0.2, 0.8, 40)
    tiles = [(f"p{n}", {"hits": 100 * rate, "tries": 100}) for n, rate in enumerate(rates)] * 10
    (figure,) = figures("model", "set", tiles, [RATE])
    half_width = 1.96 * rates.std() / np.sqrt(40)
    assert (figure.low, figure.high) == pytest.approx((0.5 - half_width, 0.5 + half_width), abs=0.005)


def test_no_events_is_not_certainty_and_no_denominator_is_no_figure():
    tiles = [(f"p{n}", {"hits": 0, "tries": 1000}) for n in range(10)]
    unknown = Measure("unknown", lambda c: (c["hits"], c["absent"]))
    (figure,) = figures("model", "set", tiles, [Measure("rate", RATE.ratio, 1e4, counted=True), unknown])
    assert (figure.value, figure.high) == pytest.approx((0, -np.log(0.025)), abs=0.001)
