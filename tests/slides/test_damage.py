"""Bad input is one line of SlideError: never wrong pixels, a crash, or noise on standard error."""

import os
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openslide
import psutil
import pytest
import tifffile
from PIL import Image

from polykaryon.errors import SlideError
from polykaryon.geometry import Box
from polykaryon.slides import open_slide
from slide_files import corrupt_tile, difference, overwrite, read_all, texture, tile_bytes, write_svs
from slide_formats import WRITERS, jpeg, write_leica

PIXELS = texture(256, 320)


@pytest.fixture
def refused(capfd, caplog):
    def check(path, cause=None):
        with pytest.raises(SlideError, match=cause) as raised, open_slide(path, 0.25) as slide:
            read_all(slide)
        assert len(str(raised.value).splitlines()) == 1
        assert (capfd.readouterr().err, caplog.text) == ("", "")

    return check


def test_what_is_no_slide_is_refused(tmp_path, refused):
    refused(tmp_path / "absent.svs", "No such file")
    refused(tmp_path / "nul\0.svs", "cannot be opened")
    refused(tmp_path, "not a file")
    os.mkfifo(tmp_path / "pipe.svs")
    refused(tmp_path / "pipe.svs", "not a file")
    (tmp_path / "loop.svs").symlink_to("loop.svs")
    refused(tmp_path / "loop.svs", "cannot be opened")
    (tmp_path / "a.svs").touch()
    refused(tmp_path / "a.svs", "empty")
    for content in (b"<html>Sign in</html>", bytes(4096), bytes(128) + b"DICM" + bytes(64)):
        (tmp_path / "a.svs").write_bytes(content)
        refused(tmp_path / "a.svs", "not a slide")


def plain(**options):
    def write(path, pixels, _mpp):
        Image.fromarray(pixels).save(path, **options)
        return path

    return write


ONE_FILE = {name: WRITERS[name] for name in ("philips.tiff", "leica.scn", "hamamatsu.ndpi", "dicom.dcm")} | {
    "jpeg.svs": write_svs,
    "lossless.svs": lambda *given: write_svs(*given, lossless=True),
    "a.png": plain(),
    "a.jpg": plain(),
    "jpeg.tif": plain(compression="jpeg"),
    "raw.tif": plain(),
    "lzw.tif": plain(compression="tiff_lzw"),
}


@pytest.mark.parametrize("name", ONE_FILE)
def test_a_file_cut_short_anywhere_is_refused(tmp_path, refused, name):
    path = ONE_FILE[name](tmp_path / name, PIXELS, 0.25)
    content = path.read_bytes()
    for length in [3, 6, 20, 200, *np.linspace(400, len(content) - 40, 12, dtype=int)]:
        path.write_bytes(content[:length])
        refused(path)


def test_a_slide_cut_between_its_levels_is_not_read_as_a_plain_image(tmp_path, refused):
    path = write_svs(tmp_path / "a.svs", PIXELS, 0.25)
    with tifffile.TiffFile(path) as tiff:
        second = tiff.pages[1].offset
    os.truncate(path, second)
    refused(path, "cut short")


@pytest.mark.parametrize("side", [60_000, 2**31 - 16])
@pytest.mark.parametrize(
    ("layout", "tags"),
    [({}, (256, 257, 278)), ({"tile": (64, 64)}, (256, 257)), ({"tile": (64, 64)}, (256, 257, 322, 323))],
    ids=["strip", "few-tiles", "one-tile"],
)
def test_a_tiff_that_claims_to_be_huge_is_refused(tmp_path, refused, side, layout, tags):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, PIXELS[:64, :64], compression="zlib", metadata=None, **layout)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for tag in tags:
            tiff.pages.first.tags[tag].overwrite(side, dtype=4)
    refused(path)


@pytest.mark.parametrize("side", [11_000, 2**31 - 1])
def test_a_png_that_claims_to_be_huge_is_refused(tmp_path, refused, side):
    path = plain()(tmp_path / "a.png", PIXELS, None)
    header = b"IHDR" + struct.pack(">II", side, side) + path.read_bytes()[24:29]
    overwrite(path, 12, header + struct.pack(">I", zlib.crc32(header)))
    refused(path, "megapixels")


# Leica's tiles go through OpenSlide, and Aperio's do not.
BOTH_PATHS = pytest.mark.parametrize(
    "write", [lambda *given: write_svs(*given, tile=64), write_leica], ids=["direct", "openslide"]
)
DAMAGE = {
    "blank": lambda tile: bytes(len(tile)),
    "no-header": lambda tile: tile[:2] + bytes(40) + tile[42:],
    "early-end": lambda tile: tile[:-100] + b"\xff\xd9" + tile[-98:],
    "stray-marker": lambda tile: tile[:-100] + b"\xff\xd3" + tile[-98:],
    "bad-codes": lambda tile: tile[:-122] + b"\xff\x00" * 60 + tile[-2:],
    "another-size": lambda tile: jpeg(np.zeros((16, 16, 3), np.uint8)),
    "a-larger-size": lambda tile: jpeg(np.zeros((128, 128, 3), np.uint8), optimize=True),
}


def damage(path, how):
    offset, length = tile_bytes(path, 140, 70)
    overwrite(path, offset, how(path.read_bytes()[offset : offset + length]))
    return path


@BOTH_PATHS
@pytest.mark.parametrize("kind", DAMAGE)
def test_a_corrupt_tile_is_an_error_and_never_grey(tmp_path, refused, write, kind):
    path = damage(write(tmp_path / "a.tif", PIXELS, 0.25), DAMAGE[kind])
    refused(path, "cannot be read")
    with pytest.raises(SlideError), open_slide(path) as slide:
        read_all(slide, 2)


@pytest.mark.parametrize(
    "noise", [lambda n: bytes(n), lambda n: b"\x28\xa2\x8a" * (n // 3)], ids=["zeros", "flat"]
)
def test_garbling_that_still_decodes_is_caught_on_the_fast_path(tmp_path, refused, noise):
    grain = np.random.default_rng(0).integers(0, 255, PIXELS.shape, np.uint8)
    path = write_svs(tmp_path / "a.svs", grain, 0.25, tile=64)
    refused(damage(path, lambda tile: tile[:-1500] + noise(1500)), "x=128, y=64")


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "lzw.tif", "jpeg.tif"])
def test_a_garbled_plain_image_is_refused(tmp_path, refused, name):
    path = ONE_FILE[name](tmp_path / name, PIXELS, 0.25)
    overwrite(path, path.stat().st_size // 2, b"\xff\xd9\xff\xff" * 50)
    refused(path, "damaged")


@BOTH_PATHS
def test_a_bad_tile_spoils_no_other_read_on_any_thread(tmp_path, write):
    path = write(tmp_path / "a.tif", PIXELS, 0.25)
    corrupt_tile(path, 140, 70)

    def error_at(corner):
        box = Box(*corner, 64, 64, 0.25)
        try:
            return difference(slide.read(box), PIXELS[box.within()]).mean()
        except SlideError:
            return None

    with open_slide(path) as slide, ThreadPoolExecutor(4) as threads:
        errors = list(threads.map(error_at, [(128, 64), (0, 0), (192, 128), (64, 64)] * 40))
    assert errors[::4] == [None] * 40
    del errors[::4]
    assert None not in errors
    assert max(errors) < 3


def test_a_slide_deleted_while_open_is_an_error(tmp_path):
    with open_slide(write_svs(tmp_path / "a.svs", PIXELS, 0.25)) as slide:
        slide.path.unlink()
        with pytest.raises(SlideError):
            read_all(slide)
        with pytest.raises(SlideError):
            slide.digest  # noqa: B018


@pytest.mark.parametrize(
    "name", ["A.SVS", "a b [1]*.svs", "line\nbreak.svs", "no suffix", os.fsdecode(b"\xe9.svs")], ids=ascii
)
def test_odd_file_names_are_read(tmp_path, refused, name):
    path = write_svs(tmp_path / "plain.svs", PIXELS, 0.25).rename(tmp_path / name)
    with open_slide(path) as slide:
        assert difference(read_all(slide), PIXELS).mean() < 3
        assert slide.digest
    os.truncate(path, 500)
    refused(path)


@pytest.mark.parametrize("name", [*WRITERS, "A.NDPI", "A.DCM"])
def test_each_format_is_read_from_an_oddly_named_folder(tmp_path, name):
    folder = tmp_path / os.fsdecode(b"caf\xe9 [1]\n")
    folder.mkdir()
    write = WRITERS[{"A.NDPI": "hamamatsu.ndpi", "A.DCM": "dicom.dcm"}.get(name, name)]
    with open_slide(write(folder / name, PIXELS, 0.25)) as slide:
        assert difference(slide.read(Box(0, 0, 320, 256, 0.25)), PIXELS).mean() < 3
        assert slide.digest


def test_a_failed_opening_leaves_nothing_open(tmp_path, monkeypatch):
    paths = [
        write_svs(tmp_path / "uncalibrated.svs", PIXELS, None),
        write_svs(tmp_path / "profile.svs", PIXELS, 0.25, icc=b"not a profile"),
        write_svs(tmp_path / "metre.svs", np.zeros((16, 2400, 3), np.uint8), 99),
        WRITERS["dicom.dcm"](tmp_path / "a.dcm", PIXELS, 0.25).with_suffix(".2.dcm"),
    ]
    (tmp_path / "a.dcm").unlink()
    handles, make = [], openslide.OpenSlide.__init__
    monkeypatch.setattr(
        openslide.OpenSlide, "__init__", lambda *given: handles.append(given[0]) or make(*given)
    )
    for path in paths:
        with pytest.raises(SlideError):
            open_slide(path)
    assert len(handles) == len(paths)
    for handle in handles:
        with pytest.raises(Exception, match="closed slide"):
            handle.read_region((0, 0), 0, (1, 1))
    assert not [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]


def test_openslides_cache_is_not_multiplied_by_handles(tmp_path):
    """Each handle decodes 16 MB of tiles, and would keep them all in a cache of its own."""
    path = write_svs(tmp_path / "a.svs", np.zeros((2048, 2048, 3), np.uint8), 0.25, levels=[1], lossless=True)
    slides, used = [open_slide(path) for _ in range(10)], []
    for slide in slides:
        read_all(slide, 8)
        used.append(psutil.Process().memory_info().rss)
    for slide in slides:
        slide.close()
    assert used[-1] - used[2] < 40e6
