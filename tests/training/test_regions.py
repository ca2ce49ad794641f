from pathlib import Path

import numpy as np
import pytest

from polykaryon.training import region_data
from polykaryon.training.region_data import Split
from polykaryon.training.region_labels import (
    Kind,
    Outline,
    answers,
    around_cells,
    glass,
    paint,
    read_outlines,
)


@pytest.mark.parametrize("dataset", ["regions/orca", "nuclei/brca-m2c"])
def test_each_patient_is_in_one_split(data: Path, dataset: str) -> None:
    everyone = {image.name[:12] for image in region_data.images(data / dataset)}
    splits = [{image.name[:12] for image in region_data.images(data / dataset, split)} for split in Split]
    assert all(splits)
    assert sorted(patient for split in splits for patient in split) == sorted(everyone)


def test_outlines_are_on_data_that_may_be_trained_on(data: Path) -> None:
    for name in read_outlines():
        assert name.startswith(("slides/", "regions/"))
        assert (data / name).is_file()


def test_outlines_are_scaled_and_later_ones_cover_earlier_ones() -> None:
    outlines = [
        Outline(Kind.OTHER, np.empty((0, 2))),
        Outline(Kind.BENIGN, np.array([[16, 8], [56, 8], [56, 24], [16, 24]])),
        Outline(Kind.UNSURE, np.array([[48, 0], [72, 0], [72, 40], [48, 40]])),
    ]
    expected = np.full((6, 10), Kind.OTHER)
    expected[1:4, 2:6] = Kind.BENIGN
    expected[:, 6:] = Kind.UNSURE
    assert np.array_equal(paint(np.zeros((6, 10), np.uint8), outlines, scale=1 / 8), expected)


def test_a_question_that_a_label_leaves_open_has_no_weight() -> None:
    target, weight = answers(np.array([Kind.UNSURE, Kind.EPITHELIUM, Kind.NOT_TUMOR, Kind.BENIGN]))
    assert weight.tolist() == [[0, 0], [1, 0], [0, 1], [1, 1]]
    assert target.tolist() == [[0, 0], [1, 0], [0, 0], [1, 0]]


def test_a_cell_labels_its_surroundings_and_leaves_a_band_unsure() -> None:
    kinds = around_cells((20, 60), np.array([[10, 5], [18, 15]]), np.array([Kind.CARCINOMA, Kind.OTHER]))
    assert kinds[5, [10, 18, 50]].tolist() == [Kind.CARCINOMA, Kind.UNSURE, Kind.OTHER]
    assert kinds[12, 16] == Kind.OTHER


def test_a_crack_is_not_glass() -> None:
    pixels = np.full((60, 60, 3), (200, 120, 190), np.uint8)
    pixels[:, 10:13] = pixels[:, 40:] = 245
    assert np.flatnonzero(glass(pixels)[30]).tolist() == list(range(40, 60))


def test_slide_outlines_land_on_the_tissue_that_they_describe(data: Path) -> None:
    mucosa = next(region for region in region_data.slides(data) if region.name == "oral-mucosa-benign")
    epithelium, stroma, blank = mucosa.kinds[[150, 350, 30], [400, 400, 650]]
    assert (epithelium, stroma, blank) == (Kind.BENIGN, Kind.OTHER, Kind.OTHER)
