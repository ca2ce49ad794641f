"""Cut a slide into blocks, so that each pixel and each cell has exactly one owner."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from polykaryon.arrays import Array, Pixels
from polykaryon.geometry import Box
from polykaryon.slides import Slide

_LARGEST_JOINED, _MOST_GLASS = 1.25, 1.2


@dataclass(frozen=True)
class Block:
    """The piece of a slide that one call works on. It is only a reference until `pixels` is used."""

    slide: Slide
    owned: Box
    """What it writes. No other block touches the shards of the store that it lies in."""
    box: Box
    """What it sees: `owned` and the halo around it."""

    @cached_property
    def pixels(self) -> Pixels:
        return self.slide.read(self.box)

    def owns(self, points: Array) -> Array:
        """Return which rows of (x, y), in the pixels of `box`, are this block's to count."""
        rows, columns = self.owned.within(self.box)
        inside: Array = (points >= (columns.start, rows.start)) & (points < (columns.stop, rows.stop))
        return inside[:, 0] & inside[:, 1]

    def to_microns(self, points: Array) -> Array:
        """Convert rows of (x, y) from the pixels of `box` to microns from the slide's corner."""
        microns: Array = (points + np.array([self.box.x, self.box.y])) * self.box.mpp
        return microns

    def from_microns(self, points_um: Array) -> Array:
        points: Array = points_um / self.box.mpp - np.array([self.box.x, self.box.y])
        return points

    def crop(self, image: Array) -> Array:
        """Return the owned part of an array that covers `box`."""
        return image[self.owned.within(self.box)]


def plan(bounds: Box, wanted: Iterable[Box], side: int) -> list[Box]:
    """Return, for each square of a grid, the least box that holds all that is wanted in it."""
    boxes: dict[tuple[int, int], Box] = {}
    for box in wanted:
        for piece in (box.at(bounds.mpp) & bounds).split(side):
            square = piece.y // side, piece.x // side
            boxes[square] = boxes.get(square, piece) | piece
    return [boxes[square] for square in sorted(boxes)]


def joined(boxes: Sequence[Box], side: int) -> Box | None:
    """Return one box for a plan of about one block's area that the grid happens to cut, as on a biopsy."""
    if len(boxes) < 2:
        return None
    whole = reduce(operator.or_, boxes)
    most = min(_LARGEST_JOINED * side**2, _MOST_GLASS * sum(box.width * box.height for box in boxes))
    return whole if whole.width * whole.height <= most else None
