"""How much of a slide could be judged."""

from typing import Literal

from pydantic import BaseModel

Flag = Literal["blur", "faint_stain", "foreign_stain", "ink"]

SQUARE_UM = 32
"""The side of the squares in which focus and fading are judged, on a grid from the slide's corner."""
STAIN_SQUARE_UM = 128
"""The same for the kind of stain, which takes more tissue to tell."""


class Quality(BaseModel, frozen=True):
    tissue_mm2: float
    ink_mm2: float
    h_and_e: bool
    flags: tuple[Flag, ...] = ()
    excluded_mm2: float | None = None
    """The part of `tissue_mm2` whose cells are in no count. None in a result that did not measure it."""
    blur_mm2: float | None = None
    faint_stain_mm2: float | None = None
    foreign_stain_mm2: float | None = None
    """The three causes, which add up to `excluded_mm2`."""
