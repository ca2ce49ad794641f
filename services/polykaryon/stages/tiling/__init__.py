"""Finds the tissue, which is all that the later stages look at."""

from functools import partial

import cv2
from pydantic import Field

from polykaryon.plugin import Array, Block, BlockOutput, Layer, SlideContext, Stage
from polykaryon.runtime.tile_grid import tile_rows
from polykaryon.stages.tiling.balance import COLOUR_SUMS, colour_sums, correction
from polykaryon.stages.tiling.squares import coverage, stain_sums
from polykaryon.stages.tiling.tissue import MPP, REACH_UM, Tissue, find_tissue
from polykaryon.store.catalog import COVERAGE, OVERVIEW, STAIN_SUMS, TILE_GRID, TILES, TISSUE

_OVERVIEW_MPP = 8
_TILES_MPP = 0.5


class Tiling(Stage, frozen=True):
    """Marks tissue without ink or glass, lists the tiles that hold any, and measures the stain."""

    writes = (TISSUE, TILE_GRID, COVERAGE, STAIN_SUMS, COLOUR_SUMS, OVERVIEW)
    revision = 2
    effort = 5

    keep_tiles: bool = Field(False, exclude=True)
    """Also store the tissue's pixels, as the cell models see them."""

    def extras(self) -> tuple[Layer, ...]:
        return (TILES,) if self.keep_tiles else ()

    def run(self, slide: SlideContext) -> None:
        slide.map_blocks(
            _glance,
            mpp=_OVERVIEW_MPP,
            halo_um=REACH_UM * _OVERVIEW_MPP / MPP,
            into=(OVERVIEW, COLOUR_SUMS),
            everywhere=True,
        )
        slide.map_blocks(
            partial(_survey, correction(slide.result.table(COLOUR_SUMS))),
            mpp=MPP,
            halo_um=REACH_UM,
            into=(TISSUE, TILE_GRID, COVERAGE, STAIN_SUMS),
            everywhere=True,
        )
        if self.keep_tiles:
            slide.map_blocks(_copy, mpp=_TILES_MPP, into=(TILES,))


def _glance(block: Block) -> BlockOutput:
    """Keep the overview, and take the slide's colours from a first guess at its tissue."""
    guess = find_tissue(block.pixels)
    owned = Tissue(*map(block.crop, (guess.tissue, guess.ink, guess.glass)))
    return {OVERVIEW: block.pixels, COLOUR_SUMS: colour_sums(block.crop(block.pixels), owned)}


def _survey(balance: Array, block: Block) -> BlockOutput:
    found = find_tissue(cv2.LUT(block.pixels, balance))
    return {
        TISSUE: found.tissue,
        TILE_GRID: tile_rows(block.crop(found.tissue), block.owned),
        COVERAGE: coverage(block, found),
        STAIN_SUMS: stain_sums(block, found),
    }


def _copy(block: Block) -> BlockOutput:
    return {TILES: block.pixels}
