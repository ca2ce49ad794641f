"""Giant cells are found whole and once, from the pixels around them alone."""

import numpy as np
import pytest

from polykaryon.geometry import Box
from polykaryon.inference.embedded import load_model
from polykaryon.slides import open_slide
from polykaryon.stages.multinucleation.giant_cells import MODELS, REACH_UM, find_giant_cells
from polykaryon.stages.multinucleation.nuclei import Nuclei, find_nuclei


@pytest.fixture(scope="module")
def models():
    return {name: load_model(name) for name in ("nuclei", *MODELS)}


@pytest.fixture(scope="module")
def pancreas(data):
    """Many osteoclast-like cells. The models trained here: these tests are of the code, not of accuracy."""
    return open_slide(data / "slides" / "giant-cells-pancreas.svs").read(Box(1024, 1536, 2048, 512, 0.5))


def find(pixels, models):
    pixels = np.ascontiguousarray(pixels)
    return find_giant_cells(pixels, find_nuclei(pixels, models["nuclei"]), models)


def test_glass_has_no_calls(models):
    assert find(np.full((32, 64, 3), 244, np.uint8), models) == []


def test_the_drawn_giant_cells_are_found(drawing, models):
    accepted = [call for call in find(drawing.pixels, models) if call.accepted]
    assert len(accepted) == pytest.approx(drawing.multinucleated, abs=1)


def test_a_real_giant_cell_is_one_call_with_its_nuclei(pancreas, models):
    (call,) = (
        call for call in find(pancreas, models) if np.hypot(*np.subtract(call.centre, (1635, 416))) < 30
    )
    assert call.accepted
    assert 4 <= len(call.nuclei) <= 15
    assert call.body.sum() == pytest.approx(np.pi * 40 * 22, rel=0.4)


def test_calls_share_no_pixel_and_no_nucleus(pancreas, models):
    calls = find(pancreas, models)
    covered = np.zeros(pancreas.shape[:2], int)
    for call in calls:
        covered[call.window] += call.body
    numbers = np.concatenate([call.nuclei for call in calls])
    assert covered.max() == 1
    assert len(set(numbers)) == len(numbers)


def test_a_cell_cut_by_the_edge_stays_inside_the_block(pancreas, models):
    block = pancreas[416:, :1664]
    calls = find(block, models)
    assert calls
    assert all(block[call.window].shape[:2] == call.body.shape for call in calls)


def test_a_cell_without_three_nuclei_is_a_near_miss(pancreas, models):
    none = Nuclei(np.zeros(pancreas.shape[:2], np.uint16), np.zeros((0, 2)), np.zeros(0), np.zeros(0))
    calls = find_giant_cells(pancreas, none, models)
    assert calls
    assert not any(call.accepted for call in calls)


def test_pixels_beyond_the_reach_change_nothing(pancreas, models):
    reach = REACH_UM / 0.5
    for call in find(pancreas, models):
        left, top = (max(int(edge - reach) // 32 * 32, 0) for edge in call.centre)
        right, bottom = (-int(-(edge + reach) // 32) * 32 for edge in call.centre)
        centre = pytest.approx((call.centre[0] - left, call.centre[1] - top))
        (same,) = (near for near in find(pancreas[top:bottom, left:right], models) if near.centre == centre)
        assert (same.confidence, same.accepted) == (call.confidence, call.accepted)
        assert np.array_equal(same.body, call.body)


@pytest.mark.parametrize(
    ("name", "box"),
    [
        ("liver-binucleate", Box(1056, 0, 992, 1536, 0.5)),
        ("lymph-node", Box(0, 1024, 2048, 1024, 0.5)),
        ("oral-mucosa-benign", Box(1568, 768, 1440, 1536, 0.5)),
    ],
)
def test_benign_tissue_has_no_giant_cell(data, models, name, box):
    pixels = open_slide(data / "slides" / f"{name}.svs").read(box)
    assert not any(call.accepted for call in find(pixels, models))
