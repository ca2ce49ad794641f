"""Finds every cell, and tells the multinucleated ones from the rest."""

from collections.abc import Mapping
from functools import partial

from pydantic import Field

from polykaryon.plugin import Block, BlockOutput, Mask, Model, SlideContext, Stage, StoredRaster, Table
from polykaryon.runtime.stage import BlockSide
from polykaryon.stages.multinucleation import detail, giant_cells
from polykaryon.stages.multinucleation.cells import Cells
from polykaryon.stages.multinucleation.nuclei import find_nuclei
from polykaryon.store.catalog import (
    CELL_MASK,
    DETAIL,
    DETECTIONS,
    MULTINUCLEATED_INSTANCES,
    NEAR_DETECTIONS,
    NUCLEUS_INSTANCES,
    TILE_GRID,
    TISSUE,
)

_INSTANCES = (NUCLEUS_INSTANCES, MULTINUCLEATED_INSTANCES)


class Multinucleation(Stage, frozen=True):
    """Segments nuclei, then joins those that share a cytoplasm with two or more others."""

    reads = (TISSUE, TILE_GRID)
    writes = (CELL_MASK, DETECTIONS, NEAR_DETECTIONS, DETAIL)
    models = ("nuclei", *giant_cells.MODELS)
    revision = 2
    effort = 75

    # The halo is read for nothing, and larger blocks have less of it.
    block_px: BlockSide = 2048
    keep_instances: bool = Field(False, exclude=True)
    """Also store a number for each nucleus and each multinucleated cell."""

    def extras(self) -> tuple[Mask, ...]:
        return _INSTANCES if self.keep_instances else ()

    def run(self, slide: SlideContext) -> None:
        spec = slide.models["nuclei"].spec
        slide.map_blocks(
            partial(self._find_cells, slide.models, slide.result.raster(TISSUE)),
            mpp=spec.mpp,
            halo_um=max(spec.context_um, giant_cells.REACH_UM, detail.REACH_UM),
            into=(CELL_MASK, DETECTIONS, NEAR_DETECTIONS, DETAIL, *self.extras()),
        )

    def _find_cells(self, models: Mapping[str, Model], tissue: StoredRaster, block: Block) -> BlockOutput:
        nuclei = find_nuclei(block.pixels, models["nuclei"])
        cells = Cells(block, nuclei, giant_cells.find_giant_cells(block.pixels, nuclei, models), tissue)
        output: dict[Mask | Table, object] = {
            CELL_MASK: cells.mask(),
            DETECTIONS: cells.rows(),
            NEAR_DETECTIONS: cells.near_misses(),
            DETAIL: detail.measure_detail(block, nuclei.centres),
        }
        if self.keep_instances:
            output[NUCLEUS_INSTANCES] = cells.nucleus_instances()
            output[MULTINUCLEATED_INSTANCES] = cells.multinucleated_instances()
        return output
