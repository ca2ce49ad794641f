"""Cells composed of real nuclei in a painted cytoplasm, and set into other tissue.

The labelled multinucleated cells come from three slides, none of them squamous. Composed ones show
a network the same thing in many more tissues. Those with one or two nuclei, and huddles of separate
cells, are painted in the same way, so that the painting itself is no clue.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage

from polykaryon.arrays import Array, Labels, Pixels
from polykaryon.training.samples import Sample

SIDE = 144
_SPRITE = 48


def cut_nuclei(pixels: Pixels, labels: Labels) -> list[Array]:
    """Return an image's plump nuclei, each centred in a float32 square of red, green, blue and opacity."""
    sprites = []
    for number, window in enumerate(ndimage.find_objects(labels), 1):
        if window is None:
            continue
        mask = labels[window] == number
        if mask.sum() >= 130 and mask.mean() > 0.66 and max(mask.shape) < min(1.6 * min(mask.shape), 36):
            top, left = ((part.start + part.stop - _SPRITE) // 2 for part in window)
            square = np.s_[max(top, 0) : top + _SPRITE, max(left, 0) : left + _SPRITE]
            if labels[square].shape == (_SPRITE, _SPRITE):
                opacity = cv2.GaussianBlur((labels[square] == number).astype(np.float32), (3, 3), 0.7)
                sprites.append(np.dstack([pixels[square], opacity]).astype(np.float32))
    return sprites


def compose(host: Pixels, sprites: Sequence[Array], rng: np.random.Generator) -> Sample:
    """Paint a multinucleated cell, or a lookalike, in the middle of a square of tissue."""
    canvas = host.astype(np.float32)
    colours = canvas[::3, ::3].reshape(-1, 3)
    ranked = colours[np.argsort(colours.sum(axis=1))]
    chromatin = ranked[: len(ranked) // 10].mean(axis=0) * rng.uniform(0.85, 1.1)
    start = int(len(ranked) * rng.uniform(0.35, 0.65))
    cytoplasm = ranked[start : start + len(ranked) // 10].mean(axis=0)

    kind = rng.choice(["multinucleated", "one", "two", "huddle"], p=[0.5, 0.12, 0.24, 0.14])
    count = {"one": 1, "two": 2}.get(kind, 3 + int(rng.exponential(2.2)) % 8)
    zoom = rng.uniform(1.3, 2.4) if kind == "one" else rng.uniform(0.9, 1.6 if count < 5 else 1.25)
    nuclei = [_turn(sprites[i], zoom, rng) for i in rng.integers(len(sprites), size=count)]
    radii = np.sqrt([nucleus[..., 3].sum() / np.pi for nucleus in nuclei])
    rim = rng.uniform(2.5, 4) if kind == "huddle" else rng.uniform(3, 11)
    centres = _pack(radii + rim if kind == "huddle" else radii * rng.uniform(0.85, 1.1), rng)

    groups = [[i] for i in range(count)] if kind == "huddle" else [list(range(count))]
    border = rng.uniform(0.5, 1) if kind == "huddle" else rng.uniform(-0.5, 1) * (rng.random() < 0.7)
    for group in groups:
        depth = _depth(centres[group], radii[group] + rim, rng)
        _paint_cytoplasm(canvas, depth, cytoplasm, border, rng)
    for nucleus, centre in zip(nuclei, centres, strict=True):
        _paint_nucleus(canvas, nucleus, centre, chromatin)

    target = np.clip(0.5 + depth / 8, 0, 1)[..., None] * (kind == "multinucleated")
    pixels = np.clip(canvas, 0, 255).astype(np.uint8)
    return Sample(pixels, target, np.ones_like(target), centres=np.array([[SIDE / 2, SIDE / 2]]))


def _turn(sprite: Array, zoom: float, rng: np.random.Generator) -> Array:
    matrix = cv2.getRotationMatrix2D((_SPRITE / 2, _SPRITE / 2), rng.uniform(0, 360), zoom)
    matrix[:, 2] += _SPRITE / 4
    return cv2.warpAffine(sprite, matrix, (_SPRITE * 3 // 2,) * 2, flags=cv2.INTER_CUBIC)


def _pack(radii: Array, rng: np.random.Generator) -> Array:
    """Return centres for discs that touch, around the origin."""
    centres = np.zeros((1, 2))
    for placed, radius in enumerate(radii[1:], 1):
        beside, angle = rng.integers(placed, size=24), rng.uniform(0, 2 * np.pi, 24)
        spots = centres[beside] + np.c_[np.cos(angle), np.sin(angle)] * (radii[beside] + radius)[:, None]
        gaps = np.linalg.norm(spots[:, None] - centres, axis=2) - radii[:placed] - radius
        cost = np.linalg.norm(spots - centres.mean(axis=0), axis=1) - 10 * gaps.min(axis=1)
        centres = np.vstack([centres, spots[cost.argmin()]])
    return np.clip(centres - centres.mean(axis=0), -35, 35)


def _depth(centres: Array, radii: Array, rng: np.random.Generator) -> Array:
    """Return each pixel's distance inside an uneven outline around some discs, negative outside it."""
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    ring = np.c_[np.cos(angles), np.sin(angles)]
    points = (centres[:, None] + radii[:, None, None] * ring).reshape(-1, 2) + SIDE / 2
    mask = np.zeros((SIDE, SIDE), np.uint8)
    cv2.fillConvexPoly(mask, cv2.convexHull(points.round().astype(np.int32)), 1)
    inside, outside = (cv2.distanceTransform(side, cv2.DIST_L2, 3) for side in (mask, 1 - mask))
    depth: Array = cv2.blur(inside - outside, (3, 3)) + _noise(14, rng) * float(radii.min()) * 0.1
    return depth


def _noise(grain: float, rng: np.random.Generator) -> Array:
    coarse = rng.standard_normal((int(SIDE / grain),) * 2, np.float32)
    return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def _paint_cytoplasm(
    canvas: Array, depth: Array, colour: Array, border: float, rng: np.random.Generator
) -> None:
    """A positive `border` leaves a pale cleft around the cell, and a negative one a dark membrane."""
    grain = _noise(1.6, rng) * rng.uniform(0.03, 0.1) + _noise(6, rng) * rng.uniform(0.02, 0.08)
    ink = (255 - colour) * (rng.uniform(0.85, 1.15) + grain[..., None])
    canvas += (255 - ink - canvas) * np.clip(0.5 + depth / 2.5, 0, 1)[..., None]
    edge = np.exp(-((depth / rng.uniform(0.8, 1.8)) ** 2)) * np.clip(0.6 + 0.4 * _noise(12, rng), 0, 1)
    canvas += (240 - canvas) * (edge * border)[..., None]


def _paint_nucleus(canvas: Array, nucleus: Array, centre: Array, chromatin: Array) -> None:
    """Restain a nucleus to the host's chromatin, keeping its texture."""
    grey, opacity = nucleus[..., :3].mean(axis=2, keepdims=True), np.clip(nucleus[..., 3:], 0, 1)
    texture = grey - (grey * opacity).sum() / opacity.sum()
    left, top = (centre + (SIDE - len(nucleus)) / 2).astype(int)
    patch = canvas[top : top + len(nucleus), left : left + len(nucleus)]
    patch += (chromatin + texture - patch) * opacity
