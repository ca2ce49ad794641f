"""Agreement between a prediction and the truth. Tallies add, so images are pooled before any ratio."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from polykaryon.arrays import Array, Labels


@dataclass(frozen=True)
class Tally:
    matched: int = 0
    predicted: int = 0
    true: int = 0
    overlap: float = 0.0
    """The summed intersection over union of the matches."""

    def __add__(self, other: Self) -> Self:
        return type(self)(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def f1(self) -> float:
        return 2 * self.matched / (self.predicted + self.true)

    @property
    def panoptic_quality(self) -> float:
        return 2 * self.overlap / (self.predicted + self.true)


def match_pixels(predicted: Array, true: Array) -> Tally:
    """Compare two boolean masks."""
    matched = int((predicted & true).sum())
    return Tally(matched, int(predicted.sum()), int(true.sum()), matched)


def match_instances(predicted: Labels, true: Labels) -> Tally:
    """Pair instances whose intersection over union is above a half, which makes each pair unique."""
    first, second = predicted.ravel().astype(np.int64), true.ravel().astype(np.int64)
    first_areas, second_areas = np.bincount(first), np.bincount(second)
    pairs, shared = np.unique((first * len(second_areas) + second)[first * second > 0], return_counts=True)
    a, b = np.divmod(pairs, len(second_areas))
    iou = shared / (first_areas[a] + second_areas[b] - shared)
    matches = iou[iou > 0.5]
    counts = (int(np.count_nonzero(areas[1:])) for areas in (first_areas, second_areas))
    return Tally(len(matches), next(counts), next(counts), float(matches.sum()))
