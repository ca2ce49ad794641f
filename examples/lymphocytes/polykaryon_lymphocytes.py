"""An example plugin. Its rule, a small and dark nucleus, is a rough stand-in for a lymphocyte."""

from functools import partial

import numpy as np
import pyarrow as pa

from polykaryon.plugin import Array, Block, BlockOutput, Metric, SlideContext, Stage, Table, catalog

LYMPHOCYTES = Table("lymphocytes", pa.schema([("x", pa.float64()), ("y", pa.float64())]))
DENSITY = Metric("lymphocytes_per_mm2")


class Lymphocytes(Stage, frozen=True):
    reads = (catalog.CELLS, catalog.TILE_GRID, catalog.QUALITY)
    writes = (LYMPHOCYTES, DENSITY)

    max_area_um2: float = 30
    max_green: int = 70

    def run(self, slide: SlideContext) -> None:
        cells = slide.result.table(catalog.CELLS)
        small = np.column_stack([cells["x"], cells["y"]])[cells["area_um2"].to_numpy() < self.max_area_um2]
        slide.map_blocks(partial(self._keep_dark, small), mpp=1, into=(LYMPHOCYTES,))
        found = slide.result.table(LYMPHOCYTES).num_rows
        quality = slide.result.document(catalog.QUALITY)
        # Excluded tissue has no cells in the table.
        judged_mm2 = quality.tissue_mm2 - (quality.excluded_mm2 or 0)
        slide.result.write_metric(DENSITY, found / judged_mm2 if judged_mm2 else None)

    def _keep_dark(self, centres: Array, block: Block) -> BlockOutput:
        """Runs on a worker, once for each block."""
        points = block.from_microns(block.slide.to_microns(centres))
        owned = block.owns(points)
        column, row = points[owned].astype(int).T
        x, y = centres[owned][block.pixels[row, column, 1] < self.max_green].T
        return {LYMPHOCYTES: {"x": x, "y": y}}
