"""Which of the resolutions that files claim can be believed."""

FINEST_MPP = 0.05
COARSEST_MPP = 100.0
# Editors write 72 to 2400 dpi (353 to 10.6 µm/px) into images that were never calibrated.
_COARSEST_FROM_DPI = 10.0


def credible(across: float, down: float, *, from_dpi: bool) -> tuple[float, float] | None:
    """Return the microns per pixel, or None if they cannot be a microscope's."""
    coarsest = _COARSEST_FROM_DPI if from_dpi else COARSEST_MPP
    return (across, down) if all(FINEST_MPP <= mpp <= coarsest for mpp in (across, down)) else None
