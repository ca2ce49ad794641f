"""The four indices, and when a slide may have them."""

from scipy.special import betaincinv

from polykaryon.store.documents import Counts, Index, Indices, Score
from polykaryon.store.quality import Quality

MIN_CELLS = 1000
"""The least denominator of an index."""
_TAIL = 0.025


def score(counts: Counts, quality: Quality) -> Score:
    if reason := _why_insufficient(counts, quality):
        return Score(status="insufficient", reason=reason, tissue_mm2=quality.tissue_mm2, counts=counts)
    indices = Indices(
        muni1=index(counts.multinucleated, counts.epithelial_cells),
        muni2=index(counts.multinucleated, counts.cells),
        muni3=index(counts.tumor_multinucleated, counts.tumor_epithelial_cells),
        muni4=index(counts.tumor_multinucleated, counts.tumor_cells),
    )
    return Score(status="scored", tissue_mm2=quality.tissue_mm2, counts=counts, muni=indices)


def index(multinucleated: int, cells: int) -> Index | None:
    """Return the ratio with its Clopper-Pearson interval, or None if there are too few cells."""
    if cells < MIN_CELLS:
        return None
    others = cells - multinucleated
    return Index(
        value=multinucleated / cells,
        low=betaincinv(multinucleated, others + 1, _TAIL) if multinucleated else 0,
        high=betaincinv(multinucleated + 1, others, 1 - _TAIL) if others else 1,
    )


def _why_insufficient(counts: Counts, quality: Quality) -> str | None:
    if quality.tissue_mm2 == 0:
        return "no tissue was found"
    if not quality.h_and_e:
        return "the stain does not look like H&E"
    if counts.epithelial_cells < MIN_CELLS:
        return f"too few epithelial cells: {counts.epithelial_cells}, where an index needs {MIN_CELLS:,}"
    return None
