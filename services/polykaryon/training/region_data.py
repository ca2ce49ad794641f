"""The data sets that show epithelium and tumour, each brought to one resolution and one set of kinds."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

from polykaryon.arrays import Array, Pixels
from polykaryon.slides import open_slide
from polykaryon.training.region_labels import MPP, Kind, around_cells, disc, glass, paint, read_outlines
from polykaryon.training.samples import read_labels, read_rgb, rescale

ORCA_MPP, BRCA_MPP = 2.2, 0.5

_PINHOLE_UM2 = 1000
# Images that are magnified about four times more than the rest.
_ORCA_OFF_SCALE = ("TCGA-BB-7861-01Z-00-DX1_0", "TCGA-BB-7861-01Z-00-DX1_1", "TCGA-BB-7871-01Z-00-DX1_1")
# rahman-oral names no patients, but numbers the fields of a section in a run. These runs end where the
# tissue and the stain plainly change.
_RAHMAN_TEST = (*range(75, 89), *range(129, 138), *range(184, 202))
_RAHMAN_VALIDATION = (*range(17, 25), *range(138, 152))


class Split(Enum):
    TRAINING = "training"
    VALIDATION = "validation"
    TEST = "test"


@dataclass(frozen=True)
class Region:
    """An image at `MPP`, and the `Kind` of each of its pixels."""

    name: str
    pixels: Pixels
    kinds: Array


def split_of(image: Path) -> Split:
    """Place a TCGA image by its patient alone: about a fifth are for the test, a tenth for validation."""
    tenth = zlib.crc32(image.name[:12].encode()) % 10
    return Split.TEST if tenth < 2 else Split.VALIDATION if tenth == 2 else Split.TRAINING


def images(folder: Path, split: Split | None = None) -> list[Path]:
    return [path for path in sorted(folder.glob("images/*.jpg")) if split in (None, split_of(path))]


def beside(image: Path, folder: str, suffix: str = ".png") -> Path:
    """Return the file that holds an image's labels."""
    return image.parents[1] / folder / f"{image.stem}{suffix}"


def orca(data: Path, split: Split) -> Iterator[Region]:
    """Oral carcinoma. The outlines add the benign epithelium, which its masks do not tell from stroma."""
    outlines = read_outlines()
    for image in images(data / "regions/orca", split):
        if image.stem in _ORCA_OFF_SCALE:
            continue
        pixels = read_rgb(image)
        drawn = outlines.get(image.relative_to(data).as_posix(), [])
        kinds = paint(np.full(pixels.shape[:2], Kind.OTHER, np.uint8), drawn)
        kinds[_without_pinholes(read_labels(beside(image, "masks")))] = Kind.CARCINOMA
        kinds[glass(pixels)] = Kind.OTHER
        yield _resampled(image, pixels, kinds, ORCA_MPP)


def _without_pinholes(mask: Array) -> Array:
    """orca's masks leave out every pale pixel, which riddles a tumour with holes the size of a cell."""
    gaps, _ = ndimage.label(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, disc(14)) == 0)
    small = np.bincount(gaps.ravel()) * ORCA_MPP**2 < _PINHOLE_UM2
    filled: Array = (gaps == 0) | small[gaps]
    return filled


def slides(data: Path) -> Iterator[Region]:
    for name, outlines in read_outlines().items():
        if name.startswith("slides/"):
            with open_slide(data / name) as slide:
                pixels = slide.read(slide.bounds(MPP))
            kinds = paint(np.zeros(pixels.shape[:2], np.uint8), outlines, slide.mpp[0] / MPP)
            kinds[glass(pixels)] = Kind.OTHER
            yield Region(Path(name).stem, pixels, kinds)


def rahman(data: Path, split: Split) -> Iterator[Region]:
    """Photographs of oral mucosa: the only benign squamous epithelium from many patients."""
    for name, outlines in read_outlines().items():
        if name.startswith("regions/rahman-oral/") and rahman_split(Path(name)) is split:
            photograph = read_rgb(data / name)
            kinds = paint(np.zeros(photograph.shape[:2], np.uint8), outlines)
            lamp = np.percentile(photograph, 99.7, axis=(0, 1))
            balanced = np.clip(photograph * (245 / lamp), 0, 255).astype(np.uint8)
            # The 4:3 field was squashed to a square. Its width, about 330 µm, is judged from the nuclei.
            pixels = cv2.resize(balanced, (164, 123), interpolation=cv2.INTER_AREA)
            kinds = cv2.resize(kinds, (164, 123), interpolation=cv2.INTER_NEAREST_EXACT)
            kinds[glass(pixels) & (kinds == Kind.CARCINOMA)] = Kind.OTHER
            yield Region(Path(name).stem, pixels, kinds)


def rahman_split(image: Path) -> Split:
    number = int(image.stem.rpartition("_")[2])
    if image.parent.name == "normal" and number in _RAHMAN_TEST + _RAHMAN_VALIDATION:
        return Split.TEST if number in _RAHMAN_TEST else Split.VALIDATION
    return Split.TRAINING


def brca_cells(image: Path) -> tuple[Array, Array]:
    """Return a breast image's cells as rows of (x, y) at `MPP`, and whether each is epithelial."""
    points = np.loadtxt(beside(image, "points", ".txt"), ndmin=2)
    return points[:, 1::-1] * BRCA_MPP / MPP, points[:, 2] == 2


def brca(data: Path, split: Split) -> Iterator[Region]:
    for image in images(data / "nuclei/brca-m2c", split):
        pixels = rescale(read_rgb(image), BRCA_MPP / MPP)
        centres, epithelial = brca_cells(image)
        cell_kinds = np.where(epithelial, Kind.EPITHELIUM, Kind.OTHER)
        yield Region(image.stem, pixels, around_cells(pixels.shape, centres, cell_kinds))


def consep(data: Path) -> Iterator[Region]:
    scale = 0.25 / MPP
    for image in images(data / "nuclei/consep"):
        pixels = rescale(read_rgb(image), scale)
        nuclei = read_labels(beside(image, "labels"))
        windows = {number: box for number, box in enumerate(ndimage.find_objects(nuclei), 1) if box}
        centres = np.array([[(axis.start + axis.stop) / 2 for axis in box[::-1]] for box in windows.values()])
        type_map = read_labels(beside(image, "types"))
        types = np.array([type_map[box][nuclei[box] == number].max() for number, box in windows.items()])
        cell_kinds = np.select([types == 3, types == 4], [Kind.BENIGN, Kind.CARCINOMA], Kind.OTHER)
        yield Region(image.stem, pixels, around_cells(pixels.shape, centres * scale, cell_kinds))


def wsss4luad(data: Path) -> Iterator[Region]:
    palette = np.array([Kind.CARCINOMA, Kind.OTHER, Kind.NOT_TUMOR, Kind.UNSURE])
    for image in images(data / "regions/wsss4luad"):
        pixels = read_rgb(image)
        kinds = np.where(glass(pixels), Kind.OTHER, palette[read_labels(beside(image, "masks"))])
        yield _resampled(image, pixels, kinds, mpp=1.0)


def ebhi(data: Path) -> Iterator[Region]:
    diagnoses = {"Adenocarcinoma": Kind.CARCINOMA, "Normal": Kind.BENIGN, "Polyp": Kind.BENIGN}
    for image in images(data / "regions/ebhi-seg"):
        pixels = read_rgb(image)
        kind = diagnoses.get(image.name.partition("__")[0], Kind.EPITHELIUM)
        kinds = np.where(read_labels(beside(image, "masks")) > 0, kind, Kind.OTHER)
        # Its masks take in the lumen of a gland.
        yield _resampled(image, pixels, np.where(glass(pixels), Kind.OTHER, kinds), mpp=1.5)


def _resampled(image: Path, pixels: Pixels, kinds: Array, mpp: float) -> Region:
    pixels = rescale(pixels, mpp / MPP)
    kinds = cv2.resize(kinds.astype(np.uint8), pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return Region(image.stem, pixels, kinds)
