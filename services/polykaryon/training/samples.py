"""Labelled images, and random crops of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from polykaryon.arrays import Array, Pixels
from polykaryon.training.augment import vary_appearance


@dataclass(frozen=True)
class Sample:
    """An image at the model's resolution, with what the model should say of each pixel."""

    pixels: Pixels
    target: Array
    """Height × width × channels, float32, from 0 to 1."""
    weight: Array
    """The same shape: how much each value counts in the loss, 0 where it is unknown."""
    share: float = 1.0
    """How often it is drawn, relative to the other samples."""
    centres: Array | None = None
    """Rows of (x, y) to crop around. Without them, crops fall anywhere."""


@dataclass(frozen=True)
class Crops:
    """Draws turned, scaled and restained squares from samples."""

    samples: Sequence[Sample]
    side: int
    max_zoom: float = 1.2
    jitter: float = 0.4
    """How far a crop strays from a sample's centre, as a share of its side."""
    stain_strength: float = 1.0

    def batch(self, size: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Return pixels, targets and weights, each (size, side, side, channels)."""
        shares = np.array([sample.share for sample in self.samples])
        chosen = rng.choice(len(shares), size, p=shares / shares.sum())
        pixels, targets, weights = zip(*(self._crop(self.samples[i], rng) for i in chosen), strict=True)
        return np.stack(pixels), np.stack(targets), np.stack(weights)

    def _crop(self, sample: Sample, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        if sample.centres is None:
            size = np.array(sample.pixels.shape[1::-1])
            margin = np.minimum(self.side * 0.4, size / 2)
            centre = rng.uniform(margin, size - margin)
        else:
            centre = rng.choice(sample.centres) + rng.uniform(-1, 1, 2) * self.jitter * self.side
        # Interpolation softens an image, so some crops keep the scanner's own pixels.
        exact = rng.random() < 0.3
        angle = np.pi / 2 * (rng.integers(4) if exact else rng.uniform(0, 4))
        zoom = np.ones(2) if exact else self.max_zoom ** rng.uniform(-1, 1) * rng.uniform(0.93, 1.07, 2)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear = turn * zoom * [rng.choice([-1, 1]), 1]
        matrix = np.column_stack([linear, np.round(centre - linear.sum(axis=1) * self.side / 2)])

        def warp(image: Array, interpolation: int) -> Array:
            flags = interpolation | cv2.WARP_INVERSE_MAP
            square = (self.side, self.side)
            warped = cv2.warpAffine(image, matrix, square, flags=flags, borderMode=cv2.BORDER_REFLECT)
            return warped.reshape(*square, -1)

        pixels = vary_appearance(warp(sample.pixels, cv2.INTER_CUBIC), rng, self.stain_strength)
        return pixels, warp(sample.target, cv2.INTER_LINEAR), warp(sample.weight, cv2.INTER_LINEAR)


def read_rgb(path: Path) -> Pixels:
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))


def read_labels(path: Path) -> Array:
    with Image.open(path) as image:
        return np.asarray(image)


def rescale(image: Array, factor: float) -> Array:
    """Resize by `factor`, averaging when it shrinks. A single channel keeps its axis."""
    interpolation = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    resized = cv2.resize(image, None, fx=factor, fy=factor, interpolation=interpolation)
    return resized.reshape(*resized.shape[:2], *image.shape[2:])
