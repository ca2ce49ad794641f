"""Columns of patients. NaN marks a missing value, and never leaves the analysis as a result."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from polykaryon.arrays import Array


@dataclass(frozen=True)
class Variable:
    name: str
    values: Array
    """Numbers or, if there are levels, positions among them."""
    levels: tuple[str, ...] = ()
    """Of a categorical variable. The first that occurs is the reference."""

    def __getitem__(self, patients: Array) -> Self:
        return replace(self, values=self.values[patients])

    @property
    def known(self) -> Array:
        known: Array = ~np.isnan(self.values)
        return known

    @property
    def distinct(self) -> Array:
        return np.unique(self.values[self.known])

    def label(self, value: float) -> str:
        return self.levels[int(value)] if self.levels else f"{value:.15g}"

    def groups(self) -> dict[str, Array]:
        """Return the patients who have each value that occurs."""
        return {self.label(value): self.values == value for value in self.distinct}


@dataclass(frozen=True)
class Followup:
    name: str
    times: Array
    events: Array
    """1 for an event and 0 for a censored time."""
    unit: str | None = None
    source: str = ""
    """The columns and codes that it was read from, in words."""

    def __getitem__(self, patients: Array) -> Self:
        return replace(self, times=self.times[patients], events=self.events[patients])

    def __len__(self) -> int:
        return len(self.times)

    @property
    def known(self) -> Array:
        known: Array = ~np.isnan(self.times + self.events)
        return known

    @property
    def event_count(self) -> int:
        return int(np.nansum(self.events))
