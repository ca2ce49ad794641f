"""The mix of images that the epithelium and tumour network learns from."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from polykaryon.arrays import Array, Pixels
from polykaryon.training import region_data
from polykaryon.training.region_data import Region, Split
from polykaryon.training.region_labels import Kind, answers, glass
from polykaryon.training.samples import Sample

_RECOLOURINGS = 6
_MARGIN = 16
_SLIDE_SIDE = 600


def training_samples(data: Path) -> Iterator[Sample]:
    orca = list(region_data.orca(data, Split.TRAINING))
    percentages = [
        (42, orca),
        (22, list(region_data.slides(data))),
        (13, list(region_data.rahman(data, Split.TRAINING))),
        (11, list(region_data.brca(data, Split.TRAINING))),
        (4, list(region_data.consep(data))),
        (5, list(region_data.wsss4luad(data))),
        (3, list(region_data.ebhi(data))),
    ]
    colours = np.array([_colour(region.pixels) for region in orca])
    rng = np.random.default_rng(0)
    for percentage, regions in percentages:
        for region in regions:
            yield from _samples(region, _looks(region.pixels, colours, rng), percentage / len(regions))


def _samples(region: Region, looks: Sequence[Pixels], share: float) -> Iterator[Sample]:
    """Yield each look of a region twice: bare, and in the white margin that lies beyond an image's edge."""
    for margin in (0, _MARGIN):
        target, weight = answers(np.pad(region.kinds, margin, constant_values=Kind.OTHER))
        centres = None
        if max(region.kinds.shape) > _SLIDE_SIDE:
            # Most of a slide is glass, so its crops are drawn to the tissue.
            centres = np.argwhere(~glass(region.pixels)[::4, ::4])[:, ::-1] * 4 + margin
        for look in looks:
            pixels = np.pad(look, [(margin, margin), (margin, margin), (0, 0)], constant_values=255)
            yield Sample(pixels, target, weight, share / len(looks), centres)


def _looks(pixels: Pixels, colours: Array, rng: np.random.Generator) -> list[Pixels]:
    """Return the image as it is, and in the colours of other patients at another sharpness.

    Each kind of benign tissue comes from one or two laboratories, whose stain and optics would give it away.
    """
    looks = [pixels] * 2
    soft = cv2.GaussianBlur(pixels, (0, 0), 0.8)
    for gains in rng.choice(colours, _RECOLOURINGS) / _colour(pixels):
        sharpness = rng.uniform(0.3, 2)
        refocused = cv2.addWeighted(pixels, sharpness, soft, 1 - sharpness, 0)
        # Half the change in darkness, so that pale tissue stays paler than crowded nuclei.
        table = 255 * np.linspace(0, 1, 256)[:, None, None] ** (gains / np.sqrt(gains.mean()))
        looks.append(cv2.LUT(refocused, table.round().astype(np.uint8)))
    return looks


def _colour(pixels: Pixels) -> Array:
    """Return the tissue's mean optical density in each channel."""
    tissue = pixels[pixels.min(axis=2) < 215]
    density: Array = -np.log(np.maximum(tissue, 1) / 255).mean(axis=0)
    return density
