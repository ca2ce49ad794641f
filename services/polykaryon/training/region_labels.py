"""Maps of tissue kinds: drawn from outlines or from cell positions, and turned into training targets."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree

from polykaryon.arrays import Array, Pixels

MPP = 2.0
CHANNELS = ("epithelium", "tumor")

_OUTLINES = Path(__file__).parent / "labels" / "regions.json"
_CELL_RADIUS_UM = 10
_STROMA_BEYOND_UM = 24
_GLASS_WIDTH_UM = 26


class Kind(IntEnum):
    """What a label says of a pixel. Most data sets answer only one of the two questions."""

    UNSURE = 0
    OTHER = 1
    """Stroma, muscle, lymphoid tissue, necrosis or glass."""
    BENIGN = 2
    CARCINOMA = 3
    EPITHELIUM = 4
    """Benign or malignant."""
    NOT_TUMOR = 5
    """Epithelium or not."""


# Whether each kind is epithelium and whether it is tumour, in the order of `Kind`.
_ANSWERS = np.array([[np.nan, np.nan], [0, 0], [1, 0], [1, 1], [1, np.nan], [np.nan, 0]], np.float32)


@dataclass(frozen=True)
class Outline:
    kind: Kind
    corners: Array
    """Rows of (x, y) in the image's own pixels. With none, it is the whole image."""


def read_outlines() -> dict[str, list[Outline]]:
    """Return the model-labelled outlines of each image, by its path in the data folder."""
    return {
        image: [Outline(Kind[kind.upper()], np.reshape(corners, (-1, 2))) for kind, *corners in outlines]
        for image, outlines in json.loads(_OUTLINES.read_text()).items()
    }


def paint(kinds: Array, outlines: Sequence[Outline], scale: float = 1.0) -> Array:
    """Return `kinds` with the outlines scaled and filled in, each over those before it."""
    painted = kinds.copy()
    for outline in outlines:
        if len(outline.corners):
            cv2.fillPoly(painted, [np.round(outline.corners * scale).astype(np.int32)], [outline.kind.value])
        else:
            painted[:] = outline.kind
    return painted


def around_cells(shape: tuple[int, ...], centres: Array, cell_kinds: Array) -> Array:
    """Return a map in which a pixel has the kind of the cell beside it. `centres` are rows of (x, y)."""
    grid = np.indices(shape[:2])[::-1].transpose(1, 2, 0) + 0.5
    distance, nearest = KDTree(centres).query(grid)
    to_epithelium, _ = KDTree(centres[cell_kinds != Kind.OTHER]).query(grid)
    between = np.where(to_epithelium * MPP > _STROMA_BEYOND_UM, Kind.OTHER, Kind.UNSURE)
    return np.where(distance * MPP <= _CELL_RADIUS_UM, cell_kinds[nearest], between).astype(np.uint8)


def glass(pixels: Pixels) -> Array:
    """Return where the image is blank. Clear cytoplasm and cracks are too narrow to count."""
    blank = (pixels.min(axis=2) > 222).astype(np.uint8)
    return cv2.morphologyEx(blank, cv2.MORPH_OPEN, disc(_GLASS_WIDTH_UM)) > 0


def disc(width_um: float) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(width_um / MPP) | 1,) * 2)


def answers(kinds: Array) -> tuple[Array, Array]:
    """Return the target of each channel, and its weight: 0 where the label does not say."""
    values = _ANSWERS[kinds]
    return np.nan_to_num(values), np.isfinite(values).astype(np.float32)
