"""The built-in layers: where the stages meet. Positions are level-0 pixels."""

import pyarrow as pa

from polykaryon.store.documents import Counts, Score
from polykaryon.store.layers import Document, Mask, Picture, Table
from polykaryon.store.quality import Quality

TILE_UM = 256
"""The side of the tiles that the slide is planned, counted and drawn in."""

OVERVIEW = Picture("overview", path="")
TILES = Picture("tiles", path="tiles")

TISSUE = Mask("tissue", ("tissue",))
EPITHELIUM = Mask("epithelium", ("epithelium",))
TUMOR = Mask("tumor", ("tumor",))
CELL_MASK = Mask("cell_mask", ("other cell", "multinucleated cell"))
NUCLEUS_INSTANCES = Mask("nucleus_instances")
MULTINUCLEATED_INSTANCES = Mask("multinucleated_instances")

_TILE = [("column", pa.int32()), ("row", pa.int32())]
_EXTENT = [(f"{edge}_um", pa.float64()) for edge in ("left", "top", "right", "bottom")]
_CELL = [
    ("x", pa.float32()),
    ("y", pa.float32()),
    ("area_um2", pa.float32()),
    ("nuclei", pa.uint16()),
    ("confidence", pa.float32()),
]
_CLASS = [("multinucleated", pa.bool_())]

TILE_GRID = Table("tile_grid", pa.schema([*_TILE, ("tissue_mm2", pa.float64()), *_EXTENT]))
"""The tiles that hold tissue, and how far it extends in each: the plan that blocks are cut from."""
DETECTIONS = Table("detections", pa.schema(_CELL + _CLASS))
NEAR_MISSES = Table("near_misses", pa.schema(_CELL))
CELLS = Table("cells", pa.schema([*_CELL, *_CLASS, ("epithelial", pa.bool_()), ("tumor", pa.bool_())]))
TILE_COUNTS = Table("tile_counts", pa.schema([*_TILE, *((name, pa.int32()) for name in Counts.model_fields)]))
HEATMAP = Table("heatmap", pa.schema([*_TILE, ("muni1", pa.float64())]))

QUALITY = Document("quality", Quality)
SCORE = Document("score", Score)
