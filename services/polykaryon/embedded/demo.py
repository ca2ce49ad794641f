"""Draw a small slide whose counts are known: nests of epithelium, with giant cells, in stroma."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile

from polykaryon.arrays import Array, Pixels
from polykaryon.errors import StoreError
from polykaryon.reports.output import OutputFolder
from polykaryon.store import files

MPP = 0.5
_SHAPE = (2048, 3072)
_GIANT_CELLS = 12
_MARK = "A drawing made by polykaryon demo"
# What one unit of each stain takes from red, green and blue light.
_HAEMATOXYLIN, _EOSIN = (0.62, 0.82, 0.36), (0.10, 0.72, 0.24)
_GLASS = 244


@dataclass(frozen=True)
class Drawing:
    pixels: Pixels
    cells: int
    epithelial_cells: int
    multinucleated: int


def draw(seed: int = 0) -> Drawing:
    canvas = _Canvas(np.random.default_rng(seed))
    giants = canvas.add_giant_cells(_GIANT_CELLS)
    epithelial = giants + canvas.add_epithelial_cells()
    stromal = canvas.add_stromal_cells()
    return Drawing(canvas.expose(), epithelial + stromal, epithelial, giants)


def save(drawing: Drawing, output: OutputFolder) -> Path:
    """Write the drawing as a tiled TIFF, beside any other file of that name. Raises StoreError."""
    try:
        with output.lock():
            path = output.tiff_name_for(Path("demo"), ".tif", _MARK)
            with files.replacing(path) as scratch:
                options: dict[str, Any] = {
                    "resolution": (1e4 / MPP,) * 2,
                    "resolutionunit": "centimeter",
                    "description": _MARK,
                }
                tifffile.imwrite(scratch, drawing.pixels, tile=(256, 256), metadata=None, **options)
    except OSError as error:
        raise StoreError(f"{output.path}: the drawing cannot be written: {error.strerror}") from error
    return path


class _Canvas:
    """The amount of each stain at each pixel."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        y, x = np.ogrid[-1 : 1 : _SHAPE[0] * 1j, -1 : 1 : _SHAPE[1] * 1j]
        self._tissue = x**4 + y**4 + 0.07 * self._noise(400) < 0.68
        field = self._noise(420) + 0.12 * self._noise(110)
        self._nests = self._tissue & (field > -0.15)
        # Collagen runs along the nests' edges, as it does around real ones.
        self._grain = np.arctan2(*np.gradient(field)) + np.pi / 2
        fibres = np.sin(field * 150 + 2.5 * self._noise(28)) * (1 + 0.5 * self._noise(14))
        stroma = np.clip(0.5 + 0.2 * fibres + 0.12 * self._noise(40), 0.03, None)
        self._eosin = np.where(self._nests, 0.55 + 0.05 * self._noise(26), stroma).astype(np.float32)
        self._haematoxylin = np.where(self._nests, 0.3 + 0.04 * self._noise(20), 0.12 * stroma).astype(
            np.float32
        )
        self._chromatin = np.zeros(_SHAPE, np.float32)
        self._taken = np.zeros(_SHAPE, np.uint8)

    def add_giant_cells(self, wanted: int) -> int:
        sites = self._rng.permutation(self._sites(self._nests, spacing=170, margin=60))[:wanted]
        for x, y in sites.tolist():
            radius = self._rng.uniform(36, 44)
            body = ((x, y), (2.2 * radius, 1.9 * radius), self._rng.uniform(0, 180))
            # Cytoplasm shrinks from its neighbours in fixation, leaving a pale rim.
            for stain, amount in (self._eosin, 0.85), (self._haematoxylin, 0.48):
                cv2.ellipse(stain, body, amount, cv2.FILLED)
                cv2.ellipse(stain, body, amount * 0.2, 3)
            cv2.ellipse(self._taken, (body[0], (body[1][0] + 18, body[1][1] + 18), body[2]), 1, cv2.FILLED)
            nuclei = self._rng.integers(5, 8)
            for angle in np.linspace(0, 2 * np.pi, nuclei, endpoint=False) + self._rng.uniform(0, 1):
                reach = 2.7 * nuclei * self._rng.uniform(0.95, 1.15)
                self._add_nucleus(x + reach * np.cos(angle), y + reach * np.sin(angle), 17, 13, angle, 0.7)
        return len(sites)

    def add_epithelial_cells(self) -> int:
        sites = self._sites(self._nests, spacing=27, margin=9)
        for x, y in sites.tolist():
            length, width, angle, depth = self._rng.uniform((14, 11, 0, 0.5), (23, 16, np.pi, 0.95))
            self._add_nucleus(x, y, length, width, angle, depth)
        return len(sites)

    def add_stromal_cells(self) -> int:
        sites = self._sites(self._tissue & ~self._nests, spacing=46, margin=12)
        for x, y in sites.tolist():
            length, width, depth = (11, 10, 1.6) if self._rng.random() < 0.35 else (22, 7.5, 1.15)
            self._add_nucleus(x, y, length, width, self._grain[y, x], depth)
        return len(sites)

    def expose(self) -> Pixels:
        haematoxylin = self._haematoxylin * (1 + 0.2 * self._noise(3)) + self._chromatin * (
            1 + 0.25 * self._noise(3)
        )
        eosin = self._eosin * (1 + 0.14 * self._noise(3)) * np.where(self._chromatin > 0, 0.55, 1)
        stains = (np.dstack([haematoxylin, eosin]) * self._tissue[..., None]).astype(np.float32)
        density = cv2.transform(cv2.GaussianBlur(stains, (0, 0), 0.7), np.transpose([_HAEMATOXYLIN, _EOSIN]))
        return cv2.convertScaleAbs(cv2.exp(-density), alpha=_GLASS)

    def _add_nucleus(
        self, x: float, y: float, length: float, width: float, angle: float, depth: float
    ) -> None:
        outline = ((x, y), (length, width), np.degrees(angle))
        cv2.ellipse(self._chromatin, outline, depth, cv2.FILLED)
        cv2.ellipse(self._chromatin, outline, depth + 0.4, 1)
        nucleolus = np.round(self._rng.uniform(-2, 2, 2) + np.array([x, y])).astype(int).tolist()
        cv2.circle(self._chromatin, nucleolus, 1, depth + 0.9, cv2.FILLED)

    def _sites(self, region: Array, spacing: int, margin: int) -> Array:
        """Return free points of a jittered honeycomb, at least `margin` inside `region`."""
        rows, columns = np.mgrid[: _SHAPE[0] / (0.87 * spacing), : _SHAPE[1] / spacing]
        points = np.column_stack([(columns + rows % 2 / 2).ravel(), 0.87 * rows.ravel()]) * spacing
        points += self._rng.uniform(-0.17, 0.17, points.shape) * spacing
        x, y = points.astype(int).clip(0, np.subtract(_SHAPE[::-1], 1)).T
        inside = cv2.distanceTransform(region.astype(np.uint8), cv2.DIST_L2, 3)[y, x] > margin
        sites: Array = np.column_stack([x, y])[inside & (self._taken[y, x] == 0)]
        return sites

    def _noise(self, scale: int) -> Array:
        """Smooth noise with features about `scale` pixels across."""
        coarse = self._rng.standard_normal((_SHAPE[0] // scale + 2, _SHAPE[1] // scale + 2), np.float32)
        return cv2.resize(coarse, _SHAPE[::-1], interpolation=cv2.INTER_CUBIC)
