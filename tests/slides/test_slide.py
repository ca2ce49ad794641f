"""Reading at a resolution: where things land, and what colour they have."""

import struct

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from polykaryon.errors import ResolutionError, SlideError
from polykaryon.geometry import Box
from polykaryon.slides import open_slide
from slide_files import difference, read_all, texture, write_svs
from slide_formats import write_dicom, write_leica, write_mirax, write_ndpi, write_philips

SPOT_PX = (1103.0, 171.0)


def write_png(path, pixels, mpp):
    Image.fromarray(pixels).save(path, dpi=(25_400 / mpp,) * 2, compress_level=1)
    return path


KINDS = {
    "thirds.svs": lambda *given: write_svs(*given, levels=(1, 3, 9), tile=240),
    "quarters.svs": lambda *given: write_svs(*given, levels=(1, 4, 16)),
    "lossless.svs": lambda *given: write_svs(*given, levels=(1, 4, 16), lossless=True),
    "oblong.dcm": lambda path, pixels, mpp: write_dicom(path, pixels, (mpp, mpp * 1.2)),
    "padded.tiff": write_philips,
    "a.mrxs": write_mirax,
    "a.ndpi": lambda path, pixels, mpp: write_ndpi(path, pixels[:256, :1280], mpp),
    "a.scn": lambda path, pixels, mpp: write_leica(path, pixels[:268, :1300], mpp),
    "a.png": write_png,
}


def open_each(folders, pixels):
    slides = {
        name: open_slide(write(folders.mktemp("a") / name, pixels, 0.263)) for name, write in KINDS.items()
    }
    yield slides
    for slide in slides.values():
        slide.close()


@pytest.fixture(scope="module")
def grainy(tmp_path_factory):
    """Full of sharp edges, which show the least shift. No level's factor divides the sides."""
    grains = np.random.default_rng(0).integers(0, 2, (39, 186, 1), np.uint8) * 255
    yield from open_each(tmp_path_factory, grains.repeat(7, 0).repeat(7, 1).repeat(3, 2)[:271, :1301])


@pytest.fixture(scope="module")
def spotted(tmp_path_factory):
    y, x = np.indices((271, 1301)) + 0.5
    spot = 255 - 250 * np.exp(-((x - SPOT_PX[0]) ** 2 + (y - SPOT_PX[1]) ** 2) / (2 * 18**2))
    yield from open_each(tmp_path_factory, spot.round().astype(np.uint8)[..., None].repeat(3, 2))


@pytest.mark.parametrize("kind", KINDS)
@given(
    mpp=st.sampled_from([0.25, 0.263, 0.5, 0.526, 1, 1.052, 2, 4, 8]) | st.floats(0.2, 9),
    corner=st.tuples(st.floats(-5, 345), st.floats(-5, 75)),
    size=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    margin=st.integers(1, 90),
)
def test_a_box_equals_the_same_part_of_a_larger_one(grainy, kind, mpp, corner, size, margin):
    box = Box(int(corner[0] / mpp), int(corner[1] / mpp), *size, mpp)
    larger = box.grown(margin)
    assert difference(grainy[kind].read(box), grainy[kind].read(larger)[box.within(larger)]).max() <= 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mpp", [0.2, 0.263, 0.5, 0.8, 1, 2, 2.7, 4])
def test_a_spot_lies_at_the_same_microns_at_every_resolution(spotted, kind, mpp):
    expected_um = np.multiply(SPOT_PX, (0.263, 0.263 * 1.2 if kind == "oblong.dcm" else 0.263))
    box = Box.covering(*(expected_um - 20) / mpp, *(expected_um + 20) / mpp, mpp)
    darkness = np.clip(245.0 - spotted[kind].read(box)[..., 1], 0, None)
    y, x = (np.average(index, weights=darkness) + 0.5 for index in np.indices(box.shape))
    # OpenSlide is told where to read in whole level-0 pixels, which allows half of one.
    assert ((box.x + x) * mpp, (box.y + y) * mpp) == pytest.approx(tuple(expected_um), abs=0.13)


def test_oblong_pixels_keep_both_resolutions(spotted):
    slide = spotted["oblong.dcm"]
    assert slide.mpp == pytest.approx((0.263, 0.3156))
    assert slide.bounds(1) == Box(0, 0, 343, 86, 1)
    assert slide.to_microns(np.array([[1000, 100]]))[0] == pytest.approx((263, 31.56))
    assert slide.to_level0(np.array([[263, 31.56]]))[0] == pytest.approx((1000, 100))


def test_beyond_the_edges_is_white(grainy):
    for slide in grainy.values():
        assert slide.read(Box(-30, -30, 28, 500, 0.5)).min() == 255
        assert slide.read(Box(10**6, 0, 8, 8, 0.5)).min() == 255
        assert slide.read(Box(5, 5, 0, 3, 0.5)).shape == (3, 0, 3)


def test_a_missing_resolution_must_be_given_and_a_stated_one_is_kept(tmp_path):
    with pytest.raises(ResolutionError, match="--mpp"):
        open_slide(write_svs(tmp_path / "a.svs", texture(64, 64), None))
    assert open_slide(tmp_path / "a.svs", 0.4).mpp == (0.4, 0.4)
    assert open_slide(write_svs(tmp_path / "b.svs", texture(64, 64), 0.25), 0.4).mpp == (0.25, 0.25)


@pytest.mark.parametrize("mpp", [0, -0.5, 1e-9, 1e9, float("nan"), float("inf")])
def test_an_impossible_resolution_is_refused(tmp_path, mpp):
    with pytest.raises(ResolutionError, match="--mpp"):
        open_slide(write_svs(tmp_path / "a.svs", texture(64, 64), mpp), mpp)


@pytest.mark.parametrize("dpi", [72, 96, 300, 600, 2400])
@pytest.mark.parametrize("description", ["Aperio", ""])
def test_an_editors_dpi_in_a_tiled_file_is_no_resolution(tmp_path, dpi, description):
    path = tmp_path / "a.tif"
    tifffile.imwrite(
        path, texture(64, 64), tile=(64, 64), resolution=(dpi, dpi), description=description, metadata=None
    )
    with pytest.raises(ResolutionError, match="--mpp"):
        open_slide(path)


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
RED_FOR_BLUE = SRGB.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")


def write_png_with(path, pixels, _mpp, icc):
    Image.fromarray(pixels).save(path, icc_profile=icc)
    return path


@pytest.mark.parametrize(
    ("write", "name"), [(write_svs, "a.svs"), (write_dicom, "a.dcm"), (write_png_with, "a.png")]
)
def test_the_colour_profile_is_applied(tmp_path, write, name):
    pixels = texture(96, 96)
    with open_slide(write(tmp_path / name, pixels, 0.5, icc=RED_FOR_BLUE), 0.5) as slide:
        assert difference(read_all(slide), pixels[..., ::-1]).mean() < 3


def test_an_srgb_profile_changes_nothing(tmp_path):
    pixels = texture(64, 64)
    with open_slide(write_svs(tmp_path / "a.svs", pixels, 0.5, icc=SRGB, lossless=True)) as slide:
        assert np.array_equal(read_all(slide), pixels)


def test_a_tinted_profile_leaves_transparent_pixels_white(tmp_path):
    entry = SRGB.index(b"bXYZ")
    at = int.from_bytes(SRGB[entry + 4 : entry + 8]) + 16
    yellowish = SRGB[:at] + struct.pack(">i", 30_000) + SRGB[at + 4 :]
    pixels = np.full((8, 8, 4), 200, np.uint8)
    pixels[..., 3] = np.repeat([0, 255], 4)
    read = read_all(open_slide(write_png_with(tmp_path / "a.png", pixels, None, yellowish), 0.5))
    assert read[:, :4].min() == 255
    assert read[0, 7, 2] < 180


@pytest.mark.parametrize(("write", "name"), [(write_svs, "a.svs"), (write_png_with, "a.png")])
def test_a_damaged_colour_profile_is_refused(tmp_path, write, name):
    with pytest.raises(SlideError, match="colour profile"):
        open_slide(write(tmp_path / name, texture(64, 64), 0.5, icc=SRGB[:200]), 0.5)
