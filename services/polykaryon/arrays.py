"""Names for the arrays that pass between modules."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

Pixels: TypeAlias = Array
"""Height × width × 3, sRGB, uint8."""

Labels: TypeAlias = Array
"""Height × width instance numbers, with 0 for background."""
