"""Turns the counts into the four indices, and the heatmap."""

import numpy as np
import pyarrow as pa

from polykaryon.plugin import SlideContext, Stage
from polykaryon.store.catalog import HEATMAP, QUALITY, SCORE, TILE_COUNTS
from polykaryon.store.documents import Counts
from polykaryon.store.indices import score

MIN_TILE_CELLS = 50
"""A tile with fewer epithelial cells has no value in the heatmap."""


class Scoring(Stage, frozen=True):
    """An index is a ratio of sums over the slide, never a mean of the tiles' ratios."""

    reads = (TILE_COUNTS, QUALITY)
    writes = (SCORE, HEATMAP)

    def run(self, slide: SlideContext) -> None:
        tiles = slide.result.table(TILE_COUNTS)
        counts = Counts(**{name: tiles[name].to_numpy().sum() for name in Counts.model_fields})
        scored = score(counts, slide.result.document(QUALITY))
        slide.result.write_table(HEATMAP, [_heatmap(tiles)] if scored.status == "scored" else [])
        slide.result.write_document(SCORE, scored)


def _heatmap(tiles: pa.Table) -> pa.Table:
    cells = tiles["epithelial_cells"].to_numpy()
    ratios = pa.array(tiles["multinucleated"].to_numpy() / np.maximum(cells, 1), mask=cells < MIN_TILE_CELLS)
    return pa.table([tiles["column"], tiles["row"], ratios], schema=HEATMAP.schema)
