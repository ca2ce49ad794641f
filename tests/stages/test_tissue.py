from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from polykaryon.arrays import Array, Pixels
from polykaryon.stages.tiling.tissue import MPP, REACH_UM, find_tissue
from stains import denser, overview

Colour = tuple[int, int, int]

GLASS = (243, 243, 243)
STAINED_MM2 = {  # from the data's README
    "lung-squamous-a": 3.4,
    "esophagus-benign": 1.9,
    "oral-mucosa-benign": 1.5,
    "lymph-node": 1.0,
    "liver-binucleate": 0.5,
    "giant-cells-pleomorphic": 1.4,
}
PENS = {
    "red": (215, 30, 45),
    "green": (40, 165, 135),
    "blue": (40, 80, 190),
    "violet": (90, 40, 150),
    "black": (25, 25, 25),
}


def artefact(data: Path, name: str, mode: str = "RGB") -> Array:
    with Image.open(data / "artefacts" / name) as image:
        return np.asarray(image.convert(mode))


def plain(colour: Colour) -> Pixels:
    return np.full((200, 200, 3), colour, np.uint8)


def with_stroke(pixels: Pixels, colour: Colour) -> Pixels:
    """Lay a blurred, translucent stroke over columns 70 to 130."""
    cover = np.zeros(pixels.shape[:2])
    cover[:, 70:130] = 1
    cover = cv2.GaussianBlur(cover, (0, 0), 5)
    return (pixels * (np.array(colour) / 255) ** cover[..., None]).astype(np.uint8)


@pytest.mark.parametrize("name", STAINED_MM2)
def test_tissue_is_the_stained_area_and_its_small_gaps_however_strong_the_stain(
    data: Path, name: str
) -> None:
    pixels = overview(data / "slides" / f"{name}.svs")
    for gain in (1, 0.8, 1.25, *(1 - 0.2 * np.eye(3)), *(1 + 0.25 * np.eye(3))):
        found = find_tissue(denser(pixels, gain))
        assert 0.97 < found.tissue.sum() * MPP**2 / 1e6 / STAINED_MM2[name] < 1.25
        assert found.ink.mean() < 0.002


@pytest.mark.parametrize("shrink", [1, 2, 4, 8])
@pytest.mark.parametrize("name", ["no-tissue-green-pen", "no-tissue-red-pen", "no-tissue-line", "pen_black"])
def test_a_slide_without_tissue_has_next_to_none_at_any_scale(data: Path, name: str, shrink: int) -> None:
    pixels = np.asarray(Image.fromarray(artefact(data, f"{name}.jpg")).reduce(shrink))
    assert find_tissue(pixels).tissue.mean() < 0.003


# Much of the red pen is thin streaks of the hue of eosin, and the coverslip's cracks run over tissue.
@pytest.mark.parametrize(
    ("name", "left_out"),
    [("pen_black", 0.99), ("pen_green", 0.99), ("pen_red", 0.5), ("coverslip_edge", 0.7)],
)
def test_marked_artefacts_are_left_out(data: Path, name: str, left_out: float) -> None:
    marked = artefact(data, f"{name}_mask.png", "L") > 0
    assert (~find_tissue(artefact(data, f"{name}.jpg")).tissue[marked]).mean() > left_out


@pytest.mark.parametrize("colour", [(255, 255, 255), GLASS, (150, 150, 150), (227, 218, 229), (0, 0, 0)])
def test_glass_and_black_background_are_neither_tissue_nor_ink(colour: Colour) -> None:
    found = find_tissue(plain(colour))
    assert not found.tissue.any()
    assert not found.ink.any()


@pytest.mark.parametrize("pen", PENS)
def test_a_stroke_on_glass_is_ink_and_its_fringe_is_not_tissue(pen: str) -> None:
    found = find_tissue(with_stroke(plain(GLASS), PENS[pen]))
    assert found.ink[:, 70:130].all()
    assert not found.tissue.any()


# Violet ink over tissue looks like dense nuclei, and is kept.
@pytest.mark.parametrize("pen", ["red", "green", "blue", "black"])
def test_a_stroke_over_tissue_takes_only_what_it_covers(data: Path, pen: str) -> None:
    pixels = overview(data / "slides" / "giant-cells-sarcoma.svs")
    found = find_tissue(with_stroke(pixels, PENS[pen]))
    assert found.ink[:, 80:120].mean() > 0.9
    assert found.tissue[:, 150:].mean() > 0.99
    assert not (found.tissue & found.ink).any()


def test_faint_tissue_is_kept(data: Path) -> None:
    assert find_tissue(artefact(data, "21-rgb.jpg")).tissue[280:380, 120:420].mean() > 0.98


def test_immunostained_tissue_is_kept(data: Path) -> None:
    pixels = overview(data / "formats" / "immunostain-mostly-glass.svs")
    tissue = find_tissue(pixels).tissue
    assert tissue[pixels.min(axis=2) < 180].mean() > 0.95
    assert tissue.mean() < 0.02


@pytest.mark.parametrize("name", ["diagnostic-slide-thumb-rgb", "tcga-red-pen", "tcga-green-pen"])
def test_a_block_with_its_halo_gives_the_result_of_the_whole_image(data: Path, name: str) -> None:
    side, halo = 61, round(REACH_UM / MPP)
    pixels = artefact(data, f"{name}.jpg")
    whole = find_tissue(pixels)
    for top in range(halo, pixels.shape[0] - side - halo, side):
        for left in range(halo, pixels.shape[1] - side - halo, side):
            block = find_tissue(pixels[top - halo : top + side + halo, left - halo : left + side + halo])
            own = np.s_[top : top + side, left : left + side]
            assert np.array_equal(block.tissue[halo:-halo, halo:-halo], whole.tissue[own])
            assert np.array_equal(block.ink[halo:-halo, halo:-halo], whole.ink[own])
