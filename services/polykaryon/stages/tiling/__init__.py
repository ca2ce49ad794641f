"""Finds the tissue, which is all that the later stages look at."""

from collections import Counter
from functools import partial

import pyarrow as pa
from pydantic import Field

from polykaryon.plugin import Block, BlockOutput, Layer, Picture, SlideContext, Stage, Table
from polykaryon.runtime.tile_grid import tile_rows
from polykaryon.stages.tiling.stain import is_h_and_e, stain_counts
from polykaryon.stages.tiling.tissue import MPP, REACH_UM, find_tissue
from polykaryon.store.catalog import OVERVIEW, QUALITY, TILE_GRID, TILES, TISSUE
from polykaryon.store.quality import Quality

PIXEL_COUNTS = Table("pixel_counts", pa.schema([("kind", pa.string()), ("pixels", pa.int64())]))
_OVERVIEW_MPP = 8
_TILES_MPP = 0.5
_PIXEL_MM2 = (MPP / 1000) ** 2
_INK = "ink"


class Tiling(Stage, frozen=True):
    """Marks tissue without ink or glass, lists the tiles that hold any, and judges the stain."""

    writes = (TISSUE, TILE_GRID, PIXEL_COUNTS, QUALITY, OVERVIEW)
    effort = 5

    keep_tiles: bool = Field(False, exclude=True)
    """Also store the tissue's pixels, as the cell models see them."""

    def extras(self) -> tuple[Layer, ...]:
        return (TILES,) if self.keep_tiles else ()

    def run(self, slide: SlideContext) -> None:
        slide.map_blocks(
            _survey, mpp=MPP, halo_um=REACH_UM, into=(TISSUE, TILE_GRID, PIXEL_COUNTS), everywhere=True
        )
        slide.result.write_document(QUALITY, _judge(slide))
        slide.map_blocks(partial(_copy, OVERVIEW), mpp=_OVERVIEW_MPP, into=(OVERVIEW,), everywhere=True)
        if self.keep_tiles:
            slide.map_blocks(partial(_copy, TILES), mpp=_TILES_MPP, into=(TILES,))


def _survey(block: Block) -> BlockOutput:
    found = find_tissue(block.pixels)
    tissue = block.crop(found.tissue)
    counts = stain_counts(block.crop(block.pixels), tissue) | {_INK: int(block.crop(found.ink).sum())}
    return {
        TISSUE: found.tissue,
        TILE_GRID: tile_rows(tissue, block.owned),
        PIXEL_COUNTS: {"kind": list(counts), "pixels": list(counts.values())},
    }


def _judge(slide: SlideContext) -> Quality:
    counts: Counter[str] = Counter()
    for row in slide.result.table(PIXEL_COUNTS).to_pylist():
        counts[row["kind"]] += row["pixels"]
    tissue_mm2 = sum(slide.result.table(TILE_GRID)["tissue_mm2"].to_pylist())
    ink_mm2 = counts.pop(_INK, 0) * _PIXEL_MM2
    return Quality(tissue_mm2=round(tissue_mm2, 6), ink_mm2=round(ink_mm2, 6), h_and_e=is_h_and_e(counts))


def _copy(layer: Picture, block: Block) -> BlockOutput:
    return {layer: block.pixels}
