"""Marks tumour, the compartment of MuNI3 and MuNI4."""

from polykaryon.plugin import SlideContext, Stage
from polykaryon.store.catalog import TILE_GRID, TISSUE, TUMOR


class Tumor(Stage, frozen=True):
    reads = (TISSUE, TILE_GRID)
    writes = (TUMOR,)
    models = ("tumor",)
    effort = 9

    def run(self, slide: SlideContext) -> None:
        slide.segment_tissue(slide.models["tumor"], into=TUMOR)
