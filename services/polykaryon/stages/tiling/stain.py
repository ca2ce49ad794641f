"""Decides whether a slide is stained with H&E, from counts that add over blocks."""

from collections.abc import Mapping

from polykaryon.arrays import Array, Pixels


def stain_counts(pixels: Pixels, tissue: Array) -> dict[str, int]:
    """Count the tissue pixels of each hue."""
    red, green, blue = pixels[tissue].T
    return {"tissue": len(red), "eosin": int(((green < red) & (green < blue)).sum())}


def is_h_and_e(counts: Mapping[str, int]) -> bool:
    """Whether the summed counts are those of H&E."""
    return 2 * counts.get("eosin", 0) > counts.get("tissue", 0)
