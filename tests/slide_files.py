"""Write small Aperio slides, and damage them."""

from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from polykaryon.geometry import Box


def pyramid(pixels, levels):
    """Shrink by each factor, dropping the odd pixels at the right and bottom as scanners do."""
    image = Image.fromarray(pixels)
    return [np.asarray(image.reduce(n, (0, 0, image.width // n * n, image.height // n * n))) for n in levels]


def write_svs(
    path, pixels, mpp, *, tile=256, levels=(1, 4), quality=90, subsampling=(2, 2), icc=None, lossless=False
):
    """Write RGB `pixels` as a slide, and return its path.

    `mpp=None` leaves the resolution out. `tile` is a side, or rows and columns.
    `subsampling=None` stores RGB in the JPEG tiles where the default stores YCbCr.
    """
    coding = {
        "compression": "jpeg",
        "compressionargs": {"level": quality, "outcolorspace": "YCBCR" if subsampling else "RGB"},
        "subsampling": subsampling,
    }
    with tifffile.TiffWriter(path) as tiff:
        for level in pyramid(pixels, levels):
            tiff.write(
                level,
                photometric="rgb",
                tile=(tile, tile) if isinstance(tile, int) else tile,
                description="Aperio Image Library\nsynthetic" + (f"|MPP = {mpp}" if mpp else ""),
                iccprofile=icc,
                metadata=None,
                **({"compression": "zlib"} if lossless else coding),
            )
    return Path(path)


def tile_bytes(path, x, y):
    """Return the offset and length of the level-0 tile that holds this pixel."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        index = y // page.tilelength * page.chunked[1] + x // page.tilewidth
        return page.dataoffsets[index], page.databytecounts[index]


def overwrite(path, offset, content):
    with Path(path).open("r+b") as file:
        file.seek(offset)
        file.write(content)


def corrupt_tile(path, x, y):
    """Garble the middle of the level-0 tile that holds this pixel, in place."""
    offset, length = tile_bytes(path, x, y)
    overwrite(path, offset + length // 2, b"\xff\xd9\x00\xff" * (length // 16))


def texture(height, width, seed=0):
    """Return smooth, pinkish pixels that differ everywhere and compress well."""
    rng = np.random.default_rng(seed)
    coarse = rng.integers((150, 40, 110), (250, 160, 220), (height // 24 + 2, width // 24 + 2, 3), np.uint8)
    return np.array(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC))


def read_all(slide, reduction=1):
    """Read from the slide's corner to its far edges, at a multiple of its own resolution."""
    return slide.read(Box(0, 0, slide.width, slide.height, slide.mpp[0]).at(slide.mpp[0] * reduction))


def difference(pixels, expected):
    return np.abs(np.asarray(pixels, int) - expected)
