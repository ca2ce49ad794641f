"""A whole-slide file, in any format that OpenSlide knows."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

import openslide
from PIL import Image, ImageCms

from polykaryon.arrays import Pixels
from polykaryon.errors import SlideError
from polykaryon.geometry import Box
from polykaryon.limits import MAX_IMAGE_MEGAPIXELS
from polykaryon.slides.jpeg_tiles import jpeg_levels
from polykaryon.slides.parts import check_whole, files_of
from polykaryon.slides.resolution import credible
from polykaryon.slides.source import Level, Source, blank, on_white, shrink
from polykaryon.slides.tiff import Tiff

# In these, a level is one TIFF page with no overlap or offset, so its tiles can be decoded directly.
_PLAIN_TIFF_VENDORS = ("aperio", "generic-tiff", "philips")
_PIECE_PX = 256
"""OpenSlide is asked for this much at a time, so that a coarse read of a fine level stays small."""
_CACHE = openslide.OpenSlideCache(32 << 20)
"""One for the process. Each handle would otherwise fill one of its own."""


class ScannedSource(Source):
    def __init__(self, path: Path, tiff: Tiff | None) -> None:
        self._path = path
        self._handle = self._open()
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            try:
                self._describe()
                self.files = list(files_of(path, self._properties))
                check_whole(path, self._handle)
            except (OSError, openslide.OpenSlideError) as error:
                raise _damaged(error) from error
            on_failure.pop_all()
        plain = self._properties["openslide.vendor"] in _PLAIN_TIFF_VENDORS
        self._direct = jpeg_levels(path, tiff.pyramid) if tiff and plain else {}

    def _describe(self) -> None:
        # A name that is not UTF-8 is listed, but cannot be looked up.
        listed = self._handle.properties
        properties = self._properties = {key: listed[key] for key in listed if key in listed}
        sizes, self._scales = self._handle.level_dimensions, self._handle.level_downsamples
        self.levels = [_level(size, scale, sizes[0]) for size, scale in zip(sizes, self._scales, strict=True)]
        for level in range(len(sizes)):
            width, height = (
                int(properties.get(f"openslide.level[{level}].tile-{side}", 0))
                for side in ("width", "height")
            )
            # OpenSlide ends the process if it cannot allocate a tile.
            if width * height > MAX_IMAGE_MEGAPIXELS * 1e6:
                raise SlideError(f"damaged: it claims tiles of {width} × {height} pixels")
        whole = {"x": 0, "y": 0, "width": sizes[0][0], "height": sizes[0][1]}
        bounds = {key: int(properties.get(f"openslide.bounds-{key}", value)) for key, value in whole.items()}
        self.bounds = Box(**bounds, mpp=1) & Box(**whole, mpp=1)
        across, down = (float(properties.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
        self.mpp = credible(across, down, from_dpi=properties["openslide.vendor"] == "generic-tiff")
        try:
            profile = self._handle.color_profile
        except (OSError, ImageCms.PyCMSError) as error:
            raise SlideError(f"its colour profile is damaged: {error}") from error
        self.icc_profile = profile.tobytes() if profile else None

    def read(self, level: int, box: Box, reduction: int) -> Pixels:
        through_openslide = partial(self._read_pieces, level, reduction)
        tiles = self._direct.get(level)
        if tiles and tiles.divide_by(reduction):
            return tiles.read(box, reduction, through_openslide)
        return through_openslide(box)

    def shrinks_cheaply(self, level: int) -> bool:
        return level in self._direct

    def _read_pieces(self, level: int, reduction: int, box: Box) -> Pixels:
        side, scale = max(1, _PIECE_PX // reduction), self._scales[level] * reduction
        pixels = blank(box)
        for piece in box.split(side):
            # At a fractional scale OpenSlide shifts a region by part of a pixel, according to where
            # it starts. Starting on a fixed grid gives a pixel the same value in every box.
            start = piece if scale.is_integer() else piece.aligned(side)
            asked = piece | Box(start.x, start.y, 0, 0, box.mpp)
            corner = round(asked.x * scale), round(asked.y * scale)
            region = self._read_region(corner, level, (asked.width * reduction, asked.height * reduction))
            pixels[piece.within(box)] = shrink(on_white(region), reduction)[piece.within(asked)]
        return pixels

    def _read_region(self, corner: tuple[int, int], level: int, size: tuple[int, int]) -> Image.Image:
        try:
            return self._handle.read_region(corner, level, size)
        except openslide.OpenSlideError:
            # After one error a handle fails every read, so this one may be another thread's.
            self._handle = self._open()
        try:
            with self._open() as unshared:
                return unshared.read_region(corner, level, size)
        except openslide.OpenSlideError as error:
            raise SlideError(f"cannot be read near x={corner[0]}, y={corner[1]}: {_line(error)}") from error

    def _open(self) -> openslide.OpenSlide:
        try:
            handle = openslide.OpenSlide(self._path)
        except openslide.OpenSlideError as error:
            raise _damaged(error) from error
        handle.set_cache(_CACHE)
        return handle

    def close(self) -> None:
        self._handle.close()


def _level(size: tuple[int, int], scale: float, finest: tuple[int, int]) -> Level:
    """OpenSlide divides the levels' sizes, which were rounded. On a long slide that drifts by pixels."""
    whole = round(scale)
    fits = whole > 0 and all(abs(full / whole - side) < 1 for full, side in zip(finest, size, strict=True))
    return Level(*size, whole if fits else scale)


def _damaged(error: Exception) -> SlideError:
    return SlideError(f"damaged, cut short or missing a part: {_line(error)}")


def _line(error: Exception) -> str:
    """OpenSlide quotes file names, which may hold line breaks."""
    return " ".join(str(error).split())
