"""Plain images, as users save them."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from polykaryon.errors import ResolutionError, SlideError
from polykaryon.slides import open_slide
from slide_files import difference, read_all, texture

RGB = texture(70, 90)
GREY = RGB[..., 1]
LAYOUTS = pytest.mark.parametrize(
    "layout", [{"rowsperstrip": 16}, {"tile": (32, 32)}], ids=["strips", "tiles"]
)


def read(path):
    with open_slide(path, 0.5) as slide:
        return read_all(slide)


def deep(pixels):
    return pixels.astype(np.uint16) * 257


@pytest.mark.parametrize(
    "name",
    ["RGB.png", "RGBA.png", "P.png", "RGB.jpg", "CMYK.jpg", "RGB.tif", "P.tif", "CMYK.tif", "RGB.JPEG"],
)
def test_colour_modes_read_as_rgb(tmp_path, name):
    image = Image.fromarray(RGB).convert(name.split(".")[0], palette=Image.Palette.ADAPTIVE)
    image.save(tmp_path / name, **{"quality": 98, "subsampling": 0} if "tif" not in name else {})
    assert difference(read(tmp_path / name), RGB).mean() < 3


@pytest.mark.parametrize("name", ["L.png", "LA.png", "L.jpg"])
def test_grey_fills_all_three_channels(tmp_path, name):
    Image.fromarray(GREY).convert(name.split(".")[0]).save(tmp_path / name, quality=98)
    assert difference(read(tmp_path / name), GREY[..., None]).max() <= 2


@pytest.mark.parametrize("pixels", [RGB, GREY], ids=["rgb", "grey"])
def test_a_16_bit_png_is_scaled(tmp_path, pixels):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep(pixels)))
    assert difference(read(tmp_path / "a.png"), np.atleast_3d(pixels)).max() <= 1


TIFFS = {
    "lzw": (RGB, {"compression": "lzw"}, RGB),
    "jpeg": (RGB, {"compression": "jpeg", "compressionargs": {"level": 98}}, RGB),
    "bigtiff": (RGB, {"bigtiff": True}, RGB),
    "planes": (np.moveaxis(RGB, 2, 0), {"photometric": "rgb", "planarconfig": "separate"}, RGB),
    "16-bit": (deep(RGB), {}, RGB),
    "16-bit-planes": (deep(np.moveaxis(RGB, 2, 0)), {"photometric": "rgb", "planarconfig": "separate"}, RGB),
    "16-bit-big-endian": (deep(RGB) & 0xFF00, {"byteorder": ">"}, RGB),
    "grey": (GREY, {}, GREY),
    "grey-16-bit": (deep(GREY), {}, GREY),
    "grey-16-bit-big-endian": (deep(GREY) & 0xFF00, {"byteorder": ">"}, GREY),
    "white-is-zero": (255 - GREY, {"photometric": "miniswhite"}, GREY),
}


@LAYOUTS
@pytest.mark.parametrize("kind", TIFFS)
def test_a_tiff_reads_the_same_however_it_is_stored(tmp_path, capfd, kind, layout):
    stored, options, expected = TIFFS[kind]
    tifffile.imwrite(tmp_path / "a.tif", stored, **options, **layout)
    assert difference(read(tmp_path / "a.tif"), np.atleast_3d(expected)).mean() < 2
    assert capfd.readouterr().err == ""


@LAYOUTS
def test_transparent_pixels_are_white(tmp_path, layout):
    black = np.zeros((8, 9, 4), np.uint8)
    black[..., 3] = np.repeat([0, 128, 255], 3)
    Image.fromarray(black).save(tmp_path / "a.png")
    tifffile.imwrite(tmp_path / "a.tif", black, extrasamples=["unassalpha"], **layout)
    for name in ("a.png", "a.tif"):
        assert read(tmp_path / name)[0, ::3, 0].tolist() == [255, 127, 0]


@LAYOUTS
@pytest.mark.parametrize(
    "pixels", [RGB.astype(np.uint16) * 16, GREY.astype(np.float32) / 255], ids=["12-bit", "float"]
)
def test_an_unknown_range_of_values_is_refused(tmp_path, pixels, layout):
    tifffile.imwrite(tmp_path / "a.tif", pixels, **layout)
    with pytest.raises(SlideError, match="save it as 8-bit RGB"):
        read(tmp_path / "a.tif")


@pytest.mark.parametrize(
    "options", [{"imagej": True}, {"ome": True}, {"ome": True, "tile": (32, 32)}], ids=str
)
def test_one_channel_of_a_stack_does_not_pass_for_the_image(tmp_path, options):
    channels = np.moveaxis(RGB, 2, 0)
    tifffile.imwrite(
        tmp_path / "a.tif", channels, photometric="minisblack", metadata={"axes": "CYX"}, **options
    )
    with pytest.raises(SlideError, match="save it as RGB"):
        read(tmp_path / "a.tif")


@pytest.mark.parametrize("unit", ["micron", "um", "\\u00B5m"])
def test_imagej_microns_are_read(tmp_path, unit):
    tifffile.imwrite(tmp_path / "a.tif", RGB, imagej=True, resolution=(4, 2), metadata={"unit": unit})
    assert open_slide(tmp_path / "a.tif").mpp == (0.25, 0.5)


@LAYOUTS
@pytest.mark.parametrize(("unit", "size"), [(None, 0.25), ("µm", 0.25), ("nm", 250), ("mm", 0.00025)])
def test_ome_microns_are_read(tmp_path, layout, unit, size):
    sizes = {"PhysicalSizeX": size, "PhysicalSizeY": 2 * size}
    units = {"PhysicalSizeXUnit": unit, "PhysicalSizeYUnit": unit} if unit else {}
    tifffile.imwrite(tmp_path / "a.ome.tif", RGB, metadata=sizes | units, **layout)
    assert open_slide(tmp_path / "a.ome.tif").mpp == pytest.approx((0.25, 0.5))


@LAYOUTS
def test_pixels_per_centimetre_are_read(tmp_path, layout):
    tifffile.imwrite(
        tmp_path / "a.tif", RGB, resolution=(40_000, 20_000), resolutionunit="centimeter", **layout
    )
    assert open_slide(tmp_path / "a.tif").mpp == pytest.approx((0.25, 0.5))


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
@pytest.mark.parametrize("options", [{}, {"dpi": (72, 72)}, {"dpi": (300, 300)}], ids=str)
def test_an_uncalibrated_image_asks_for_its_resolution(tmp_path, name, options):
    Image.fromarray(RGB).save(tmp_path / name, **options)
    with pytest.raises(ResolutionError, match="--mpp"):
        open_slide(tmp_path / name)


def test_drawing_on_what_was_read_leaves_the_image_alone(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png")
    with open_slide(tmp_path / "a.png", 0.5) as slide:
        read_all(slide)[:] = 0
        assert np.array_equal(read_all(slide), RGB)
