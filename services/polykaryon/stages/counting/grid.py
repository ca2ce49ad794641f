"""A slide as a grid of small squares, and votes among neighbours on it."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from polykaryon.plugin import Array, Table
from polykaryon.store.result import Result


@dataclass(frozen=True)
class Grid:
    """Squares from the slide's corner."""

    result: Result
    shape: tuple[int, int]

    def of(self, layer: Table, value: Callable[[pa.Table], Array], dtype: DTypeLike = bool) -> Array:
        """Lay out a value for each row of a table of squares, with zero where there is no row."""
        grid = np.zeros(self.shape, dtype)
        for rows in self.result.parts(layer):
            grid[rows["row"].to_numpy(), rows["column"].to_numpy()] = value(rows)
        return grid


def share(chosen: Array, voters: Array, radius: int) -> Array:
    """Return the share of the voters within `radius` of each square that are chosen; 0 where none is."""
    yes, everyone = (
        cv2.boxFilter(
            mask.view(np.uint8), -1, _window(radius).shape, None, (-1, -1), False, cv2.BORDER_CONSTANT
        )
        for mask in (chosen & voters, voters)
    )
    shares: Array = yes / everyone.clip(1).astype(np.float32)
    return shares


def grown(mask: Array, through: Array, steps: int) -> Array:
    for _ in range(steps):
        mask = cv2.dilate(mask.view(np.uint8), _window(1)).view(bool) & through
    return mask


def large_parts(mask: Array, least_squares: int) -> Array:
    _, parts, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    kept: Array = mask & (stats[:, cv2.CC_STAT_AREA] >= least_squares)[np.asarray(parts, np.int32)]
    return kept


def _window(radius: int) -> Array:
    return np.ones((2 * radius + 1,) * 2, np.uint8)
