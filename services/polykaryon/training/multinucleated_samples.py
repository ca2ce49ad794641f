"""What the multinucleated-cell models train on: labelled regions, composed cells and mined mistakes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from polykaryon.arrays import Array, Pixels
from polykaryon.inference.model import Model
from polykaryon.training import composed_cells, nuclei
from polykaryon.training.augment import vary_appearance
from polykaryon.training.multinucleated_labels import KINDS, MPP, Region, read_regions
from polykaryon.training.samples import Sample, read_rgb, rescale

_COMPOSED = 6000
_SHARES = {"labelled": 0.25, "lookalike": 0.11, "composed": 0.26, "anywhere": 0.1, "mined": 0.28}
_MINED = 1500


def training_regions(data: Path) -> list[Region]:
    """Return the slides' training regions, and the nuclei sets as tissue without multinucleated cells."""
    regions = list(read_regions(data, "train"))
    for dataset in ("monuseg", "consep", "tnbc", "brca-m2c"):
        for item in nuclei.annotated(data, dataset):
            if not item.image.name.startswith(nuclei.TEST):
                pixels = rescale(read_rgb(item.image), 1 if dataset == "brca-m2c" else item.mpp / MPP)
                height, width = (side // 32 * 32 for side in pixels.shape[:2])
                regions.append(Region(item.image.stem, pixels[:height, :width].copy()))
    return regions


def composed_samples(data: Path, regions: Sequence[Region]) -> list[Sample]:
    """Return painted and transplanted cells, in equal numbers."""
    donors = []
    for item in nuclei.annotated(data, "monuseg"):
        if item.mpp < MPP and not item.image.name.startswith(nuclei.TEST):
            pixels = rescale(read_rgb(item.image), item.mpp / MPP)
            donors.append(composed_cells.cut_nuclei(pixels, item.labels[::2, ::2]))
    donors = [sprites for sprites in donors if len(sprites) >= 10]
    clear, lookalikes = (
        [(region.pixels, cell) for region in regions for cell in region.cells if cell.kind in kinds]
        for kinds in (KINDS, ["lookalike"])
    )
    rng = np.random.default_rng(0)
    samples = []
    for host in islice(_hosts(regions, rng), _COMPOSED):
        if rng.random() < 0.5:
            samples.append(composed_cells.compose(host, donors[rng.integers(len(donors))], rng))
        else:
            cells = clear if rng.random() < 0.6 else lookalikes
            samples.append(composed_cells.transplant(host, *cells[rng.integers(len(cells))], rng))
    return samples


def _hosts(regions: Sequence[Region], rng: np.random.Generator) -> Iterator[Pixels]:
    """Yield squares of tissue without giant cells, many of them from the carcinoma slides."""
    plain = [region for region in regions if not region.name.startswith("giant")]
    carcinomas = [region for region in plain if "squamous" in region.name]
    side = composed_cells.SIDE
    while True:
        pool = carcinomas if rng.random() < 0.4 else plain
        pixels = pool[rng.integers(len(pool))].pixels
        top, left = rng.integers(np.subtract(pixels.shape[:2], side))
        host = pixels[top : top + side, left : left + side]
        dark, middling = np.percentile(host[::4, ::4, 1], [5, 50])
        # The cell takes its colours from its host, which must therefore have nuclei.
        if dark < 130 and dark + 35 < middling < 195:
            yield host


def draw(region: Region) -> Sample:
    """Return a region with its cells as the target, and no weight on the unsure ones."""
    height, width = region.pixels.shape[:2]
    target, weight = np.zeros((height, width, 1), np.float32), np.ones((height, width, 1), np.float32)
    for cell in sorted(region.cells, key=lambda cell: cell.kind in KINDS):
        reach = cell.long_radius * 1.3
        rows = slice(max(int(cell.y - reach), 0), min(int(cell.y + reach), height))
        columns = slice(max(int(cell.x - reach), 0), min(int(cell.x + reach), width))
        y, x = np.ogrid[rows, columns]
        distance = cell.distance(x + 0.5, y + 0.5)[..., None]
        if cell.kind == "unsure":
            weight[rows, columns][distance < 1.15] = 0
        elif cell.kind in KINDS:
            target[rows, columns] = np.maximum(target[rows, columns], np.clip(0.5 + 3 * (1 - distance), 0, 1))
            # A small cell counts as much as a large one in the index, so its few pixels weigh more.
            weight[rows, columns][distance < 1] = max(1, 26 / np.sqrt(cell.long_radius * cell.short_radius))
    return Sample(region.pixels, target, weight)


class Pool:
    """The training samples at one model's resolution."""

    def __init__(self, regions: Sequence[Region], composed: Sequence[Sample], mpp: float) -> None:
        scale = MPP / mpp
        self._tissue = [_rescaled(draw(region), scale) for region in regions]
        self._groups = {
            "labelled": self._around([_centres(region, KINDS) * scale for region in regions]),
            "lookalike": self._around([_centres(region, ["lookalike"]) * scale for region in regions]),
            "composed": [_rescaled(sample, scale) for sample in composed],
            "anywhere": [replace(sample, share=_stained_area(sample)) for sample in self._tissue],
            "mined": [],
        }

    def samples(self) -> list[Sample]:
        totals = {name: sum(sample.share for sample in group) for name, group in self._groups.items()}
        return [
            replace(sample, share=sample.share * _SHARES[name] / totals[name])
            for name, group in self._groups.items()
            for sample in group
        ]

    def mine(self, model: Model) -> None:
        """Add the places where `model` is most wrongly sure of a cell, under changed stains."""
        rng = np.random.default_rng(len(self._groups["mined"]))
        mistakes = [
            np.array(list(_mistakes(sample, model, rng)), int).reshape(-1, 3) for sample in self._tissue
        ]
        least = np.sort(np.concatenate(mistakes)[:, 2])[-_MINED:][0]
        # The worst are drawn most often.
        self._groups["mined"] += self._around(
            [
                np.repeat(found[:, :2], (found[:, 2] >= least) * (1 + found[:, 2] // 32), 0)
                for found in mistakes
            ]
        )

    def _around(self, centres: Sequence[Array]) -> list[Sample]:
        pairs = zip(self._tissue, centres, strict=True)
        return [replace(sample, centres=points, share=len(points)) for sample, points in pairs if len(points)]


def _centres(region: Region, kinds: Sequence[str]) -> Array:
    return np.array([(cell.x, cell.y) for cell in region.cells if cell.kind in kinds])


def _stained_area(sample: Sample) -> float:
    return float((sample.pixels[::8, ::8, 1] < 170).sum())


def _rescaled(sample: Sample, scale: float) -> Sample:
    layers = (rescale(layer, scale) for layer in (sample.pixels, sample.target, sample.weight))
    # Whole strides, so that a model can be run over the sample.
    pixels, target, weight = (
        layer[: len(layer) // 16 * 16, : layer.shape[1] // 16 * 16].copy() for layer in layers
    )
    return Sample(pixels, target, weight, centres=None if sample.centres is None else sample.centres * scale)


def _mistakes(sample: Sample, model: Model, rng: np.random.Generator) -> Iterator[tuple[int, int, int]]:
    """Yield the x, y and height of the map's peaks that lie clear of every labelled or unsure cell."""
    step, square = model.spec.output_stride, np.ones((5, 5), np.uint8)
    chances = model.maps(vary_appearance(sample.pixels, rng))["cell"]
    labelled = (sample.target[::step, ::step, 0] > 0) | (sample.weight[::step, ::step, 0] == 0)
    clear = cv2.dilate(labelled.view(np.uint8), square) == 0
    for row, column in np.argwhere((chances == cv2.dilate(chances, square)) & (chances > 5) & clear):
        yield column * step + step // 2, row * step + step // 2, int(chances[row, column])
