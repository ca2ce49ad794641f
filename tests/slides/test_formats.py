"""Each scanner's format, read through OpenSlide itself."""

import shutil

import imagecodecs
import numpy as np
import pytest
import tifffile

from polykaryon.errors import ResolutionError, SlideError
from polykaryon.geometry import Box
from polykaryon.slides import open_slide
from slide_files import difference, read_all, texture, write_svs
from slide_formats import (
    DICOM_CODINGS,
    WRITERS,
    write_coded_tiles,
    write_dicom,
    write_leica,
    write_mirax,
    write_philips,
)

PIXELS = texture(256, 320)


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_its_resolution_and_pixels(tmp_path, name):
    with open_slide(WRITERS[name](tmp_path / name, PIXELS, 0.25)) as slide:
        assert slide.mpp == pytest.approx((0.25, 0.25))
        for n in (1, 2, 4, 8):
            expected = PIXELS.reshape(256 // n, n, 320 // n, n, 3).mean((1, 3))
            assert difference(slide.read(Box(0, 0, 320 // n, 256 // n, 0.25 * n)), expected).mean() < 3


@pytest.mark.parametrize("coding", DICOM_CODINGS)
def test_dicom_colours_are_not_swapped(tmp_path, coding):
    with open_slide(write_dicom(tmp_path / "a.dcm", PIXELS, 0.25, coding=coding)) as slide:
        assert difference(read_all(slide), PIXELS).mean() < 2


@pytest.mark.parametrize("compression", [33003, 33005], ids=["ycbcr", "rgb"])
def test_aperio_jpeg_2000_colours_are_not_swapped(tmp_path, compression):
    stored = {33005: (200, 100, 150), 33003: (136, 136, 174)}[compression]  # One colour, by BT.601.
    with tifffile.TiffWriter(tmp_path / "a.svs") as tiff:
        write_coded_tiles(
            tiff,
            np.full((64, 64, 3), stored, np.uint8),
            lambda tile: bytes(imagecodecs.jpeg2k_encode(tile, codecformat="j2k", mct=False)),
            photometric="rgb",
            compression=compression,
            description="Aperio\n|MPP = 0.5",
        )
    with open_slide(tmp_path / "a.svs") as slide:
        assert difference(read_all(slide), (200, 100, 150)).max() <= 2


def test_mirax_bounds_leave_out_the_unscanned_margin(tmp_path):
    margin = [(column, row) for column in range(5) for row in range(4) if column < 2 or row < 1]
    with open_slide(write_mirax(tmp_path / "a.mrxs", PIXELS, 0.25, missing=margin)) as slide:
        assert slide.bounds(0.25) == Box(128, 64, 192, 192, 0.25)
        assert slide.bounds(1) == Box(32, 16, 48, 48, 1)
        assert difference(slide.read(slide.bounds(0.25)), PIXELS[64:, 128:]).mean() < 2
        assert read_all(slide, 4)[:, :32].min() == 255


def test_leica_positions_count_from_the_corner_of_the_glass(tmp_path):
    with open_slide(write_leica(tmp_path / "a.scn", PIXELS, 0.25, offset=(400, 120))) as slide:
        assert slide.bounds(0.25) == Box(400, 120, 320, 256, 0.25)
        assert difference(slide.read(slide.bounds(0.25)), PIXELS).mean() < 2
        assert (
            difference(slide.read(slide.bounds(1)), PIXELS.reshape(64, 4, 80, 4, 3).mean((1, 3))).mean() < 3
        )


@pytest.mark.parametrize(("write", "name"), [(write_mirax, "a.mrxs"), (write_philips, "a.tiff")])
def test_what_was_never_scanned_is_white(tmp_path, write, name):
    expected = PIXELS.copy()
    expected[64:128, 128:192] = 255
    with open_slide(write(tmp_path / name, PIXELS, 0.25, missing=[(2, 1)])) as slide:
        assert difference(read_all(slide), expected).max() < 12


def files_read_from(path):
    return sorted(file for file in path.parent.rglob("*") if file.is_file())


MANY_FILES = ["mirax.mrxs", "dicom.dcm", "hamamatsu.vms"]


def digest(path):
    with open_slide(path) as slide:
        return slide.digest


@pytest.mark.parametrize("name", MANY_FILES)
def test_digest_follows_every_file_of_a_slide(tmp_path, name):
    path = WRITERS[name](tmp_path / name, PIXELS, 0.25)
    for file in files_read_from(path):
        with open_slide(path) as before:
            original, content = digest(path), file.read_bytes()
            file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
            assert before.digest != original, file.name
        file.write_bytes(content)


@pytest.mark.parametrize("name", MANY_FILES)
def test_digest_ignores_the_folder_and_its_other_files(tmp_path, name):
    here, there = tmp_path / "here", tmp_path / "there"
    here.mkdir()
    original = digest(WRITERS[name](here / name, PIXELS, 0.25))
    shutil.copytree(here, there)
    write_svs(there / "other.svs", PIXELS, 0.25)
    write_dicom(there / "other.dcm", PIXELS[::-1], 0.25, series="1.2.34")
    for folder in [there, *filter(lambda path: path.is_dir(), there.iterdir())]:
        (folder / ".DS_Store").write_text("left by a file browser")
    assert digest(there / name) == original


def test_any_file_of_a_dicom_series_opens_the_same_slide(tmp_path):
    finest = write_dicom(tmp_path / "a.dcm", PIXELS, 0.25)
    with open_slide(tmp_path / "a.4.dcm") as slide:
        assert (slide.width, slide.digest) == (320, digest(finest))


@pytest.mark.parametrize("share", [None, 0, 0.02, 0.5, 0.97])
@pytest.mark.parametrize("part", ["Data0.dat", "Data1.dat", "Data2.dat", "Index.dat", "Slidedat.ini"])
def test_a_partial_mirax_copy_is_refused(tmp_path, part, share):
    path = write_mirax(tmp_path / "a.mrxs", PIXELS, 0.25)
    cut(tmp_path / "a" / part, share)
    with pytest.raises(SlideError):
        open_slide(path, 0.25)


def test_the_mirax_thumbnail_does_not_stand_in_for_the_slide(tmp_path):
    path = write_mirax(tmp_path / "a.mrxs", PIXELS, 0.25)
    with pytest.raises(SlideError, match="lower case"):
        open_slide(shutil.copy(path, tmp_path / "a.MRXS"), 0.25)
    shutil.rmtree(tmp_path / "a")
    with pytest.raises(SlideError, match="its folder"):
        open_slide(path, 0.25)


@pytest.mark.parametrize("share", [None, 0, 0.002, 0.5, 0.99])
@pytest.mark.parametrize("coding", ["jpeg-ybr", "raw"])
def test_dicom_without_all_of_its_finest_level_is_refused(tmp_path, coding, share):
    cut(write_dicom(tmp_path / "a.dcm", PIXELS, 0.25, coding=coding), share)
    with pytest.raises(SlideError, match=r"missing|cut short"):
        open_slide(tmp_path / "a.2.dcm", 0.25)


def cut(file, share):
    """Keep a share of the file, or with None, not even its name."""
    content = file.read_bytes()
    file.unlink()
    if share is not None:
        file.write_bytes(content[: int(len(content) * share)])


def test_a_scanners_own_file_is_read(data):
    with open_slide(data / "formats/skin-aperio.svs") as slide:
        assert (slide.width, slide.height, slide.mpp) == (2220, 2967, (0.499, 0.499))
        assert_is_pink(read_all(slide, 8))


def test_a_slide_with_no_resolution_is_read_once_it_is_given(data):
    with pytest.raises(ResolutionError, match="--mpp"):
        open_slide(data / "formats/jpeg2000-no-mpp.svs")
    with open_slide(data / "formats/jpeg2000-no-mpp.svs", 0.5) as slide:
        assert_is_pink(slide.read(Box(900, 700, 400, 400, 1)))


def assert_is_pink(pixels):
    red, green, blue = pixels[pixels.min(2) < 200].mean(0)
    assert min(red, blue) > green + 10


def test_an_editors_72_dpi_is_no_resolution(data):
    with pytest.raises(ResolutionError, match="--mpp"):
        open_slide(data / "formats/72dpi-tag.tiff")
    with open_slide(data / "formats/72dpi-tag.tiff", 0.5) as slide:
        assert slide.mpp == (0.5, 0.5)


def test_an_overview_opens_but_is_too_coarse(data):
    with open_slide(data / "formats/overview-29um.dcm", 0.25) as slide:
        assert read_all(slide).shape == (700, 1152, 3)
        with pytest.raises(ResolutionError, match="too coarse: it has 29 µm/px"):
            slide.require(0.5, "the nuclei model")


def test_glass_is_bright_after_a_scanners_colour_profile(data):
    with open_slide(data / "formats/immunostain-mostly-glass.svs") as slide:
        assert np.median(slide.read(Box(0, 0, 64, 64, 8))) > 215


def test_a_slide_of_16_pixels_reads_at_any_resolution(data):
    with open_slide(data / "formats/16-pixels.svs", 0.5) as slide:
        for mpp in (0.25, 0.5, 2, 64):
            assert slide.read(slide.bounds(mpp)).shape == (*slide.bounds(mpp).shape, 3)


def test_metadata_that_is_not_utf_8_is_passed_over(tmp_path):
    path = write_svs(tmp_path / "a.svs", PIXELS, "0.25|Operateur = Zoe")
    path.write_bytes(path.read_bytes().replace(b"Operateur = Zoe", "Opérateur = Zoë".encode("latin-1")))
    with open_slide(path) as slide:
        assert slide.mpp == (0.25, 0.25)
