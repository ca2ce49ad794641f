"""The fast path: decode a TIFF's own JPEG tiles, straight to the size that is wanted.

libjpeg-turbo halves an image almost for free while decoding, where OpenSlide decodes in full,
composites, and leaves the resizing to us.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import simplejpeg
import tifffile

from polykaryon.arrays import Pixels
from polykaryon.errors import SlideError
from polykaryon.geometry import Box
from polykaryon.slides.source import shrink

_START = b"\xff\xd8"
_JFIF = b"\xff\xe0"
_MAX_DECODER_REDUCTION = 8


def _adobe_marker(transform: int) -> bytes:
    return b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00" + bytes([transform])


# The TIFF says whether its tiles are RGB or YCbCr. This marker passes that on to the decoder.
_COLOUR_MARKERS = {tifffile.PHOTOMETRIC.RGB: _adobe_marker(0), tifffile.PHOTOMETRIC.YCBCR: _adobe_marker(1)}


class JpegTiles:
    """One level of a pyramid."""

    def __init__(self, path: Path, page: tifffile.TiffPage) -> None:
        self._path = path
        self._height, self._width = page.tilelength, page.tilewidth
        grid = -(-page.imagelength // self._height), -(-page.imagewidth // self._width)
        self._offsets = np.reshape(page.dataoffsets, grid)
        self._lengths = np.reshape(page.databytecounts, grid)
        shared_tables = (page.jpegtables or b"")[2:-2]
        self._header = _START + _COLOUR_MARKERS[tifffile.PHOTOMETRIC(page.photometric)] + shared_tables

    def has(self, box: Box, reduction: int) -> bool:
        """Whether all tiles are stored, and shrink to whole pixels. OpenSlide handles the rest."""
        if self._width % reduction or self._height % reduction:
            return False
        return bool(self._lengths[self._span(box, reduction)].all())

    def read(self, box: Box, reduction: int) -> Pixels:
        height, width = self._height // reduction, self._width // reduction
        rows, columns = span = self._span(box, reduction)
        offsets, lengths = self._offsets[span], self._lengths[span]
        mosaic = np.empty((offsets.shape[0], height, offsets.shape[1], width, 3), np.uint8)
        row = column = 0
        try:
            with self._path.open("rb", buffering=0) as file:
                for (row, column), offset in np.ndenumerate(offsets):
                    file.seek(offset)
                    mosaic[row, :, column] = self._decode(file.read(lengths[row, column]), reduction)
        except (OSError, ValueError) as error:
            x, y = (columns.start + column) * width * box.mpp, (rows.start + row) * height * box.mpp
            raise SlideError(f"the tile at x={x:.0f}, y={y:.0f} cannot be read: {error}") from error
        decoded = Box(columns.start * width, rows.start * height, 0, 0, box.mpp)
        return mosaic.reshape(len(offsets) * height, -1, 3)[box.within(decoded)]

    def _span(self, box: Box, reduction: int) -> tuple[slice, slice]:
        left, top, right, bottom = (edge * reduction for edge in box.edges)
        width, height = self._width, self._height
        return Box.covering(left / width, top / height, right / width, bottom / height, 1).within()

    def _decode(self, tile: bytes, reduction: int) -> Pixels:
        if not tile.startswith(_START):
            raise ValueError("not JPEG data")
        # A JFIF segment would overrule the colour marker.
        start = 4 + int.from_bytes(tile[4:6]) if tile[2:4] == _JFIF else 2
        jpeg = self._header + tile[start:]
        if simplejpeg.decode_jpeg_header(jpeg)[:2] != (self._height, self._width):
            raise ValueError("not the size that the file states")
        first = min(reduction, _MAX_DECODER_REDUCTION)
        # Without `strict`, damaged data decodes to grey and the count would silently fall short.
        pixels = simplejpeg.decode_jpeg(
            jpeg, min_height=self._height // first, min_width=self._width // first, strict=True
        )
        return shrink(pixels, reduction // first)


def jpeg_levels(path: Path, sizes: Sequence[tuple[int, int]]) -> dict[int, JpegTiles]:
    """Return the levels that can be decoded directly. Raises SlideError if the file is cut short."""
    levels: dict[int, JpegTiles] = {}
    try:
        with tifffile.TiffFile(path) as tiff:
            for page in (page.aspage() for page in tiff.pages):
                if np.add(page.dataoffsets, page.databytecounts).max(initial=0) > tiff.filehandle.size:
                    raise SlideError("cut short: some of its pixels lie beyond the end of the file")
                size = page.imagewidth, page.imagelength
                if size in sizes and _is_plain_jpeg(page):
                    levels.setdefault(sizes.index(size), JpegTiles(path, page))
    except (OSError, ValueError) as error:
        raise SlideError(f"damaged or cut short: {error}") from error
    return levels


def _is_plain_jpeg(page: tifffile.TiffPage) -> bool:
    return (
        page.is_tiled
        and page.compression == tifffile.COMPRESSION.JPEG
        and page.photometric in _COLOUR_MARKERS
        and page.planarconfig == tifffile.PLANARCONFIG.CONTIG
        and (page.samplesperpixel, page.bitspersample, page.imagedepth) == (3, 8, 1)
    )
