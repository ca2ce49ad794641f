"""The fast path: decode a TIFF's own JPEG tiles, straight to the size that is wanted.

libjpeg-turbo halves an image almost for free while decoding, where OpenSlide decodes in full,
composites, and leaves the resizing to us.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, TiffPage

from polykaryon.arrays import Pixels
from polykaryon.errors import SlideError
from polykaryon.geometry import Box
from polykaryon.slides import jpeg
from polykaryon.slides.source import WHITE, shrink


class JpegTiles:
    """One level of a pyramid."""

    def __init__(self, path: Path, page: TiffPage) -> None:
        self._path = path
        self._size = page.imagelength, page.imagewidth
        self._height, self._width = page.tilelength, page.tilewidth
        grid = -(-page.imagelength // self._height), -(-page.imagewidth // self._width)
        self._offsets = np.reshape(page.dataoffsets, grid)
        self._lengths = np.reshape(page.databytecounts, grid)
        # As in OpenSlide, the TIFF decides the colour space, whatever its tiles say.
        colours = jpeg.colour_marker(ycbcr=page.photometric == PHOTOMETRIC.YCBCR)
        self._header = jpeg.START + colours + jpeg.without_colour_markers((page.jpegtables or b"")[2:-2])

    def divide_by(self, reduction: int) -> bool:
        """Whether tiles shrink to whole pixels."""
        return self._width % reduction == self._height % reduction == 0

    def read(self, box: Box, reduction: int, otherwise: Callable[[Box], Pixels]) -> Pixels:
        """Raises SlideError. `otherwise` reads any tile that is absent, or too odd to decode here."""
        height, width = self._height // reduction, self._width // reduction
        left, top, right, bottom = box.edges
        span = Box.covering(left / width, top / height, right / width, bottom / height, 1)
        mosaic = np.empty((span.height, height, span.width, width, 3), np.uint8)
        row, column = span.y, span.x
        try:
            with self._path.open("rb", buffering=0) as file:
                for down, across in np.ndindex(span.shape):
                    row, column = span.y + down, span.x + across
                    file.seek(self._offsets[row, column])
                    pixels = self._decode(file.read(self._lengths[row, column]), row, column, reduction)
                    if pixels is None:
                        pixels = otherwise(Box(column * width, row * height, width, height, box.mpp))
                    mosaic[down, :, across] = pixels
        except (OSError, jpeg.DamagedJpegError) as error:
            x, y = column * width * box.mpp, row * height * box.mpp
            raise SlideError(f"the tile at x={x:.0f}, y={y:.0f} cannot be read: {error}") from error
        decoded = Box(span.x * width, span.y * height, 0, 0, box.mpp)
        return mosaic.reshape(span.height * height, -1, 3)[box.within(decoded)]

    def _decode(self, tile: bytes, row: int, column: int, reduction: int) -> Pixels | None:
        stream = self._header + jpeg.without_colour_markers(tile[2:])
        header = jpeg.header(stream)
        if not (header and header[:2] == (self._height, self._width) and tile.startswith(jpeg.START)):
            return None
        rows = min(self._height, self._size[0] - row * self._height)
        columns = min(self._width, self._size[1] - column * self._width)
        # Beyond the level's edge a tile holds padding, often black, which must not be averaged in.
        ragged = rows % reduction or columns % reduction
        first = 1 if ragged else min(reduction, header[2])
        pixels = jpeg.decode(stream, self._height // first, self._width // first)
        if pixels is None:
            return None
        if ragged:
            pixels[rows:] = pixels[:, columns:] = WHITE
        return shrink(pixels, reduction // first)


def jpeg_levels(path: Path, pages: Sequence[TiffPage]) -> dict[int, JpegTiles]:
    """Return those of a pyramid's levels that can be decoded directly."""
    levels = {}
    for level, page in enumerate(pages):
        if _is_plain_jpeg(page):
            levels[level] = JpegTiles(path, page)
        # Where an Aperio scanner dropped a tile, the coarser ones over it are wrong. OpenSlide redraws them.
        if pages[0].description.startswith("Aperio") and not all(page.databytecounts):
            break
    return levels


def _is_plain_jpeg(page: TiffPage) -> bool:
    return (
        page.compression == COMPRESSION.JPEG
        and page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
        and page.planarconfig == PLANARCONFIG.CONTIG
        and (page.samplesperpixel, page.bitspersample, page.imagedepth) == (3, 8, 1)
    )
