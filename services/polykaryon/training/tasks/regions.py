"""The epithelium and tumour models each answer one question of every pixel."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from polykaryon.arrays import Array, Pixels
from polykaryon.geometry import Box
from polykaryon.training.data.fields import Field
from polykaryon.training.data.kinds import Kind
from polykaryon.training.data.shapes import Shape, paint
from polykaryon.training.samples import Sample, read_field

ANSWERS = {
    "epithelium": {Kind.OTHER: 0, Kind.BENIGN: 1, Kind.CARCINOMA: 1, Kind.EPITHELIUM: 1},
    "tumor": {Kind.OTHER: 0, Kind.BENIGN: 0, Kind.CARCINOMA: 1, Kind.NOT_TUMOR: 0},
}
"""A kind that is not listed leaves the question open."""

_HALO_UM = 128
_CELL_RADIUS_UM = 10
_STROMA_BEYOND_UM = 24
_GLASS_WIDTH_UM = 26
_CRACK_UM = 14
_LARGE_PX = 600


def truth(field: Field, box: Box) -> Array:
    """Return the `Kind` of each pixel, by the field's outlines and, over them, its mask."""
    kinds = np.full(box.shape, field.unlabelled, np.uint8)
    paint(kinds, box, field.shapes)
    image, mask = field.image, field.read_mask(box)
    for value, kind in image.mask_kinds.items():
        area = mask == value
        kinds[_without_holes(area, image.data_set.close_holes_um2, box.mpp) if value else area] = kind
    return np.where(field.searched(box), kinds, Kind.UNSURE).astype(np.uint8)


def answers(kinds: Array, channels: Sequence[str]) -> tuple[Array, Array]:
    """Return the target of each channel, and its weight: 0 where the label does not say."""
    table = np.array([[ANSWERS[channel].get(kind, np.nan) for channel in channels] for kind in Kind])
    values = table.astype(np.float32)[kinds]
    return np.nan_to_num(values), np.isfinite(values).astype(np.float32)


def samples(fields: Sequence[Field], mpp: float, channels: Sequence[str]) -> Iterator[tuple[Field, Sample]]:
    for field in fields:
        box = field.frame(mpp, _HALO_UM)
        pixels, kinds = read_field(field, box), truth(field, box)
        if cells := [shape for shape in field.shapes if shape.is_point]:
            kinds = np.where((kinds == Kind.UNSURE) & field.searched(box), around_cells(cells, box), kinds)
        # An outline takes in clefts and the lumens of glands.
        blank = glass(pixels, mpp)
        kinds[blank] = Kind.OTHER
        # Most of a slide is glass or unlabelled, so its crops are drawn to the rest.
        wanted = np.argwhere(((kinds != Kind.UNSURE) & ~blank)[::4, ::4])[:, ::-1] * 4
        if len(wanted):
            centres = wanted if max(box.shape) > _LARGE_PX else None
            yield field, Sample(pixels, *answers(kinds, channels), share=len(wanted), centres=centres)


def around_cells(cells: Sequence[Shape], box: Box) -> Array:
    """Return a map in which a pixel has the kind of the cell beside it."""
    centres, kinds = np.array([cell.centre for cell in cells]), np.array([cell.kind for cell in cells])
    grid = (np.indices(box.shape)[::-1].transpose(1, 2, 0) + np.array([box.x, box.y]) + 0.5) * box.mpp
    distance, nearest = KDTree(centres).query(grid)
    to_epithelium, _ = KDTree(centres[kinds != Kind.OTHER]).query(grid)
    # Between the cells of stroma is more stroma. Far from any cell, nobody looked.
    is_stroma = (to_epithelium > _STROMA_BEYOND_UM) & (kinds[nearest] == Kind.OTHER) & (distance < _HALO_UM)
    between = np.where(is_stroma, Kind.OTHER, Kind.UNSURE)
    return np.where(distance <= _CELL_RADIUS_UM, kinds[nearest], between).astype(np.uint8)


def glass(pixels: Pixels, mpp: float) -> Array:
    """Return where the image is blank. Clear cytoplasm and cracks are too narrow to count."""
    blank = (pixels.min(axis=2) > 222).astype(np.uint8)
    return cv2.morphologyEx(blank, cv2.MORPH_OPEN, _disc(_GLASS_WIDTH_UM / mpp)) > 0


def _without_holes(area: Array, under_um2: float, mpp: float) -> Array:
    """Some masks leave out every pale pixel, which riddles a tumour with holes the size of a cell."""
    if not under_um2:
        return area
    gaps, _ = ndimage.label(
        cv2.morphologyEx(area.view(np.uint8), cv2.MORPH_CLOSE, _disc(_CRACK_UM / mpp)) == 0
    )
    filled: Array = (gaps == 0) | (np.bincount(gaps.ravel()) * mpp**2 < under_um2)[gaps]
    return filled


def _disc(width_px: float) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(width_px) | 1,) * 2)
