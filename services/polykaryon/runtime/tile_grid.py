"""The tiles that hold tissue. Tiling writes them, and every later pass is planned from them."""

from collections.abc import Iterator

import cv2
import numpy as np
import pyarrow as pa

from polykaryon.arrays import Array
from polykaryon.geometry import Box
from polykaryon.store.catalog import TILE_GRID, TILE_UM
from polykaryon.store.result import Result

_EDGES = ("left_um", "top_um", "right_um", "bottom_um")


def tile_rows(tissue: Array, box: Box) -> pa.Table:
    """Return the rows for a mask of `box`, whose resolution divides the tile."""
    rows, tile_px = [], round(TILE_UM / box.mpp)
    for tile in box.split(tile_px):
        mask = tissue[tile.within(box)].astype(np.uint8)
        if area := np.count_nonzero(mask):
            x, y, width, height = cv2.boundingRect(mask)
            extent = Box(tile.x + x, tile.y + y, width, height, box.mpp).at(1)
            position = {"column": tile.x // tile_px, "row": tile.y // tile_px}
            area_mm2 = area * (box.mpp / 1000) ** 2
            rows.append({**position, "tissue_mm2": area_mm2, **dict(zip(_EDGES, extent.edges, strict=True))})
    return pa.Table.from_pylist(rows, TILE_GRID.schema)


def tissue_extents(result: Result) -> Iterator[Box]:
    """Yield the box around the tissue of each tile."""
    edges = result.table(TILE_GRID).select(_EDGES).to_pydict()
    for left, top, right, bottom in zip(*edges.values(), strict=True):
        yield Box.covering(left, top, right, bottom, 1)
