"""Counting and scoring, on cells and masks that are placed by the test."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

from polykaryon.geometry import Box
from polykaryon.slides import open_slide
from polykaryon.stages.counting import Counting
from polykaryon.stages.scoring import Scoring
from polykaryon.store import catalog
from polykaryon.store.quality import Quality
from polykaryon.store.rasters import create_raster
from polykaryon.store.result import Result

MPP = 0.25


def cells(count, x_um, y_um, giant):
    row = {
        "x": x_um / MPP,
        "y": y_um / MPP,
        "area_um2": 30,
        "nuclei": 1,
        "confidence": 1,
        "multinucleated": giant,
    }
    return pa.Table.from_pylist([row] * count, catalog.DETECTIONS.schema)


@pytest.fixture
def result(tmp_path):
    """Epithelium is where x < 400 µm, and tumour where y < 100 µm."""
    Image.new("RGB", (8, 8)).save(tmp_path / "slide.png")
    result = Result(tmp_path / "result")
    for layer, box in (catalog.EPITHELIUM, Box(0, 0, 200, 256, 2)), (catalog.TUMOR, Box(0, 0, 256, 50, 2)):
        create_raster(result.folder, layer, Box(0, 0, 256, 256, 2), 256)
        result.raster(layer).write(box, np.ones(box.shape))
    parts = [
        cells(1900, 10, 10, False),
        cells(2, 10, 99.9, True),
        cells(3, 10, 100.1, True),
        cells(45, 399.9, 200, False),
        cells(5, 300, 200, True),
        cells(7, 400.1, 10, True),
        cells(11, 450, 300, False),
    ]
    result.write_table(catalog.DETECTIONS, parts)
    result.write_document(catalog.QUALITY, Quality(tissue_mm2=1, ink_mm2=0, h_and_e=True))
    context = SimpleNamespace(slide=open_slide(tmp_path / "slide.png", MPP), result=result)
    Counting().run(context)
    Scoring().run(context)
    return result


def test_a_cell_is_in_the_compartments_that_hold_its_centre(result):
    assert dict(result.document(catalog.SCORE).counts) == {
        "cells": 1973,
        "epithelial_cells": 1955,
        "multinucleated": 10,
        "tumor_cells": 1909,
        "tumor_epithelial_cells": 1902,
        "tumor_multinucleated": 2,
    }


def test_a_multinucleated_cell_outside_the_epithelium_stays_in_the_table(result):
    assert sum(result.table(catalog.CELLS)["multinucleated"].to_pylist()) == 17


def test_the_index_is_a_ratio_of_sums_and_the_heatmap_has_each_tiles_own(result):
    assert result.document(catalog.SCORE).muni.muni1.value == 10 / 1955
    tiles = {(row["column"], row["row"]): row["muni1"] for row in result.table(catalog.HEATMAP).to_pylist()}
    assert tiles == {(0, 0): 5 / 1905, (1, 0): 5 / 50, (1, 1): None}
