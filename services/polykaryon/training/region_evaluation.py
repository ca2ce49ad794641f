"""Measure the exported epithelium and tumour models, run as the pipeline runs them."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from polykaryon.arrays import Array, Pixels
from polykaryon.inference.model import Model
from polykaryon.training import region_data
from polykaryon.training.metrics import Tally, match_pixels
from polykaryon.training.region_data import Region, Split
from polykaryon.training.region_labels import CHANNELS, MPP, Kind, answers
from polykaryon.training.samples import read_labels, read_rgb, rescale


def measure(epithelium: Model, tumor: Model, data: Path, split: Split) -> dict[str, float]:
    """Return the figures of the model cards for one held-out split."""
    orca = list(region_data.orca(data, split))
    mucosa = list(region_data.rahman(data, split))
    return {
        "epithelium: F1 on orca": _f1(epithelium, orca),
        "epithelium: F1 on benign mucosa": _f1(epithelium, mucosa),
        "epithelium: balanced accuracy on brca-m2c": _brca_accuracy(epithelium, data, split),
        "tumor: F1 on orca, masks as published": _published_orca_f1(tumor, data, split),
        "tumor: F1 on orca, holes closed": _f1(tumor, orca),
        "tumor: share of benign epithelium": _share(tumor, mucosa, Kind.BENIGN),
    }


def segment(model: Model, pixels: Pixels) -> Array:
    """Segment an image of any size, as if it lay on glass."""
    stride = model.spec.stride
    halo = stride * int(np.ceil(model.spec.context_um / model.spec.mpp / stride))
    height, width = pixels.shape[:2]
    margins = [(halo, halo + -height % stride), (halo, halo + -width % stride), (0, 0)]
    mask = model.segment(np.pad(pixels, margins, constant_values=255))
    return mask[halo : halo + height, halo : halo + width]


def _f1(model: Model, regions: Iterable[Region]) -> float:
    channel = CHANNELS.index(model.spec.channels[0])
    tally = Tally()
    for region in regions:
        true, known = (values[..., channel] > 0 for values in answers(region.kinds))
        tally += match_pixels(segment(model, region.pixels)[known], true[known])
    return tally.f1


def _share(model: Model, regions: Iterable[Region], kind: Kind) -> float:
    calls = [segment(model, region.pixels)[region.kinds == kind] for region in regions]
    return float(np.concatenate(calls).mean())


def _published_orca_f1(model: Model, data: Path, split: Split) -> float:
    tally = Tally()
    for image in region_data.images(data / "regions/orca", split):
        scale = region_data.ORCA_MPP / MPP
        mask = segment(model, rescale(read_rgb(image), scale)).astype(np.float32)
        true = read_labels(region_data.beside(image, "masks")) > 0
        tally += match_pixels(rescale(mask, len(true) / len(mask)) > 0.5, true)
    return tally.f1


def _brca_accuracy(model: Model, data: Path, split: Split) -> float:
    calls, truths = [], []
    for image in region_data.images(data / "nuclei/brca-m2c", split):
        mask = segment(model, rescale(read_rgb(image), region_data.BRCA_MPP / MPP))
        centres, epithelial = region_data.brca_cells(image)
        x, y = np.minimum(centres.astype(int), np.subtract(mask.shape[::-1], 1)).T
        calls.append(mask[y, x])
        truths.append(epithelial)
    called, true = np.concatenate(calls), np.concatenate(truths)
    return float(called[true].mean() + 1 - called[~true].mean()) / 2
