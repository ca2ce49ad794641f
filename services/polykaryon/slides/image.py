"""A plain PNG, JPEG or TIFF image, held in memory."""

import warnings
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from polykaryon.arrays import Pixels
from polykaryon.errors import SlideError
from polykaryon.geometry import Box
from polykaryon.slides.digest import digest_files
from polykaryon.slides.resolution import credible
from polykaryon.slides.source import Level, Source, on_white, shrink

MAX_MEGAPIXELS = 100
_MICRONS_PER_INCH = 25_400
_TOO_LARGE = f"a plain image may have {MAX_MEGAPIXELS} megapixels at most; save it as a tiled TIFF"


class ImageSource(Source):
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            # Pillow warns of odd metadata and of size, which is checked here.
            with warnings.catch_warnings(action="ignore"), Image.open(path, "r", ["PNG", "JPEG", "TIFF"]) as image:
                if image.width * image.height > MAX_MEGAPIXELS * 1e6:
                    raise SlideError(_TOO_LARGE)
                self._pixels = on_white(image.convert("RGBA"))
        except UnidentifiedImageError as error:
            raise SlideError("not a slide or an image, or cut short") from error
        except Image.DecompressionBombError as error:
            raise SlideError(_TOO_LARGE) from error
        except (OSError, ValueError, SyntaxError) as error:
            raise SlideError(f"damaged or cut short: {error}") from error
        self.levels = [Level(*image.size, 1)]
        self.bounds = Box(0, 0, *image.size, 1)
        across, down = (_MICRONS_PER_INCH / (float(dpi) or 1) for dpi in image.info.get("dpi", (1, 1)))
        self.mpp = credible(across, down, from_dpi=True)
        self.icc_profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA", "P") else None

    def read(self, level: int, box: Box, reduction: int) -> Pixels:
        return shrink(self._pixels[box.at(1).within()], reduction)

    def digest(self) -> str:
        return digest_files([self._path])

    def close(self) -> None:
        """The file was closed once it was read."""
