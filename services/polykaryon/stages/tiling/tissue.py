"""Tells tissue from glass and pen ink, by a rule that looks only at a pixel's surroundings."""

from dataclasses import dataclass

import cv2
import numpy as np

from polykaryon.arrays import Array, Pixels

MPP = 4.0
REACH_UM = 128.0


@dataclass(frozen=True)
class Tissue:
    """Two boolean masks that never overlap."""

    tissue: Array
    ink: Array


def find_tissue(pixels: Pixels) -> Tissue:
    """Find the tissue and the ink in an image at `MPP`."""
    red, green, blue = cv2.split(cv2.blur(pixels, (3, 3)).astype(np.int16))
    stained = (np.maximum(red, blue) - green > 10).astype(np.uint8)
    ink = green - red > 25
    tissue = cv2.morphologyEx(stained, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8)) > 0
    return Tissue(tissue & ~ink, ink)
