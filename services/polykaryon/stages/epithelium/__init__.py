"""Marks epithelium, the only place where a multinucleated cell counts."""

from polykaryon.plugin import SlideContext, Stage
from polykaryon.store.catalog import EPITHELIUM, TILE_GRID, TISSUE


class Epithelium(Stage, frozen=True):
    reads = (TISSUE, TILE_GRID)
    writes = (EPITHELIUM,)
    models = ("epithelium",)
    effort = 9

    def run(self, slide: SlideContext) -> None:
        slide.segment_tissue(slide.models["epithelium"], into=EPITHELIUM)
