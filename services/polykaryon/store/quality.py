"""How much of a slide could be judged."""

from typing import Literal

from pydantic import BaseModel

Flag = Literal["blur", "faint_stain", "foreign_stain", "ink"]


class Quality(BaseModel, frozen=True):
    tissue_mm2: float
    ink_mm2: float
    h_and_e: bool
    flags: tuple[Flag, ...] = ()
    excluded_mm2: float | None = None
    """The part of `tissue_mm2` whose cells are in no count. None in a result that did not measure it."""
