"""What a result says about the whole slide."""

from typing import Literal

from pydantic import BaseModel


class Counts(BaseModel, frozen=True):
    """A multinucleated cell counts once. Both counts of them are of epithelial ones."""

    cells: int
    epithelial_cells: int
    multinucleated: int
    tumor_cells: int
    tumor_epithelial_cells: int
    tumor_multinucleated: int


class Index(BaseModel, frozen=True):
    """A ratio of counts, with its exact 95% interval."""

    value: float
    low: float
    high: float


class Indices(BaseModel, frozen=True):
    """None where an index is unknown."""

    muni1: Index | None = None
    muni2: Index | None = None
    muni3: Index | None = None
    muni4: Index | None = None


class Score(BaseModel, frozen=True):
    status: Literal["scored", "insufficient", "failed"]
    reason: str | None = None
    tissue_mm2: float | None = None
    counts: Counts | None = None
    muni: Indices = Indices()
