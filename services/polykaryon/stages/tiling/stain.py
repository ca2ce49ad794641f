"""Decides whether a slide is stained with H&E, from sums that add over blocks.

Eosin absorbs green, haematoxylin red and green alike, and the brown DAB of an immunostain blue. The
mean optical densities settle most slides. A bluish H&E has the mean of a counterstain, though, and is
known by the way in which its colour varies.
"""

from collections.abc import Mapping
from itertools import product

import cv2
import numpy as np

from polykaryon.arrays import Array, Pixels

CHANNELS = ("red", "green", "blue")

# Optical densities, in whole thousandths so that sums are exact in any order.
DENSITY = np.round(-1000 * np.log((np.arange(256) + 1) / 256)).astype(np.int16)
PALEST, DARKEST = 100, 2500  # beyond these, a pixel's hue is noise
BROWN_DENSITY = 400

# Hues: the optical density of red or blue over that of green. Haematoxylin alone has a red of 0.93 or more.
BROWN_BLUE = 1.1
EOSIN_RED = 0.6  # no mixture of haematoxylin and DAB is this red without being brown
PINK_RED, PINK_BLUE = 0.77, 1.05
PURPLE_RED = 0.9
BLUISH_RED, BLUISH_BLUE = 1.2, 0.75

MAX_BROWN_SHARE = 0.02
DAB_CORRELATION = -0.2
BLUER_NUCLEI = 1.04


def stain_counts(pixels: Pixels, tissue: Array) -> dict[str, int]:
    """Sum the optical densities of the tissue, and their products; add the results key by key."""
    planes = cv2.split(pixels)
    strongest = cv2.LUT(np.minimum.reduce(planes), DENSITY)
    telling = tissue & (strongest > PALEST) & (strongest < DARKEST)
    density = np.array([cv2.LUT(plane, DENSITY)[telling] for plane in planes], np.float64)
    red, green, blue = density
    brown = (blue > BROWN_DENSITY) & (blue > BROWN_BLUE * green) & (green > red)
    counts = {"pixels": len(red), "brown": int(brown.sum())}
    counts.update(zip(CHANNELS, map(int, density.sum(axis=1)), strict=True))
    products = (int(np.einsum("i,i", first, second)) for first, second in product(density, repeat=2))
    counts.update(zip(_product_keys(), products, strict=True))
    return counts


def is_h_and_e(counts: Mapping[str, int]) -> bool:
    """Whether the summed `stain_counts` of a slide are those of H&E; false where there is no tissue."""
    pixels = counts.get("pixels", 0)
    if not pixels or not counts["green"]:
        return False
    red, blue = counts["red"] / counts["green"], counts["blue"] / counts["green"]
    little_brown = counts["brown"] < MAX_BROWN_SHARE * pixels
    if red < PINK_RED and blue < PINK_BLUE and (little_brown or red < EOSIN_RED):
        return True
    if red >= BLUISH_RED or blue >= BLUISH_BLUE:
        return False
    mean = np.array([counts[channel] / pixels for channel in CHANNELS])
    products = np.array([counts[key] / pixels for key in _product_keys()]).reshape(3, 3)
    return _varies_like_h_and_e(red, products - np.outer(mean, mean))


def _varies_like_h_and_e(red: float, covariance: Array) -> bool:
    """Whether bluish tissue, of the given mean red hue, shows eosin and no DAB."""
    # Regress on green. One unit of variance, far below a grey level's, keeps a flat colour finite.
    slopes = covariance[1] / (covariance[1, 1] + 1)
    residual = covariance - np.outer(slopes, covariance[1]) + np.eye(3)
    # At equal green, more eosin lowers red and blue together; more DAB lowers red and raises blue.
    if residual[0, 2] < DAB_CORRELATION * np.sqrt(residual[0, 0] * residual[2, 2]):
        return False
    # The slope is the hue of what is darker than its surroundings, whatever the white balance. With one
    # dye it equals the mean hue; with two, nuclei are bluer than the mean.
    dark_red = slopes[0]
    return bool(red < PURPLE_RED or 0 < dark_red < PURPLE_RED or dark_red > BLUER_NUCLEI * red)


def _product_keys() -> list[str]:
    return [f"{first}_{second}" for first, second in product(CHANNELS, repeat=2)]
