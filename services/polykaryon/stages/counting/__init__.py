"""Gives each cell its compartments, and counts the cells of each tile."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from polykaryon.plugin import Array, SlideContext, Stage
from polykaryon.store.catalog import CELLS, DETECTIONS, EPITHELIUM, TILE_COUNTS, TILE_UM, TUMOR
from polykaryon.store.documents import Counts


class Counting(Stage, frozen=True):
    """A cell is epithelial, or in tumour, when its centre lies in that mask."""

    reads = (DETECTIONS, EPITHELIUM, TUMOR)
    writes = (CELLS, TILE_COUNTS)
    effort = 2

    def run(self, slide: SlideContext) -> None:
        slide.result.write_table(CELLS, _place_cells(slide))
        slide.result.write_table(TILE_COUNTS, [_count_tiles(slide)])


def _place_cells(slide: SlideContext) -> Iterator[pa.Table]:
    masks = [slide.result.raster(layer) for layer in (EPITHELIUM, TUMOR)]
    for cells in slide.result.parts(DETECTIONS):
        centres_um = _centres_um(slide, cells)
        yield pa.table([*cells.columns, *(mask.at(centres_um) > 0 for mask in masks)], schema=CELLS.schema)


def _count_tiles(slide: SlideContext) -> pa.Table:
    totals: defaultdict[tuple[int, int], Array] = defaultdict(lambda: np.zeros(len(Counts.model_fields), int))
    for cells in slide.result.parts(CELLS):
        column, row = (_centres_um(slide, cells) // TILE_UM).astype(int).T
        _, first, tile = np.unique(row << 32 | column, return_index=True, return_inverse=True)
        counted = _counted(*(cells[name].to_numpy() for name in ("epithelial", "tumor", "multinucleated")))
        sums = [np.bincount(tile[counted[name]], minlength=len(first)) for name in Counts.model_fields]
        for cell, counts in zip(first, np.transpose(sums), strict=True):
            totals[column[cell], row[cell]] += counts
    rows = np.reshape([[*key, *totals[key]] for key in sorted(totals)], (-1, len(TILE_COUNTS.schema)))
    return pa.table(list(rows.astype(np.int32).T), schema=TILE_COUNTS.schema)


def _counted(epithelial: Array, tumor: Array, multinucleated: Array) -> dict[str, Array]:
    """Return the cells that go into each count. One outside the epithelium is in no numerator."""
    return {
        "cells": np.ones_like(epithelial),
        "epithelial_cells": epithelial,
        "multinucleated": epithelial & multinucleated,
        "tumor_cells": tumor,
        "tumor_epithelial_cells": tumor & epithelial,
        "tumor_multinucleated": tumor & epithelial & multinucleated,
    }


def _centres_um(slide: SlideContext, cells: pa.Table) -> Array:
    return slide.slide.to_microns(np.column_stack([cells["x"].to_numpy(), cells["y"].to_numpy()]))
