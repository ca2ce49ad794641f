from collections import Counter
from pathlib import Path

import numpy as np
import openslide
import pytest

from polykaryon.arrays import Array, Pixels
from polykaryon.stages.tiling.stain import is_h_and_e, stain_counts
from polykaryon.stages.tiling.tissue import MPP, find_tissue

# Optical densities of red, green and blue (Ruifrok and Johnston, 2001).
HAEMATOXYLIN = np.array([0.65, 0.70, 0.29])
EOSIN = np.array([0.07, 0.99, 0.11])
DAB = np.array([0.27, 0.57, 0.78])


def overview(path: Path) -> Pixels:
    with openslide.OpenSlide(path) as slide:
        scale = float(slide.properties.get("openslide.mpp-x", 0.25)) / MPP
        width, height = slide.dimensions
        return np.asarray(slide.get_thumbnail((round(width * scale), round(height * scale))))


def passes(pixels: Pixels) -> bool:
    return is_h_and_e(stain_counts(pixels, find_tissue(pixels).tissue))


def restained(data: Path, nuclear_dye: Array, dab_share: float = 0) -> Pixels:
    """A slide with another dye for its haematoxylin, and in a share of its rows DAB for its eosin."""
    density = -np.log((overview(data / "slides" / "giant-cells-sarcoma.svs") + 1.0) / 256)
    nuclei, cytoplasm = np.dsplit((density @ np.linalg.pinv([HAEMATOXYLIN, EOSIN])).clip(0), 2)
    cytoplasm[round(dab_share * len(cytoplasm)) :] = 0
    return np.round(255 * np.exp(-nuclei * nuclear_dye - 3 * cytoplasm * DAB)).astype(np.uint8)


@pytest.mark.parametrize(
    "name",
    [
        "slides/giant-cells-pleomorphic",
        "slides/liver-binucleate",
        "slides/lymph-node",
        "slides/pancreas-adenosquamous",
        "formats/skin-aperio",
        "formats/jpeg2000-no-mpp",
    ],
)
def test_h_and_e_passes_however_strong_the_stain(data: Path, name: str) -> None:
    pixels = overview(data / f"{name}.svs")
    for gain in (1, 0.8, 1.25, *(1 - 0.2 * np.eye(3)), *(1 + 0.25 * np.eye(3))):
        assert passes(np.round(255 * (pixels / 255) ** gain).astype(np.uint8)), gain


def test_a_real_immunostain_is_refused(data: Path) -> None:
    assert not passes(overview(data / "formats" / "immunostain-mostly-glass.svs"))


@pytest.mark.parametrize("dab_share", [0, 0.05, 0.3, 1])
def test_haematoxylin_with_little_or_much_dab_is_refused(data: Path, dab_share: float) -> None:
    assert not passes(restained(data, HAEMATOXYLIN, dab_share))


@pytest.mark.parametrize(
    "dye", [(0.58, 0.58, 0.58), (0.8, 0.3, 0.5), (0.87, 0.46, 0.16)], ids=["grey", "green", "blue"]
)
def test_a_single_dye_is_refused(data: Path, dye: tuple[float, float, float]) -> None:
    pixels = restained(data, np.array(dye))
    assert not is_h_and_e(stain_counts(pixels, np.ones(pixels.shape[:2], bool)))


def test_no_tissue_is_not_h_and_e() -> None:
    assert not passes(np.full((50, 50, 3), 243, np.uint8))
    assert not is_h_and_e({})


def test_the_counts_of_blocks_add_up_to_those_of_the_whole(data: Path) -> None:
    pixels = overview(data / "formats" / "skin-aperio.svs")
    tissue = find_tissue(pixels).tissue
    total: Counter[str] = Counter()
    for block in (np.s_[:, :20], np.s_[:, 20:150], np.s_[:, 150:]):
        total.update(stain_counts(pixels[block], tissue[block]))
    assert total == stain_counts(pixels, tissue)
