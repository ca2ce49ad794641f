"""What patients can be split by: the four indices, the hotspot count and a pathologist's count."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from polykaryon.arrays import Array
from polykaryon.cohort.study import Study
from polykaryon.store.documents import IndexName
from polykaryon.store.risk import estimate, why_withheld

INDICES: tuple[IndexName, ...] = get_args(IndexName)
MANUAL = "manual"
_WORDS = {
    "muni1": ("MuNI1", "MNs per 10,000 epithelial cells"),
    "muni2": ("MuNI2", "MNs per 10,000 cells"),
    "muni3": ("MuNI3", "MNs per 10,000 epithelial cells in tumour"),
    "muni4": ("MuNI4", "MNs per 10,000 cells in tumour"),
    "hotspot": ("Hotspot count", "MNs in 10 high-power fields"),
    MANUAL: ("Pathologist's count", "MNs counted"),
}


@dataclass(frozen=True)
class Measure:
    name: str
    values: Array
    """As a cutoff has them. NaN for a patient who can have no risk group."""
    withheld: list[str]
    """Why, for each such patient."""

    @property
    def label(self) -> str:
        return _WORDS[self.name][0]

    @property
    def in_prose(self) -> str:
        return self.label if self.name.startswith("muni") else f"the {self.label.lower()}"

    @property
    def unit(self) -> str:
        return _WORDS[self.name][1]

    @property
    def scale(self) -> int:
        return 10_000 if self.name.startswith("muni") else 1

    @property
    def shown(self) -> Array:
        """The values in `unit`."""
        return self.values * self.scale

    @property
    def known(self) -> Array:
        known: Array = ~np.isnan(self.values)
        return known


def automatic(study: Study, name: IndexName) -> Measure:
    withheld = [why_withheld(each.score, name) or "" for each in study.patients]
    found = (
        None if why else estimate(each.score, name)
        for each, why in zip(study.patients, withheld, strict=True)
    )
    return Measure(name, np.array([index.value if index else np.nan for index in found]), withheld)


def manual(study: Study, column: str) -> Measure:
    return Measure(MANUAL, study.counts(column), [f"no value in {column!r}"] * len(study))
