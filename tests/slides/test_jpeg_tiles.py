"""The fast path gives OpenSlide's pixels, or is not taken."""

from contextlib import closing

import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

from polykaryon.geometry import Box
from polykaryon.slides import open_slide
from polykaryon.slides.scanned import ScannedSource
from polykaryon.slides.tiff import inspect_tiff
from slide_files import difference, read_all, texture, write_svs
from slide_formats import jpeg, write_coded_tiles, write_philips

PIXELS = texture(531, 603)
SMALL = texture(150, 200)
APERIO = "Aperio\n|MPP = 0.25"


def from_openslide(path, level=0, corner=(0, 0), size=None):
    with openslide.OpenSlide(path) as slide:
        region = slide.read_region(corner, level, size or slide.level_dimensions[level])
    return np.asarray(Image.alpha_composite(Image.new("RGBA", region.size, "white"), region))[..., :3]


def stored_level(path, number):
    """Read one level of the pyramid itself, whichever a slide would choose."""
    with closing(ScannedSource(path, inspect_tiff(path))) as source:
        level = source.levels[number]
        return source.read(number, Box(0, 0, level.width, level.height, level.downsample), 1)


def shrunk(pixels, n):
    below, beside = (-side % n for side in pixels.shape[:2])
    pixels = np.pad(pixels, ((0, below), (0, beside), (0, 0)), constant_values=255)
    return pixels.reshape(len(pixels) // n, n, -1, n, 3).mean((1, 3))


@pytest.fixture
def directly(monkeypatch):
    """Read with OpenSlide's decoding out of reach."""

    def read(path, reduction=1, box=None):
        with open_slide(path, 0.25) as slide, monkeypatch.context() as patch:
            patch.delattr(openslide.OpenSlide, "read_region")
            return slide.read(Box(*box, slide.mpp[0] * reduction)) if box else read_all(slide, reduction)

    return read


@pytest.mark.parametrize("tile", [240, 256, 512, (128, 272)])
@pytest.mark.parametrize("subsampling", [None, (1, 1), (2, 1), (2, 2)])
def test_tiles_decode_to_openslides_pixels(tmp_path, directly, tile, subsampling):
    path = write_svs(tmp_path / "a.svs", PIXELS, 0.25, tile=tile, subsampling=subsampling, levels=[1])
    expected = from_openslide(path)
    assert np.array_equal(directly(path), expected)
    for reduction in (2, 4, 8, 16):
        error = difference(directly(path, reduction), shrunk(expected, reduction))
        assert error.mean() < 1
        # The last row and column are part padding, which is black in the file.
        assert max(error[-1].max(), error[:, -1].max()) <= 1


def test_a_reduction_that_does_not_divide_the_tile_is_still_right(tmp_path):
    path = write_svs(tmp_path / "a.svs", PIXELS, 0.25, tile=240, levels=[1])
    with open_slide(path) as slide:
        assert difference(read_all(slide, 32), shrunk(from_openslide(path), 32)).max() <= 1


def write_tiles(path, code, photometric="ycbcr", **tags):
    with tifffile.TiffWriter(path) as tiff:
        write_coded_tiles(tiff, SMALL, code, photometric=photometric, description=APERIO, **tags)
    # tifffile calls all JPEG tiles YCbCr.
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages.first.tags[262].overwrite({"rgb": 2, "ycbcr": 6}[photometric])
    return path


@pytest.mark.parametrize("photometric", ["rgb", "ycbcr"])
def test_shared_tables_are_used(tmp_path, directly, photometric):
    options = {"keep_rgb": photometric == "rgb"}
    tables = jpeg(SMALL, streamtype=1, **options)
    path = write_tiles(
        tmp_path / "a.svs", lambda tile: jpeg(tile, streamtype=2, **options), photometric, jpegtables=tables
    )
    assert np.array_equal(directly(path), from_openslide(path))
    assert difference(directly(path), SMALL).mean() < 2


COMMENT = b"\xff\xfe\x00\x04hi"


@pytest.mark.parametrize("photometric", ["rgb", "ycbcr"])
@pytest.mark.parametrize(
    "code",
    [jpeg, lambda tile: jpeg(tile, keep_rgb=True), lambda tile: b"\xff\xd8" + COMMENT + jpeg(tile)[2:]],
    ids=["jfif", "adobe-rgb", "late-jfif"],
)
def test_the_tiff_overrules_a_tiles_own_colour_space(tmp_path, directly, code, photometric):
    path = write_tiles(tmp_path / "a.svs", code, photometric)
    assert np.array_equal(directly(path), from_openslide(path))


def sampled_4_by_2(tile):
    """Relabel a 4:2:0 image. Its blocks are all alike, so they decode in any arrangement."""
    blank = jpeg(np.full((128, 128, 3), 128, np.uint8), subsampling=2)
    frame = blank.index(b"\xff\xc0")
    scan = blank.index(b"\xff\xda") + 14
    header = blank[: frame + 5] + b"\0\x40\0\x40\x03\x01\x42" + blank[frame + 12 : scan]
    bits = ("001010" * 8 + "0000" * 2) * 8  # Eight units of eight flat luma blocks and two of chroma.
    return header + int(bits, 2).to_bytes(len(bits) // 8) + b"\xff\xd9"


ODD_BUT_SOUND = {
    "progressive": lambda tile: jpeg(tile, progressive=True),
    "restart-markers": lambda tile: jpeg(tile, restart_marker_blocks=3),
    "4:1:1": lambda tile: bytes(imagecodecs.jpeg8_encode(tile, subsampling="411")),
    "4:4:0": lambda tile: bytes(imagecodecs.jpeg8_encode(tile, subsampling="440")),
    "4:1:0": sampled_4_by_2,
    "zeros-before-the-end": lambda tile: jpeg(tile)[:-2] + bytes(32) + b"\xff\xd9",
    "bytes-after-the-end": lambda tile: jpeg(tile) + b"left over",
}


@pytest.mark.parametrize("oddity", ODD_BUT_SOUND)
def test_an_odd_tile_that_openslide_reads_is_read(tmp_path, oddity):
    path = write_tiles(tmp_path / "a.svs", ODD_BUT_SOUND[oddity])
    expected = from_openslide(path)
    with open_slide(path) as slide:
        assert np.array_equal(read_all(slide), expected)
        assert difference(read_all(slide, 2), shrunk(expected, 2)).mean() < 3


@pytest.mark.parametrize("description", [APERIO, "generic"])
def test_absent_tiles_read_as_in_openslide_at_every_level(tmp_path, description):
    """Over a tile that an Aperio scanner dropped, its coarser levels are not to be trusted."""
    path = tmp_path / "a.tiff"
    with tifffile.TiffWriter(path) as tiff:
        write_coded_tiles(tiff, texture(256, 256), missing=[(1, 2)], description=description)
        write_coded_tiles(tiff, texture(128, 128, seed=1), subfiletype=1)
    with open_slide(path, 0.25) as slide:
        assert read_all(slide)[128:192, 64:128].min() == 255
        assert np.array_equal(read_all(slide), from_openslide(path))
        assert np.array_equal(stored_level(path, 1), from_openslide(path, 1))


def test_a_page_that_is_no_level_is_not_read_for_one(tmp_path):
    path = tmp_path / "a.tiff"
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(SMALL, tile=(64, 64), compression="zlib", metadata=None)
        write_coded_tiles(tiff, SMALL[::-1])
    with open_slide(path, 0.25) as slide:
        assert np.array_equal(read_all(slide), SMALL)


def test_padded_philips_levels_decode_to_openslides_pixels(tmp_path, monkeypatch):
    path = write_philips(tmp_path / "a.tiff", SMALL, 0.25)
    expected = [from_openslide(path, level) for level in range(4)]
    monkeypatch.delattr(openslide.OpenSlide, "read_region")
    for level, pixels in enumerate(expected):
        assert np.array_equal(stored_level(path, level), pixels)


def test_a_finer_level_is_halved_in_place_of_one_that_fits(tmp_path, directly):
    path, fine = tmp_path / "a.tiff", texture(256, 256)
    with tifffile.TiffWriter(path) as tiff:
        write_coded_tiles(tiff, fine, description=APERIO)
        write_coded_tiles(tiff, texture(128, 128, seed=1), subfiletype=1)
    assert difference(directly(path, 2), shrunk(fine, 2)).mean() < 3


def test_real_slides_decode_to_openslides_pixels(data, directly):
    for path in [*sorted(data.glob("slides/*.svs")), data / "formats/skin-aperio.svs"]:
        expected = from_openslide(path, 0, (1000, 1400), (600, 400))
        assert np.array_equal(directly(path, 1, (1000, 1400, 600, 400)), expected), path.name
        assert difference(directly(path, 2, (500, 700, 300, 200)), shrunk(expected, 2)).mean() < 1.5, (
            path.name
        )
