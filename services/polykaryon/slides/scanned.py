"""A whole-slide file, in any format that OpenSlide knows."""

from pathlib import Path

import openslide

from polykaryon.arrays import Pixels
from polykaryon.errors import SlideError
from polykaryon.geometry import Box
from polykaryon.slides.digest import digest_files
from polykaryon.slides.jpeg_tiles import JpegTiles, jpeg_levels
from polykaryon.slides.resolution import credible
from polykaryon.slides.source import Level, Source, blank, on_white, shrink

# In these, a level is one TIFF page with no overlap or offset, so its tiles can be decoded directly.
_PLAIN_TIFF_VENDORS = ("aperio", "generic-tiff")
_PIECE_PX = 1024
"""OpenSlide is asked for this much at a time, so that a coarse read of a fine level stays small."""


class ScannedSource(Source):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._handle = self._open()
        properties = self._properties = dict(self._handle.properties)
        self._vendor = properties["openslide.vendor"]
        sizes = self._handle.level_dimensions
        self.levels = [Level(*size, scale) for size, scale in zip(sizes, self._handle.level_downsamples, strict=True)]
        whole = {"x": 0, "y": 0, "width": sizes[0][0], "height": sizes[0][1]}
        bounds = {key: int(properties.get(f"openslide.bounds-{key}", value)) for key, value in whole.items()}
        self.bounds = Box(**bounds, mpp=1) & Box(**whole, mpp=1)
        across, down = (float(properties.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
        self.mpp = credible(across, down, from_dpi=self._vendor == "generic-tiff")
        try:
            profile = self._handle.color_profile
        except (OSError, openslide.OpenSlideError) as error:
            raise SlideError(f"its colour profile is damaged: {error}") from error
        self.icc_profile = profile.tobytes() if profile else None
        self._direct: dict[int, JpegTiles] = {}
        if self._vendor in _PLAIN_TIFF_VENDORS:
            self._direct = jpeg_levels(path, sizes)

    def read(self, level: int, box: Box, reduction: int) -> Pixels:
        tiles = self._direct.get(level)
        if tiles and tiles.has(box, reduction):
            return tiles.read(box, reduction)
        pixels = blank(box)
        for piece in box.split(max(1, _PIECE_PX // reduction)):
            pixels[piece.within(box)] = self._read_piece(level, piece, reduction)
        return pixels

    def _read_piece(self, level: int, piece: Box, reduction: int) -> Pixels:
        corner = round(piece.x * piece.mpp), round(piece.y * piece.mpp)
        try:
            region = self._handle.read_region(corner, level, (piece.width * reduction, piece.height * reduction))
        except openslide.OpenSlideError as error:
            # After one error, a handle fails every later read.
            self._handle = self._open()
            raise SlideError(f"cannot be read near x={corner[0]}, y={corner[1]}: {error}") from error
        return shrink(on_white(region), reduction)

    def _open(self) -> openslide.OpenSlide:
        try:
            return openslide.OpenSlide(self._path)
        except openslide.OpenSlideError as error:
            raise SlideError(f"damaged, cut short or missing a part: {error}") from error

    def digest(self) -> str:
        parts = sorted(self._path.with_suffix("").glob("*")) if self._vendor == "mirax" else []
        # The other multi-file formats are told apart by OpenSlide's hash and the levels present.
        summary = f"{self._properties.get('openslide.quickhash-1')} {self.levels}"
        return digest_files([self._path, *filter(Path.is_file, parts)], summary)

    def close(self) -> None:
        self._handle.close()
