"""Which of the resolutions that files claim can be believed."""

import html
import re

from tifffile import TiffPage

from polykaryon.limits import COARSEST_MPP, FINEST_MPP

# Editors write 72 to 2400 dpi (353 to 10.6 µm/px) into images that were never calibrated.
_COARSEST_FROM_DPI = 10.0
_MICRONS = {"nm": 1e-3, "mm": 1e3} | dict.fromkeys(
    ("micron", "microns", "um", "µm", "\N{GREEK SMALL LETTER MU}m", r"\u00b5m"), 1.0
)


def credible(across: float, down: float, *, from_dpi: bool) -> tuple[float, float] | None:
    """Return the microns per pixel, or None if they cannot be a microscope's."""
    coarsest = _COARSEST_FROM_DPI if from_dpi else COARSEST_MPP
    return (across, down) if all(FINEST_MPP <= mpp <= coarsest for mpp in (across, down)) else None


def from_description(page: TiffPage) -> tuple[float, float] | None:
    """Return the credible calibration of an ImageJ or OME TIFF, which TIFF's own units cannot express."""
    try:
        if page.is_imagej:
            unit = dict(re.findall(r"(\w+)=(.*)", page.description))["unit"]
            across, down = (_MICRONS[unit.lower()] / pixels for pixels in page.resolution)
        else:
            attributes = html.unescape(re.findall(r"<(?:\w+:)?Pixels\s[^>]*", page.description)[0])
            ome = dict(re.findall(r"""PhysicalSize(\w+)=["']([^"']*)""", attributes))
            across, down = (float(ome[axis]) * _MICRONS[ome.get(f"{axis}Unit", "um")] for axis in "XY")
    except (LookupError, ValueError, ZeroDivisionError):
        return None
    # Converters turn an editor's dpi into microns too.
    return credible(across, down, from_dpi=True)
