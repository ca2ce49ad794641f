"""The ways in which laboratories and scanners make the same tissue look different."""

import cv2
import numpy as np
import simplejpeg

from polykaryon.arrays import Array, Pixels

# Optical density of haematoxylin, eosin and what is left over (Ruifrok and Johnston, 2001).
_STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
_DENSITY = -np.log(np.maximum(np.arange(256, dtype=np.float32), 1) / 255)


def vary_appearance(pixels: Pixels, rng: np.random.Generator, strength: float = 1.0) -> Pixels:
    """Return the image with other stains, focus and compression."""
    pixels = _restain(pixels, rng, strength)
    focus = rng.random()
    if focus < 0.35:
        blurred = cv2.GaussianBlur(pixels, (5, 5), rng.uniform(0.4, 0.9))
        pixels = blurred if focus < 0.2 else cv2.addWeighted(pixels, 1.8, blurred, -0.8, 0)
    if rng.random() < 0.25:
        pixels = compress(pixels, rng)
    return pixels


def compress(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    jpeg = simplejpeg.encode_jpeg(pixels, int(rng.integers(50, 95)), colorsubsampling="420")
    decoded: Pixels = simplejpeg.decode_jpeg(jpeg)
    return decoded


def _restain(pixels: Pixels, rng: np.random.Generator, strength: float) -> Pixels:
    def factors(spread: float, count: int) -> Array:
        return np.exp(rng.uniform(-spread, spread, count) * strength)

    hues = _STAINS + rng.normal(0, 0.04 * strength, (3, 3))
    mixing = np.linalg.inv(_STAINS) * factors(0.3, 3) @ hues * factors(0.15, 3) * factors(0.3, 1)
    lamp = rng.uniform(-0.03, 0.05) + rng.uniform(-0.015, 0.015, 3)
    density = cv2.transform(cv2.LUT(pixels, _DENSITY), -np.column_stack([mixing.T, lamp * strength]))
    return cv2.convertScaleAbs(cv2.exp(density), alpha=255)
