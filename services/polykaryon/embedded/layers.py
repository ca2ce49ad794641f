"""Run only the stages that write some layers, with no rule about tissue or quality."""

from collections.abc import Callable, Sequence

import numpy as np

from polykaryon.arrays import Array
from polykaryon.geometry import Box
from polykaryon.inference.model import Model
from polykaryon.runtime.blocks import Block
from polykaryon.runtime.context import BlockOutput, SlideContext
from polykaryon.runtime.discovery import installed_stages
from polykaryon.runtime.pipeline import Pipeline
from polykaryon.runtime.scheduler import LocalScheduler
from polykaryon.runtime.stage import Stage
from polykaryon.runtime.tile_grid import tile_rows
from polykaryon.slides import Slide
from polykaryon.store.catalog import TILE_GRID, TILE_UM, TISSUE
from polykaryon.store.layers import Layer
from polykaryon.store.rasters import StoredRaster


class _AllTissue(Stage, frozen=True):
    """Stands in for tiling: whatever the user chose is tissue."""

    writes = (TISSUE, TILE_GRID)

    within: tuple[Box, ...] = ()

    def run(self, slide: SlideContext) -> None:
        slide.map_blocks(self._mark, mpp=TILE_UM / 8, into=(TISSUE, TILE_GRID), everywhere=True)

    def _mark(self, block: Block) -> BlockOutput:
        tissue = np.full(block.box.shape, not self.within)
        for box in self.within:
            tissue[(box.at(block.box.mpp) & block.box).within(block.box)] = True
        return {TISSUE: tissue, TILE_GRID: tile_rows(block.crop(tissue), block.owned)}


def layer_pipeline(
    layers: Sequence[Layer], load: Callable[[str], Model], workers: int | None, within: Sequence[Box] = ()
) -> Pipeline:
    """With `within`, it looks at those parts of a slide only."""
    stages = installed_stages(keep_instances=True).items()
    writers = {name: stage for name, stage in stages if {*layers} & {*stage.writes, *stage.extras()}}
    tissue = _AllTissue(within=tuple(within))
    return Pipeline.in_process({"tissue": tissue, **writers}, load, LocalScheduler(workers))


def on_own_grid(raster: StoredRaster, slide: Slide, box: Box) -> Array:
    """Return a layer for a box of level-0 pixels. Where those are finer, its steps are rounded off."""
    rows, columns = (np.arange(span.start, span.stop) + 0.5 for span in box.within())
    columns, rows = columns * slide.mpp[0], rows * slide.mpp[1]
    if raster.mpp < 1.5 * max(slide.mpp):
        return raster.sample(columns, rows)
    # Of the four stored pixels around a position, three that agree outvote the one that it lies in.
    half = raster.mpp / 2
    a, b, c, d = (raster.sample(columns + x, rows + y) for x in (-half, half) for y in (-half, half))
    ends = np.where((a == b) & ((a == c) | (a == d)), a, raster.sample(columns, rows))
    return np.where((c == d) & ((c == a) | (c == b)), c, ends)
