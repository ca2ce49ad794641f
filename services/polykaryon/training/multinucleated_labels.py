"""The regions and cells that `labels/multinucleated.md` describes."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polykaryon.arrays import Array, Pixels
from polykaryon.geometry import Box
from polykaryon.slides import open_slide

MPP = 0.5
KINDS = ("tumor", "osteoclast-like")
"""The kinds of multinucleated cell. The other labels are `unsure` and `lookalike`."""
_LABELS = Path(__file__).parent / "labels"


@dataclass(frozen=True)
class Cell:
    """An ellipse, in the pixels of its region."""

    x: float
    y: float
    long_radius: float
    short_radius: float
    angle_deg: float
    kind: str

    def distance(self, x: Array | float, y: Array | float) -> Array:
        """Return how far points are from the centre, with the outline at 1."""
        turned = (x - self.x + 1j * (y - self.y)) * np.exp(-1j * np.radians(self.angle_deg))
        distance: Array = np.hypot(turned.real / self.long_radius, turned.imag / self.short_radius)
        return distance


@dataclass(frozen=True)
class Region:
    """Tissue at 0.5 µm/px, in which whatever is not among `cells` is not multinucleated."""

    name: str
    pixels: Pixels
    cells: tuple[Cell, ...] = ()


def read_regions(data: Path, split: str, halo: int = 0) -> Iterator[Region]:
    """Yield the regions of `train` or `test`, each with `halo` more pixels all round."""
    cells = _rows("multinucleated_cells.csv")
    for row in _rows("multinucleated_regions.csv"):
        if row["split"] == split:
            slide = open_slide(data / "slides" / f"{row['slide']}.svs")
            scale = slide.mpp[0] / MPP
            x, y, width, height = (int(int(row[key]) * scale) for key in ("x", "y", "width", "height"))
            box = Box(x, y, width // 32 * 32, height // 32 * 32, MPP).grown(halo)
            placed = (_place(cell, scale, box) for cell in cells if cell["slide"] == row["slide"])
            yield Region(row["slide"], slide.read(box), tuple(cell for cell in placed if _touches(cell, box)))


def _rows(name: str) -> list[dict[str, str]]:
    with (_LABELS / name).open(newline="") as file:
        return list(csv.DictReader(file))


def _place(row: dict[str, str], scale: float, box: Box) -> Cell:
    x, y, long, short = (int(row[key]) * scale for key in ("x", "y", "long_radius", "short_radius"))
    return Cell(x - box.x, y - box.y, long, short, float(row["angle_deg"]), row["kind"])


def _touches(cell: Cell, box: Box) -> bool:
    reach = cell.long_radius
    return -reach < cell.x < box.width + reach and -reach < cell.y < box.height + reach
