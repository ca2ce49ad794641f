"""Counting and scoring, on cells, masks and measures that are placed by the test."""

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

from polykaryon.geometry import Box
from polykaryon.runtime.pipeline import Pipeline
from polykaryon.runtime.scheduler import LocalScheduler
from polykaryon.runtime.stage import Stage
from polykaryon.slides import open_slide
from polykaryon.stages.counting import Counting
from polykaryon.stages.scoring import Scoring
from polykaryon.store import catalog
from polykaryon.store.rasters import create_raster
from polykaryon.store.result import Result

MPP = 0.5
SQUARES = [(column, row) for column in range(16) for row in range(24)]


def cells(count, x_um, y_um, giant=False):
    row = {
        "x": x_um / MPP,
        "y": y_um / MPP,
        "area_um2": 30,
        "nuclei": 1,
        "confidence": 1,
        "multinucleated": giant,
    }
    return pa.Table.from_pylist([row] * count, catalog.DETECTIONS.schema)


def rows(layer, values):
    return [
        pa.Table.from_pylist(
            [dict(zip(layer.schema.names, row, strict=True)) for row in values], layer.schema
        )
    ]


class Placed(Stage, frozen=True):
    """Tissue of 512 × 768 µm, soft where y > 608. Epithelium is where x < 400, and tumour where y < 100."""

    writes = Counting.reads

    def run(self, slide):
        result = slide.result
        masks = {
            catalog.TISSUE: Box(0, 0, 256, 384, 2),
            catalog.EPITHELIUM: Box(0, 0, 200, 384, 2),
            catalog.TUMOR: Box(0, 0, 256, 50, 2),
        }
        for layer, box in masks.items():
            create_raster(result.folder, layer, masks[catalog.TISSUE], 256)
            result.raster(layer).write(box, np.ones(box.shape))
        result.write_table(catalog.COVERAGE, rows(catalog.COVERAGE, [(*at, 1024, 0) for at in SQUARES]))
        detail = [(column, row, 0.1 if row >= 19 else 0.7, 1.0, 1.0, 5) for column, row in SQUARES]
        result.write_table(catalog.DETAIL, rows(catalog.DETAIL, detail))
        pink = 500 * np.outer([0.3, 0.7, 0.35, 1], [0.3, 0.7, 0.35, 1])
        result.write_table(catalog.STAIN_SUMS, rows(catalog.STAIN_SUMS, [(0, 0, pink.ravel().tolist())]))
        found = [
            cells(1900, 10, 10),
            cells(2, 10, 99.9, True),
            cells(3, 10, 100.1, True),
            cells(45, 399.9, 200),
            cells(5, 300, 200, True),
            cells(7, 400.1, 10, True),
            cells(11, 450, 300),
            cells(70, 100, 700),
            cells(13, 100, 700, True),
        ]
        result.write_table(catalog.DETECTIONS, found)
        near = [cells(1, 10, 10), cells(2, 100, 700)]
        result.write_table(catalog.NEAR_DETECTIONS, [part.drop("multinucleated") for part in near])


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("counting")
    Image.new("RGB", (1024, 1536)).save(folder / "slide.png")
    result = Result(folder / "result")
    stages = {"placed": Placed(), "counting": Counting(), "scoring": Scoring()}
    with open_slide(folder / "slide.png", MPP) as slide:
        Pipeline.in_process(stages, None, LocalScheduler(1)).run(slide, result, lambda *_: None)
    return result


def test_a_judged_cell_is_in_the_compartments_that_hold_its_centre(result):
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


def test_the_soft_area_and_its_rim_are_excluded_with_their_near_misses(result):
    assert result.document(catalog.QUALITY).blur_mm2 == pytest.approx(0.512 * (0.768 - 0.608 + 0.032))
    assert result.table(catalog.NEAR_MISSES)["y"].to_pylist() == [10 / MPP]
