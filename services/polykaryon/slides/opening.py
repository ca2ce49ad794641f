"""Choose a file's reader, and settle its resolution."""

import stat
from pathlib import Path

import openslide

from polykaryon.errors import ResolutionError, SlideError
from polykaryon.slides.image import ImageSource
from polykaryon.slides.scanned import ScannedSource
from polykaryon.slides.slide import Slide

MAX_SIDE_MM = 200


def open_slide(path: Path | str, mpp: float | None = None) -> Slide:
    """Open a slide or a plain image. `mpp` is used only if the file has no credible resolution.

    Raises SlideError, or its subclass ResolutionError.
    """
    path = Path(path)
    _check_file(path)
    source = ScannedSource(path) if openslide.OpenSlide.detect_format(path) else ImageSource(path)
    resolution = source.mpp or (mpp and (mpp, mpp))
    if not resolution:
        raise ResolutionError("has no credible resolution; give its microns per pixel with --mpp")
    slide = Slide(path, source, resolution)
    if (side_mm := max(slide.bounds(1000).shape)) > MAX_SIDE_MM:
        raise ResolutionError(f"measures {side_mm} mm at {resolution[0]:.3g} µm/px; the limit is {MAX_SIDE_MM} mm")
    return slide


def _check_file(path: Path) -> None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise SlideError("not a file; name the slide files themselves")
        path.open("rb").close()
    except OSError as error:
        raise SlideError(f"cannot be opened: {error.strerror}") from error
    if status.st_size == 0:
        raise SlideError("the file is empty")
