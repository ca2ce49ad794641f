"""Decides which tissue cannot be judged, and why. docs/quality.md has the evidence for each limit."""

from dataclasses import dataclass
from operator import itemgetter

import numpy as np
import pyarrow as pa

from polykaryon.plugin import Array, Box
from polykaryon.stages.counting.grid import Grid, grown, large_parts, share
from polykaryon.stages.counting.stain import Stain
from polykaryon.store.catalog import COVERAGE, DETAIL, STAIN_SUMS
from polykaryon.store.quality import SQUARE_UM, STAIN_SQUARE_UM, Flag, Quality
from polykaryon.store.result import Result

CAUSES: tuple[Flag, ...] = ("blur", "faint_stain", "foreign_stain")
"""In the order of the mask's classes. The first that applies stands, since it can mimic those after it."""

LEAST_SHARPNESS = 0.29
DARK, BARELY_STAINED = 0.42, 0.22
"""The optical density in red that some nucleus nearby should reach, and that at which they are lost."""
MOST_DARK_SHARE = 0.1
LEAST_NUCLEI, LEAST_SPOTS = 3, 0.5
LEAST_H_AND_E_SHARE = 0.25
LEAST_INK_MM2 = 0.05
LEAST_SQUARES = 24
"""Of a connected area that is excluded: 0.025 mm²."""
LEAST_STAIN_SQUARES = 6
_LEAST_STAIN_PIXELS = 200
_HALF = 0.5
_SCALE = STAIN_SQUARE_UM // SQUARE_UM


@dataclass(frozen=True)
class Verdict:
    causes: Array
    """For each square: 0 where its cells count, or else the cause's place in `CAUSES`, from 1."""
    quality: Quality

    def judged(self, points_um: Array) -> Array:
        column, row = (points_um // SQUARE_UM).astype(int).clip(0, np.subtract(self.causes.shape[::-1], 1)).T
        judged: Array = self.causes[row, column] == 0
        return judged


def judge(result: Result, bounds: Box) -> Verdict:
    """Apply the quality rules to what the earlier stages measured within the slide's `bounds`."""
    *_, columns, rows = bounds.at(STAIN_SQUARE_UM).edges
    grid = Grid(result, (rows * _SCALE, columns * _SCALE))
    tissue_um2, ink_um2 = (
        grid.of(COVERAGE, itemgetter(name), np.uint16) for name in ("tissue_um2", "ink_um2")
    )
    tissue, voters = tissue_um2 > 0, tissue_um2 >= SQUARE_UM**2 * _HALF
    h_and_e, foreign = _stain(Grid(result, (rows, columns)))
    # A square at the rim of a fault is partly in it.
    faults = [
        grown(fault, tissue, 1)
        for fault in (_blurred(grid, voters), _faded(grid, voters), grown(foreign, tissue, 1))
    ]
    causes = np.select(faults, np.arange(1, len(CAUSES) + 1, dtype=np.uint8), np.uint8(0))
    areas = {cause: _mm2(tissue_um2[causes == number]) for number, cause in enumerate(CAUSES, 1)}
    flagged: dict[Flag, object] = {**areas, "ink": _mm2(ink_um2) >= LEAST_INK_MM2}
    flagged["foreign_stain"] = areas["foreign_stain"] or (tissue.any() and not h_and_e)
    quality = Quality(
        tissue_mm2=_mm2(tissue_um2),
        ink_mm2=_mm2(ink_um2),
        h_and_e=h_and_e,
        flags=tuple(flag for flag, raised in flagged.items() if raised),
        excluded_mm2=_mm2(tissue_um2[causes > 0]),
        **{f"{cause}_mm2": area for cause, area in areas.items()},
    )
    return Verdict(causes, quality)


def _blurred(grid: Grid, voters: Array) -> Array:
    soft = grid.of(DETAIL, lambda rows: rows["sharpness"].to_numpy() < LEAST_SHARPNESS)
    blurred = large_parts(voters & (share(soft, voters, 1) > _HALF), LEAST_SQUARES)
    # The vote rounds corners off.
    return grown(blurred, blurred | (soft & voters), 2)


def _faded(grid: Grid, voters: Array) -> Array:
    """Where there are nuclei, and next to none is dark. Pale tissue without nuclei has not faded."""
    pale = grid.of(DETAIL, lambda rows: rows["darkness"].to_numpy() < DARK)
    nucleated = grid.of(DETAIL, _shows_nuclei)
    faded = voters & (share(~pale, voters, 2) <= MOST_DARK_SHARE) & (share(nucleated, voters, 2) > _HALF)
    # The stroma between faded nuclei has faded too.
    return grown(large_parts(faded & pale, LEAST_SQUARES), voters & pale, 4)


def _shows_nuclei(rows: pa.Table) -> Array:
    """The model finds pale nuclei. Those too pale for it are still spots."""
    darkness, spots, nuclei = (rows[name].to_numpy() for name in ("darkness", "spots", "nuclei"))
    shown: Array = (nuclei >= LEAST_NUCLEI) | ((darkness < BARELY_STAINED) & (spots > LEAST_SPOTS))
    return shown


def _stain(grid: Grid) -> tuple[bool, Array]:
    """Return whether the slide is H&E and, if so, its fine squares in another stain.

    A slide that is not H&E is refused whole, and keeps its counts.
    """
    table = grid.result.table(STAIN_SUMS)
    sums = table["sums"].combine_chunks().flatten().to_numpy().reshape(-1, 4, 4).astype(np.float64)
    pixels, (row, column) = sums[:, 3, 3], (table[name].to_numpy() for name in ("row", "column"))
    voters, odd = np.zeros((2, *grid.shape), bool)
    if (full := pixels >= _LEAST_STAIN_PIXELS).any():
        voters[row, column] = full
        odd[row[full], column[full]] = Stain(sums[full]).foreign()
    foreign = large_parts(voters & (share(odd, voters, 1) > _HALF), LEAST_STAIN_SQUARES)
    foreign = grown(foreign, foreign | odd | ~voters, 1)
    rest = ~foreign[row, column]
    enough = bool(pixels[rest].sum() > LEAST_H_AND_E_SHARE * pixels.sum())
    h_and_e = enough and Stain(sums[rest].sum(axis=0)).is_h_and_e()
    return h_and_e, (foreign & h_and_e).repeat(_SCALE, axis=0).repeat(_SCALE, axis=1)


def _mm2(areas_um2: Array) -> float:
    return int(areas_um2.sum(dtype=np.int64)) / 1e6
