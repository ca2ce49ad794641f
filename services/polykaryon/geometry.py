"""Rectangles that know their resolution."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

_ROUNDING = 1e-6


@dataclass(frozen=True)
class Box:
    """Whole pixels at `mpp` microns each, counted from the corner of the slide's level 0."""

    x: int
    y: int
    width: int
    height: int
    mpp: float

    @classmethod
    def covering(cls, left: float, top: float, right: float, bottom: float, mpp: float) -> "Box":
        """Return the smallest box that holds these edges, which are in its own pixels."""
        x, y = math.floor(left + _ROUNDING), math.floor(top + _ROUNDING)
        return cls(
            x, y, max(0, math.ceil(right - _ROUNDING) - x), max(0, math.ceil(bottom - _ROUNDING) - y), mpp
        )

    @property
    def edges(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom."""
        return self.x, self.y, self.x + self.width, self.y + self.height

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def empty(self) -> bool:
        return self.width == 0 or self.height == 0

    def at(self, mpp: float) -> "Box":
        """Return the box that covers this one at another resolution."""
        left, top, right, bottom = (edge * self.mpp / mpp for edge in self.edges)
        return self.covering(left, top, right, bottom, mpp)

    def grown(self, pixels: int) -> "Box":
        return Box(
            self.x - pixels, self.y - pixels, self.width + 2 * pixels, self.height + 2 * pixels, self.mpp
        )

    def aligned(self, stride: int) -> "Box":
        """Move each edge outward to a multiple of `stride`."""
        coarse = self.at(self.mpp * stride)
        return Box(
            coarse.x * stride, coarse.y * stride, coarse.width * stride, coarse.height * stride, self.mpp
        )

    def __and__(self, other: "Box") -> "Box":
        """Return the overlap with a box of the same resolution, which may be empty."""
        left, top, right, bottom = zip(self.edges, other.edges, strict=True)
        return self.covering(max(left), max(top), min(right), min(bottom), self.mpp)

    def __or__(self, other: "Box") -> "Box":
        """Return the smallest box that holds both, which have the same resolution."""
        left, top, right, bottom = zip(self.edges, other.edges, strict=True)
        return self.covering(min(left), min(top), max(right), max(bottom), self.mpp)

    def within(self, outer: "Box | None" = None) -> tuple[slice, slice]:
        """Return this box's rows and columns in an array of `outer`, or of the whole slide."""
        x, y = (self.x - outer.x, self.y - outer.y) if outer else (self.x, self.y)
        return slice(y, y + self.height), slice(x, x + self.width)

    def split(self, width: int, height: int | None = None) -> Iterator["Box"]:
        """Yield, row by row, the pieces into which a grid from the slide's corner cuts this box."""
        if self.empty:
            return
        height = height or width
        for y in range(self.y // height * height, self.y + self.height, height):
            for x in range(self.x // width * width, self.x + self.width, width):
                yield Box(x, y, width, height, self.mpp) & self
