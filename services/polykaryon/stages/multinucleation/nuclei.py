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
    cores = (maps["core"] > model.level("core")).view(np.uint8)
    count, seeds, stats, centroids = cv2.connectedComponentsWithStats(cores)
    kept = stats[:, cv2.CC_STAT_AREA] * model.spec.mpp**2 >= model.spec.thresholds["core_um2"]
    kept[0] = False
    # OpenCV dilates no wider integer, and a float holds these numbers exactly.
    numbers = (np.cumsum(kept) * kept).astype(np.uint16 if count < 2**16 else np.float32)
    labels: Labels = numbers.take(np.asarray(seeds, np.int32))
    _grow(labels, maps["nucleus"] > model.level("nucleus"))
    found = int(kept.sum())
    areas = cv2.calcHist([labels], [0], None, [found + 1], [0, found + 1]).ravel()[1:]
    centres = centroids[kept] + 0.5
    x, y = centres.astype(int).T
    return Nuclei(labels, centres, areas, maps["nucleus"][y, x] / 255)


def _grow(labels: Labels, foreground: Array) -> None:
    for shape in _GROWTH:
        unclaimed = foreground & (labels == 0)
        cv2.copyTo(cv2.dilate(labels, shape), unclaimed.view(np.uint8), labels)
