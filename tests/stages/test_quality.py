"""Slides with faults of a known place and size, scored from end to end."""

import cv2
import numpy as np
import pytest
from PIL import Image

from polykaryon.geometry import Box
from polykaryon.slides import open_slide
from polykaryon.store import catalog
from polykaryon.store.quality import Quality
from polykaryon.store.result import Result
from running import score
from slide_files import write_svs
from stains import DAB, HAEMATOXYLIN, denser, restained

BAND_PX = 768
BAND_MM2 = 0.384 * 0.512


def blurred(pixels):
    return cv2.GaussianBlur(pixels, (0, 0), 4)


def faded(pixels):
    return denser(pixels, 0.25)


def scored(pixels, folder, quality=85, **settings):
    write_svs(folder / "slide.svs", pixels, 0.5, quality=quality)
    score(folder / "slide.svs", folder / "out", **settings)
    return Result(folder / "out" / "slide.zarr")


def region(data, name, box):
    with open_slide(data / "slides" / f"{name}.svs") as slide:
        return slide.read(box)


@pytest.fixture(scope="module")
def band(data):
    return region(data, "giant-cells-sarcoma", Box(1024, 1024, BAND_PX, 1024, 0.5))


@pytest.fixture(scope="module")
def mixed(band):
    """Four bands side by side, so that a band's place is its class in the mask."""
    return np.hstack([band, blurred(band), faded(band), restained(band, HAEMATOXYLIN, 3 * DAB)])


@pytest.fixture(scope="module")
def out(mixed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    scored(mixed, folder)
    return folder / "out"


@pytest.fixture(scope="module")
def result(out):
    return Result(out / "slide.zarr")


def test_each_fault_is_flagged_and_marked_where_it_is_with_its_area(result):
    quality = result.document(catalog.QUALITY)
    assert quality.flags == ("blur", "faint_stain", "foreign_stain")
    areas = [quality.blur_mm2, quality.faint_stain_mm2, quality.foreign_stain_mm2]
    assert areas == pytest.approx([BAND_MM2] * 3, rel=0.2)
    assert quality.excluded_mm2 == pytest.approx(sum(areas))
    mask = result.raster(catalog.EXCLUDED).read(Box(0, 0, 384, 128, 4))
    assert np.bincount(mask.ravel())[1:] * 16e-6 == pytest.approx(areas)
    for number, one in enumerate(np.hsplit(mask, 4)):
        assert (one[:, 16:-16] == number).mean() > 0.99


def test_only_cells_of_the_sound_part_are_counted_or_listed(result):
    found, cells = (result.table(layer)["x"].to_numpy() for layer in (catalog.DETECTIONS, catalog.CELLS))
    assert (found > BAND_PX).sum() > 1000
    assert cells.max() < BAND_PX
    assert (cells < BAND_PX - 64).sum() == (found < BAND_PX - 64).sum() > 500
    assert result.document(catalog.SCORE).counts.cells == len(cells)


def test_the_picture_shows_each_cause(out):
    with Image.open(out / "slide.overview.png") as picture:
        colours = {colour: count for count, colour in picture.getcolors(2**24)}
    assert min(colours.get(stripe, 0) for stripe in [(60, 60, 60), (245, 160, 0), (0, 130, 130)]) > 10_000


def test_the_verdict_does_not_depend_on_blocks_or_workers(mixed, result, tmp_path):
    other = scored(mixed, tmp_path, block_px=768, workers=1)
    assert other.document(catalog.QUALITY) == result.document(catalog.QUALITY)
    measures = (one.table(catalog.DETAIL).drop("nuclei") for one in (result, other))
    first, second = (rows.sort_by([("row", "ascending"), ("column", "ascending")]) for rows in measures)
    assert first == second


@pytest.mark.parametrize(("fault", "cause"), [(blurred, "blur"), (faded, "faint stain")])
def test_a_slide_that_is_faulty_all_over_is_insufficient_and_says_why(drawing, tmp_path, fault, cause):
    found = scored(fault(drawing.pixels[500:1524, 700:2236]), tmp_path).document(catalog.SCORE)
    assert (found.status, found.muni.muni1, found.counts.cells) == ("insufficient", None, 0)
    assert cause in found.reason


def test_pale_sharp_necrosis_is_judged_even_when_weakly_stained_and_compressed(data, band, tmp_path):
    necrosis = region(data, "lung-squamous-a", Box(1280, 1024, 1024, 1024, 0.5))
    quality = scored(denser(np.hstack([band, necrosis]), 0.8), tmp_path, quality=60).document(catalog.QUALITY)
    assert quality.tissue_mm2 > 2 * BAND_MM2
    assert (quality.flags, quality.excluded_mm2) == ((), 0)


def test_fat_without_nuclei_has_not_faded(band, tmp_path):
    walls = np.zeros((1024, 1024), np.uint8)
    for offset in range(-1024, 2048, 70):
        for lean in (-600, 600):
            cv2.line(walls, (offset, 0), (offset + lean, 1024), 1, 4)
    fat = (243 * np.exp(walls[..., None] * -np.array([0.15, 0.45, 0.2]))).astype(np.uint8)
    quality = scored(np.hstack([band, fat]), tmp_path).document(catalog.QUALITY)
    assert quality.tissue_mm2 > 2 * BAND_MM2
    assert quality.flags == ()


def test_a_result_from_before_the_rules_says_that_they_were_not_measured():
    old = Quality.model_validate_json('{"tissue_mm2": 1.5, "ink_mm2": 0.0, "h_and_e": true}')
    assert {old.excluded_mm2, old.blur_mm2, old.faint_stain_mm2, old.foreign_stain_mm2} == {None}
