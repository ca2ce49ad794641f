"""The counts are right on a drawn slide, and do not depend on how a slide is cut or scanned."""

import cv2
import numpy as np
import openslide
import pytest

from polykaryon.store import catalog
from polykaryon.store.result import Result
from running import score
from slide_files import write_svs

COUNTS = ("cells", "epithelial_cells")


@pytest.fixture(scope="module")
def real(data):
    return data / "slides" / "giant-cells-pancreas.svs"


@pytest.fixture(scope="module")
def reference(real, tmp_path_factory):
    return score(real, tmp_path_factory.mktemp("reference"), workers=2)


@pytest.fixture(scope="module")
def squamous(data, tmp_path_factory):
    """Score a squamous carcinoma, after a change to its pixels."""
    with openslide.OpenSlide(data / "slides" / "lung-squamous-a.svs") as slide:
        pixels = np.asarray(slide.read_region((6600, 4600), 0, (6400, 5400)).convert("RGB"))

    def counts(change, mpp):
        folder = tmp_path_factory.mktemp("squamous")
        write_svs(folder / "slide.svs", change(pixels), mpp)
        found = score(folder / "slide.svs", folder).counts
        return [getattr(found, name) for name in COUNTS]

    return counts


@pytest.fixture(scope="module")
def unchanged(squamous):
    return squamous(lambda pixels: pixels, 0.25)


def test_the_drawn_cells_are_found(drawing, drawn_slide, tmp_path):
    found = score(drawn_slide, tmp_path).counts
    assert found.cells == pytest.approx(drawing.cells, rel=0.02)
    assert found.epithelial_cells == pytest.approx(drawing.epithelial_cells, rel=0.05)
    assert found.multinucleated == pytest.approx(drawing.multinucleated, abs=2)


@pytest.mark.parametrize("workers", [1, 5])
def test_the_cells_are_identical_whatever_the_number_of_workers(real, reference, workers, tmp_path):
    other = score(real, tmp_path, workers=workers)
    assert other.counts == reference.counts
    assert Result(other.result).table(catalog.CELLS) == Result(reference.result).table(catalog.CELLS)


@pytest.mark.parametrize("block_px", [256, 768, 4096])
def test_no_cell_is_cut_or_doubled_at_a_seam(real, reference, block_px, tmp_path):
    assert reference.counts.multinucleated > 20
    assert dict(score(real, tmp_path, block_px=block_px).counts) == pytest.approx(
        dict(reference.counts), rel=0.001
    )


@pytest.mark.parametrize(("down", "across"), [(37, 91), (1001, 514)])
def test_counts_hold_when_the_tissue_is_shifted_against_the_grid(squamous, unchanged, down, across):
    def shift(pixels):
        return np.pad(pixels, ((down, 0), (across, 0), (0, 0)), constant_values=245)

    assert squamous(shift, 0.25) == pytest.approx(unchanged, rel=0.01)


def test_counts_hold_at_half_the_resolution(squamous, unchanged):
    def halve(pixels):
        return cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

    assert squamous(halve, 0.5) == pytest.approx(unchanged, rel=0.03)
