"""Change a slide's stain, and run what decides about it at low resolution."""

from itertools import product
from types import SimpleNamespace

import cv2
import numpy as np
import pyarrow as pa

from polykaryon.geometry import Box
from polykaryon.slides import open_slide
from polykaryon.stages.counting.exclusion import judge
from polykaryon.stages.tiling.balance import COLOUR_SUMS, colour_sums, correction
from polykaryon.stages.tiling.squares import coverage, stain_sums
from polykaryon.stages.tiling.tissue import MPP, find_tissue
from polykaryon.store.catalog import COVERAGE, DETAIL, STAIN_SUMS

CORNERS = list(product((0.8, 1.25), repeat=3))

# Optical densities of red, green and blue (Ruifrok and Johnston, 2001).
HAEMATOXYLIN = np.array([0.65, 0.70, 0.29])
EOSIN = np.array([0.07, 0.99, 0.11])
DAB = np.array([0.27, 0.57, 0.78])


def overview(path):
    with open_slide(path, 0.25) as slide:
        return slide.read(slide.bounds(MPP))


def denser(pixels, gain):
    """Multiply the optical density, by one factor or by one for each channel."""
    table = 255 * (np.arange(256)[None, :, None] / 255) ** np.broadcast_to(gain, 3)
    return cv2.LUT(pixels, table.round().astype(np.uint8))


def restained(pixels, nuclear_dye, other_dye):
    density = -np.log((pixels + 1.0) / 256)
    nuclei, cytoplasm = np.dsplit((density @ np.linalg.pinv([HAEMATOXYLIN, EOSIN])).clip(0), 2)
    return np.round(255 * np.exp(-nuclei * nuclear_dye - cytoplasm * other_dye)).astype(np.uint8)


def quality_of(pixels):
    """Judge pixels at 4 µm/px as one block. Nothing is known of their focus or fading."""
    coarse = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    balance = correction(pa.table(colour_sums(coarse, find_tissue(coarse)), COLOUR_SUMS.schema))
    found, box = find_tissue(cv2.LUT(pixels, balance)), Box(0, 0, *pixels.shape[1::-1], MPP)
    block = SimpleNamespace(pixels=pixels, box=box, owned=box, crop=lambda image: image)
    tables = {
        COVERAGE: pa.table(coverage(block, found), COVERAGE.schema),
        STAIN_SUMS: pa.table(stain_sums(block, found), STAIN_SUMS.schema),
        DETAIL: DETAIL.schema.empty_table(),
    }
    return judge(SimpleNamespace(table=tables.get, parts=lambda layer: [tables[layer]]), box).quality
