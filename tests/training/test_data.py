"""A recipe's files become the right fields, or are refused by name."""

import numpy as np
import pytest
import tifffile

from labelled import GIANT_CELL, draw, write_geojson, write_images, write_recipe
from polykaryon.errors import PolykaryonError
from polykaryon.inference.embedded import load_model
from polykaryon.training.data.fields import read_fields
from polykaryon.training.data.kinds import Kind
from polykaryon.training.data.shapes import Shape, ellipse
from polykaryon.training.recipe_file import SHIPPED_RECIPES, load_recipe
from polykaryon.training.tasks import multinucleated, nuclei, regions
from polykaryon.training.tasks.giant_cells import outlined
from slide_formats import write_leica

POINTS = 'annotations = "points.csv"'
OUTLINES = 'annotations = "{stem}.geojson"'


def fields(folder, *recipe, **parts):
    return read_fields(load_recipe(write_recipe(folder, *recipe, **parts)), folder)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"top": "sede = 1"}, "sede: there is no such key"),
        ({"top": "[[phase]]\nsteps = -4"}, r"phase\[1\].steps: .*greater than 0"),
        ({"top": "seed = = 1"}, "line 2"),
        ({"model": "stroma"}, r"model\[1\]: .*'nuclei'"),
        ({"top": 'network = { kind = "lean", decoder = [1, 1, 1, 1] }'}, "network: decoder"),
        ({"top": 'network = { kind = "vgg19", subpixels = 2 }'}, "a vgg19 network has no subpixels"),
        ({"data": 'unlabelled = "unsure"'}, "unlabelled can only be other"),
        ({"model": "tumor"}, "say in `classes` what its values mean"),
        ({"top": "composed = 5"}, "composed applies only to"),
        ({"data": ""}, "needs masks, annotations or unlabelled"),
        ({"mpp": ""}, r"a\.png: has no credible resolution; .*`mpp`"),
        ({"data": 'masks = "lost/{stem}.png"'}, r"lost.a\.png: No such file"),
        ({"data": 'masks = "images/{stem}.png"'}, "is in colour"),
        ({"data": 'masks = "masks/{stem}.png"\ntest = "z"'}, "no patient is named 'z'"),
    ],
)
def test_a_malformed_recipe_is_refused_by_name(tmp_path, parts, message):
    write_images(tmp_path, "a")
    with pytest.raises(PolykaryonError, match=message):
        fields(tmp_path, **parts)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("image,x,y\na,10,10\nb,193,10", r"points\.csv, row 3: it lies at \(193, 10\), outside b\.png"),
        ("image,x,y\nc,10,10", "row 2: 'c' is the name of 0"),
        ("x,y\n10,10", "row 2: it names no image"),
        ("image,x,y\na,10,", "row 2: x or y is missing"),
        ("image,x,y,class\na,9,9,lookalike\na,50,50,", "row 3: it has no class"),
        ("image,x,y,Num points\na,9,9,25", "row 2: it is the middle of 25 points"),
        ("image,x,y,class\na,10,10,mitosis", "row 2: the class 'mitosis' is unknown"),
    ],
)
def test_a_bad_annotation_is_refused_with_its_row(tmp_path, table, message):
    write_images(tmp_path, "ab")
    (tmp_path / "points.csv").write_text(table)
    with pytest.raises(PolykaryonError, match=message):
        fields(tmp_path, "multinucleated", data=POINTS)


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (np.zeros((96, 96), np.uint8), r"has \(96, 96\) pixels, but a\.png \(192, 192\)"),
        (np.full((192, 192), -1), "whole numbers, from 0"),
        (np.zeros((5, 192, 192), np.uint8), "several pages"),
    ],
)
def test_a_mask_that_cannot_be_one_is_refused(tmp_path, mask, message):
    write_images(tmp_path, "a")
    tifffile.imwrite(tmp_path / "a.tif", mask)
    with pytest.raises(PolykaryonError, match=message):
        fields(tmp_path, data='masks = "{stem}.tif"')


@pytest.mark.parametrize(
    ("model", "features", "message"),
    [
        ("nuclei", [("", 0, 0, 192, 192), ("", 5, 5, 20, 20)], "feature 1: 9,216 µm² is too large.*`region`"),
        ("multinucleated", [("", 50, 50), ("", 0, 0, 99, 99)], "feature 2: it has no class"),
        ("multinucleated", [], "a.png has no labels"),
    ],
)
def test_a_searched_area_is_not_taken_for_a_cell_nor_an_empty_file_passed_over(
    tmp_path, model, features, message
):
    write_images(tmp_path, "a")
    write_geojson(tmp_path / "a.geojson", *features)
    with pytest.raises(PolykaryonError, match=message):
        fields(tmp_path, model, data=OUTLINES)


def test_an_outline_covers_its_own_area_and_no_more(tmp_path):
    write_images(tmp_path, "a")
    write_geojson(tmp_path / "a.geojson", ("", 10, 10, 20, 20))
    (field,) = fields(tmp_path, data=OUTLINES)
    assert np.count_nonzero(nuclei.truth(field, field.box)[0]) == 100


@pytest.mark.parametrize(
    "table",
    [
        "image,x,y\na,41,60",
        "\ufeffMy points\n\nSlide;X;Y;Class\r\nA.PNG;41,0;60;MN\r\n;;;\r\n",
        "Image\tClassification\tCentroid X µm\tCentroid Y µm\na.png\tPositive\t20.5\t30",
    ],
)
def test_points_are_read_as_users_save_them(tmp_path, table):
    write_images(tmp_path, "a")
    (tmp_path / "points.csv").write_text(table, encoding="utf-8")
    ((point,),) = (field.shapes for field in fields(tmp_path, "multinucleated", data=POINTS))
    assert (point.kind, point.centre.tolist()) == (Kind.MULTINUCLEATED, [20.5, 30])


def test_qupath_counts_from_the_scanned_area_and_a_table_from_the_slide(tmp_path):
    (tmp_path / "images").mkdir()
    write_leica(tmp_path / "images" / "a.scn", draw(0)[0], 0.5, offset=(400, 120))
    write_geojson(tmp_path / "a.geojson", ("", 10, 20))
    (tmp_path / "points.csv").write_text("x,y\n410,140")
    for source in OUTLINES, POINTS:
        (field,) = fields(tmp_path, "multinucleated", data=source)
        assert field.shapes[0].centre.tolist() == [205, 70]


def test_a_patient_is_in_one_split_and_more_patients_move_no_one(tmp_path):
    def splits(patients):
        write_images(tmp_path, [f"p{patient}_{image}" for patient in range(patients) for image in "ab"])
        found = fields(tmp_path, data='masks = "masks/{stem}.png"\npatient = "^p[0-9]+"')
        return {(field.image.patient, field.split) for field in found}

    assert sorted(split for _, split in splits(3)) == ["test", "training", "validation"]
    some, more = splits(15), splits(25)
    assert (len(some), len(more)) == (15, 25)
    assert some < more


def test_a_patient_whom_one_data_set_holds_out_is_trained_on_in_none(tmp_path):
    write_images(tmp_path, "ab")
    second = '[[data]]\nname = "more"\nimages = "images/*"\nmpp = 0.5\nunlabelled = "other"\ntest = "b"'
    found = fields(tmp_path, data=f'masks = "masks/{{stem}}.png"\ntest = 0\n{second}')
    assert [field.split for field in found] == ["training", "test"] * 2


def test_regions_hold_out_part_of_a_slide_and_may_not_overlap(tmp_path):
    write_images(tmp_path, "a")
    write_geojson(tmp_path / "a.geojson", ("Region*", 0, 0, 96, 192), ("Test region", 96, 0, 192, 192))
    training, test = fields(tmp_path, "multinucleated", data=OUTLINES)
    assert (training.split, test.split) == ("training", "test")
    weight = multinucleated.draw(multinucleated.Tissue.read(training, None)).weight
    assert (weight[:, :96].min(), weight[:, 96:].max()) == (1, 0)
    write_geojson(tmp_path / "a.geojson", ("Region*", 0, 0, 120, 192), ("Test region", 96, 0, 192, 192))
    with pytest.raises(PolykaryonError, match="two regions overlap"):
        fields(tmp_path, "multinucleated", data=OUTLINES)


def test_an_inner_outline_covers_the_outer_and_the_rest_is_unknown(tmp_path):
    write_images(tmp_path, "a")
    write_geojson(tmp_path / "a.geojson", ("Stroma", 40, 40, 80, 80), ("Tumor", 0, 0, 120, 192))
    (field,) = fields(tmp_path, "tumor", data=OUTLINES)
    kinds = regions.truth(field, field.frame(2))
    assert kinds[15, [5, 15, 40]].tolist() == [Kind.CARCINOMA, Kind.OTHER, Kind.UNSURE]


def test_a_question_that_a_label_leaves_open_has_no_weight():
    kinds = np.array([Kind.UNSURE, Kind.EPITHELIUM, Kind.NOT_TUMOR, Kind.BENIGN])
    target, weight = regions.answers(kinds, ["epithelium", "tumor"])
    assert weight.tolist() == [[0, 0], [1, 0], [0, 1], [1, 1]]
    assert target.tolist() == [[0, 0], [1, 0], [0, 0], [1, 0]]


def test_a_crack_is_not_glass():
    pixels = np.full((60, 60, 3), (200, 120, 190), np.uint8)
    pixels[:, 10:13] = pixels[:, 40:] = 245
    assert np.flatnonzero(regions.glass(pixels, 2)[30]).tolist() == list(range(40, 60))


@pytest.mark.parametrize("kind", [bool, np.int64, np.float32])
def test_a_mask_of_nuclei_is_read_whatever_its_numbers(tmp_path, kind):
    write_images(tmp_path, "a")
    tifffile.imwrite(tmp_path / "a.tif", draw(0)[1].astype(kind))
    (field,) = fields(tmp_path, data='masks = "{stem}.tif"')
    assert nuclei.truth(field, field.box)[0].max() == 36


def test_a_centre_point_grows_into_the_outline_of_its_cell(tmp_path):
    write_images(tmp_path, "a", giant=True)
    write_geojson(tmp_path / "a.geojson", ("", GIANT_CELL[0] + 4, GIANT_CELL[1] - 3))
    (field,) = fields(tmp_path, "multinucleated", data=OUTLINES)
    (grown,) = (cell.mask(field.box) for cell in outlined(field, load_model("nuclei")))
    drawn = Shape(Kind.MULTINUCLEATED, (ellipse(*GIANT_CELL, 30, 30) * 0.5,)).mask(field.box)
    assert (grown & drawn).sum() / (grown | drawn).sum() > 0.75


def test_only_clear_cells_are_targets_and_unsure_ones_are_ignored(tmp_path):
    write_images(tmp_path, "a")
    rows = "60,60,40,10,45,tumor", "150,50,20,20,0,unsure", "150,150,20,20,0,lookalike"
    (tmp_path / "points.csv").write_text("\n".join(["x,y,long_radius,short_radius,angle_deg,class", *rows]))
    (field,) = fields(tmp_path, "multinucleated", data=POINTS)
    sample = multinucleated.draw(multinucleated.Tissue.read(field, None))
    assert sample.target.sum() == pytest.approx(np.pi * 40 * 10, rel=0.1)
    assert (sample.target[75, 75], sample.target[45, 75]) == (1, 0)
    assert (sample.weight[50, 150], sample.weight[150, 150]) == (0, 1)


@pytest.mark.parametrize("recipe", sorted(SHIPPED_RECIPES.glob("*.toml")), ids=lambda path: path.stem)
def test_a_shipped_recipe_finds_its_data_and_holds_some_out(recipe, data):
    assert {"training", "test"} <= {field.split for field in read_fields(load_recipe(recipe), data)}
