"""Cells set into other tissue: labelled ones, and ones made of real nuclei in a painted cytoplasm.

Labelled multinucleated cells are few, and come from few slides. Composed ones show a network the
same thing in many more tissues. Lookalikes are set in the same way, so that the seam
and the paint are no clue.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage

from polykaryon.arrays import Array, Labels, Pixels
from polykaryon.training.samples import Sample

SIDE = 144
_SPRITE = 48
_EOSIN = np.array([0.6, -1, -0.2])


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
    chromatin, cytoplasm = _stains(host, rng)
    kind = rng.choice(["multinucleated", "one", "two", "huddle"], p=[0.55, 0.15, 0.2, 0.1])
    count = {"one": 1, "two": 2}.get(kind, 3 + int(rng.exponential(4)) % 15)
    # Cytoplasm that stands out from the tissue is what shows that well-spaced nuclei share it.
    dense = kind != "huddle" and rng.random() < 0.45
    if dense:
        cytoplasm = _denser(cytoplasm, chromatin, rng)
    zoom = rng.uniform(1.3, 2.6) if kind == "one" else rng.uniform(0.85, 1.7 if count < 6 else 1.15)
    # The nuclei of a tumour giant cell differ in size, and overlap.
    zooms = zoom * np.exp(rng.normal(0, rng.uniform(0, 0.25), count))
    nuclei = [_turn(sprites[int(rng.integers(len(sprites)))], zoom, rng) for zoom in zooms]
    radii = np.sqrt([nucleus[..., 3].sum() / np.pi for nucleus in nuclei])
    rim = rng.uniform(2.5, 4) if kind == "huddle" else rng.uniform(2, 16 if dense else 11)
    spacing = radii + rim if kind == "huddle" else radii * rng.uniform(0.75, 1.35 if dense else 1.08)
    centres = _wreath(spacing, rng) if count > 4 and rng.random() < 0.35 else _pack(spacing, rng)
    centres = np.clip(centres - centres.mean(axis=0), -35, 35)

    groups = [[i] for i in range(count)] if kind == "huddle" else [list(range(count))]
    border = rng.uniform(0.5, 1) if kind == "huddle" else rng.uniform(-0.4, 1) * (rng.random() < 0.5)
    for group in groups:
        depth = _depth(centres[group], radii[group] + rim, rng)
        _paint_cytoplasm(canvas, depth, cytoplasm, border, rng)
    paleness = rng.uniform(0, 0.55)
    for nucleus, centre in zip(nuclei, centres, strict=True):
        colour = chromatin + (cytoplasm - chromatin) * (paleness + rng.uniform(-0.1, 0.1))
        _paint_nucleus(canvas, nucleus, centre, colour, rng)
    return _sample(canvas, np.clip(0.5 + depth / 8, 0, 1) * (kind == "multinucleated"))


def sheet(host: Pixels, sprites: Sequence[Array], rng: np.random.Generator) -> Sample:
    """Paint cells with no visible borders, as in a non-keratinising carcinoma. Too wide to be one cell."""
    canvas = host.astype(np.float32)
    chromatin, cytoplasm = _stains(host, rng)
    cytoplasm = _denser(cytoplasm, chromatin, rng) if rng.random() < 0.7 else cytoplasm
    radius = rng.uniform(70, 220)
    middle = SIDE / 2 + rng.uniform(0, radius - 10) * np.exp(2j * np.pi * rng.random())
    y, x = np.indices((SIDE, SIDE))
    depth = radius - np.abs(x + 1j * y - middle) + _noise(30, rng) * 4
    _paint_cytoplasm(canvas, depth, cytoplasm, rng.uniform(-0.4, 1) * (rng.random() < 0.3), rng)
    canvas = np.pad(canvas, [(_SPRITE, _SPRITE), (_SPRITE, _SPRITE), (0, 0)])
    zoom, colour = rng.uniform(0.85, 1.4), chromatin + (cytoplasm - chromatin) * rng.uniform(0, 0.5)
    pitch, taken = zoom * rng.uniform(13, 26), np.array([np.inf], complex)
    for column, row in rng.integers(SIDE, size=(250, 2)):
        if depth[row, column] > 8 and np.abs(taken - (column + 1j * row)).min() > pitch:
            taken = np.append(taken, column + 1j * row)
            nucleus = _turn(sprites[int(rng.integers(len(sprites)))], zoom, rng)
            _paint_nucleus(canvas, nucleus, np.array([column, row]) - SIDE / 2, colour, rng)
    return _sample(canvas[_SPRITE:-_SPRITE, _SPRITE:-_SPRITE], np.zeros((SIDE, SIDE)))


def transplant(
    host: Pixels, donor: Pixels, outline: Array, positive: bool, rng: np.random.Generator
) -> Sample:
    """Set a labelled cell in the middle of a square of other tissue, shrunk and restained to suit it."""
    radius = np.sqrt(cv2.contourArea(outline.astype(np.float32)) / np.pi)
    zoom = min(max(rng.uniform(26, 46) / radius, 0.75), rng.uniform(1, 1.3))
    side, centre = round(SIDE / zoom), (outline.min(axis=0) + outline.max(axis=0)) / 2
    around = cv2.getRectSubPix(donor, (side, side), centre.tolist())
    around = cv2.resize(around, (SIDE, SIDE), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    mask = np.zeros((SIDE, SIDE), np.uint8)
    cv2.fillPoly(mask, [((outline - centre) * zoom + SIDE / 2).round().astype(np.int32)], [1])
    depth, grey = depth_in(mask) / (radius * zoom), around.mean(axis=2, keepdims=True)
    # Stretched to the cell's own range, or one with dark cytoplasm would become a single huge nucleus.
    dark, pale = np.percentile(grey[mask > 0], [12, 90])
    chromatin, cytoplasm = _stains(host, rng)
    restained = np.minimum(chromatin + (grey - dark) / max(pale - dark, 1) * (cytoplasm - chromatin), 235)
    opacity = np.clip(1 + depth * 4, 0, 1)[..., None]
    return _sample(host + (restained - host) * opacity, np.clip(0.5 + 3 * depth, 0, 1) * positive)


def depth_in(mask: Array) -> Array:
    """Return each pixel's distance inside a uint8 mask, negative outside it."""
    inside, outside = (cv2.distanceTransform(side, cv2.DIST_L2, 3) for side in (mask, 1 - mask))
    depth: Array = inside - outside
    return depth


def _sample(canvas: Array, target: Array) -> Sample:
    pixels, target = np.clip(canvas, 0, 255).astype(np.uint8), target[..., None].astype(np.float32)
    return Sample(pixels, target, np.ones_like(target), centres=np.array([[SIDE / 2, SIDE / 2]]))


def _stains(tissue: Pixels, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return likely colours for chromatin and for cytoplasm: a dark one and a middling one."""
    colours = tissue[::3, ::3].reshape(-1, 3).astype(np.float32)
    ranked, tenth = colours[np.argsort(colours.sum(axis=1))], len(colours) // 10
    start = int(tenth * rng.uniform(3.5, 6.5))
    dark = ranked[: int(tenth * rng.uniform(0.2, 0.8))].mean(axis=0)
    return dark, ranked[start : start + tenth].mean(axis=0)


def _denser(cytoplasm: Array, chromatin: Array, rng: np.random.Generator) -> Array:
    denser: Array = cytoplasm + (chromatin - cytoplasm) * rng.uniform(0.2, 0.65) + _EOSIN * rng.uniform(0, 30)
    return denser


def _turn(sprite: Array, zoom: float, rng: np.random.Generator) -> Array:
    matrix = cv2.getRotationMatrix2D((_SPRITE / 2, _SPRITE / 2), rng.uniform(0, 360), zoom)
    matrix[:, 2] += _SPRITE // 4
    return cv2.warpAffine(sprite, matrix, (_SPRITE * 3 // 2,) * 2, flags=cv2.INTER_CUBIC)


def _pack(radii: Array, rng: np.random.Generator) -> Array:
    """Return centres for discs that touch in a round or oval clump."""
    centres = np.zeros((1, 2))
    across = rng.uniform(1, 2.2)
    for placed, radius in enumerate(radii[1:], 1):
        beside, angle = rng.integers(placed, size=24), rng.uniform(0, 2 * np.pi, 24)
        spots = centres[beside] + np.c_[np.cos(angle), np.sin(angle)] * (radii[beside] + radius)[:, None]
        gaps = np.linalg.norm(spots[:, None] - centres, axis=2) - radii[:placed] - radius
        cost = np.linalg.norm((spots - centres.mean(axis=0)) * (1, across), axis=1) - 10 * gaps.min(axis=1)
        centres = np.vstack([centres, spots[cost.argmin()]])
    return centres


def _wreath(radii: Array, rng: np.random.Generator) -> Array:
    """Return centres for discs that touch along a ring or a horseshoe."""
    along = np.cumsum(2 * radii) - radii
    radius = radii.sum() / np.pi * rng.uniform(1, 1.35)
    ring = np.c_[np.cos(along / radius), np.sin(along / radius) * rng.uniform(0.7, 1)] * radius
    centres: Array = ring + rng.normal(0, 1.5, ring.shape)
    return centres


def _depth(centres: Array, radii: Array, rng: np.random.Generator) -> Array:
    """Return each pixel's distance inside an uneven outline around some discs, negative outside it."""
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    ring = np.c_[np.cos(angles), np.sin(angles)]
    ring *= rng.uniform(1, (1.5, 1.1))
    points = (centres[:, None] + radii[:, None, None] * ring).reshape(-1, 2) + SIDE / 2
    mask = np.zeros((SIDE, SIDE), np.uint8)
    cv2.fillConvexPoly(mask, cv2.convexHull(points.round().astype(np.int32)), 1)
    depth: Array = cv2.blur(depth_in(mask), (3, 3)) + _noise(14, rng) * float(radii.min()) * 0.1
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
    softness = 2.5 if border else rng.uniform(3, 9)
    canvas += (255 - ink - canvas) * np.clip(0.5 + depth / softness, 0, 1)[..., None]
    edge = np.exp(-((depth / rng.uniform(0.8, 1.8 + 2 * border**2)) ** 2)) * np.clip(
        0.6 + 0.4 * _noise(12, rng), 0, 1
    )
    canvas += (240 - canvas) * (edge * border)[..., None]


def _paint_nucleus(
    canvas: Array, nucleus: Array, centre: Array, chromatin: Array, rng: np.random.Generator
) -> None:
    """Restain a nucleus to the host's chromatin, keeping its texture."""
    grey, opacity = nucleus[..., :3].mean(axis=2, keepdims=True), np.clip(nucleus[..., 3:], 0, 1)
    texture = grey - (grey * opacity).sum() / opacity.sum()
    # The membrane, which keeps overlapping nuclei distinct.
    texture = texture * rng.uniform(0.8, 1.5) - rng.uniform(10, 40) * (
        1 - cv2.erode(opacity, np.ones((3, 3), np.uint8))[..., None]
    )
    left, top = (centre + (len(canvas) - len(nucleus)) / 2).astype(int)
    patch = canvas[top : top + len(nucleus), left : left + len(nucleus)]
    # A section is thicker than its focus, so what lies under a nucleus shows through.
    patch += (chromatin + texture - patch) * opacity * rng.uniform(0.7, 1)
