"""Turn the nuclei model's two maps into separate nuclei."""

from dataclasses import dataclass

import cv2
import numpy as np

from polykaryon.arrays import Array, Labels, Pixels
from polykaryon.inference.model import Model

_SQUARE = np.ones((3, 3), np.uint8)
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_GROWTH = (_SQUARE, _CROSS) * 2 + (_SQUARE,)
"""Alternating shapes grow a core in a near circle, as far as a large nucleus needs."""


@dataclass(frozen=True)
class Nuclei:
    """The nuclei of one image. Row `i` of each column describes label `i + 1`."""

    labels: Labels
    centres: Array
    """Rows of (x, y), with a pixel's centre at half past its index."""
    areas: Array
    """In pixels."""
    confidences: Array


def find_nuclei(pixels: Pixels, model: Model) -> Nuclei:
    """Take each connected core as one nucleus, and grow it through the foreground.

    A core is the inner part of a nucleus, so cores stay apart where nuclei touch. Growing by
    dilation stands in for a watershed, at a small fraction of its cost.
    """
    maps = model.maps(pixels)
    least_area = model.spec.thresholds["core_um2"] / model.spec.mpp**2
    labels, centres = _label_cores(maps["core"] > model.level("core"), least_area)
    _grow(labels, maps["nucleus"] > model.level("nucleus"))
    bins = len(centres) + 1
    areas = cv2.calcHist([labels], [0], None, [bins], [0, bins]).ravel()[1:]
    x, y = centres.astype(int).T
    return Nuclei(labels, centres, areas, maps["nucleus"][y, x] / 255)


def _label_cores(cores: Array, least_area: float) -> tuple[Labels, Array]:
    """Number the cores that are large enough, and return their centres too."""
    count, components = cv2.connectedComponents(cores.view(np.uint8))
    # Few pixels are core, so visiting only those beats OpenCV's statistics.
    where = np.flatnonzero(cores)
    component = components.ravel()[where].astype(np.intp)
    areas = np.bincount(component, minlength=count)
    kept = areas >= least_area
    y, x = np.divmod(where, cores.shape[1])
    sums = np.column_stack([np.bincount(component, axis, count)[kept] for axis in (x, y)])
    # OpenCV dilates no wider integer, and a float holds these numbers exactly.
    labels = np.zeros(cores.shape, np.uint16 if count < 2**16 else np.float32)
    labels.ravel()[where] = (np.cumsum(kept) * kept)[component]
    return labels, sums / areas[kept, None] + 0.5


def _grow(labels: Labels, foreground: Array) -> None:
    for shape in _GROWTH:
        unclaimed = foreground & (labels == 0)
        cv2.copyTo(cv2.dilate(labels, shape), unclaimed.view(np.uint8), labels)
