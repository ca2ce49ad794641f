"""Measure the exported multinucleated-cell models on the test regions, and print a table."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from polykaryon.arrays import Pixels
from polykaryon.geometry import Box
from polykaryon.inference.embedded import load_model
from polykaryon.inference.model import Model
from polykaryon.slides import open_slide
from polykaryon.stages.multinucleation.giant_cells import MODELS, REACH_UM, Call, find_giant_cells
from polykaryon.stages.multinucleation.nuclei import find_nuclei
from polykaryon.training import command, nuclei
from polykaryon.training.multinucleated_labels import KINDS, MPP, Cell, Region, read_regions
from polykaryon.training.samples import read_rgb, rescale

HALO = round(REACH_UM / MPP)


def _stained(*factors: float) -> Callable[[Pixels], Pixels]:
    table = (255 * (np.arange(256)[:, None] / 255) ** factors).round().astype(np.uint8)
    return lambda pixels: cv2.LUT(pixels, table[None])


def _jpeg(pixels: Pixels, quality: int) -> Pixels:
    decoded: Pixels = simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(pixels, quality, colorsubsampling="420"))
    return decoded


CHANGES: dict[str, Callable[[Pixels], Pixels]] = {
    "shifted by (3, 5) pixels": lambda pixels: np.roll(pixels, (5, 3), (0, 1)),
    "a quarter turn": lambda pixels: np.rot90(pixels).copy(),
    "optical density × 0.8": _stained(0.8, 0.8, 0.8),
    "optical density × 1.25": _stained(1.25, 1.25, 1.25),
    "red × 1.25, green × 0.8": _stained(1.25, 0.8, 1),
    "red × 0.8, green × 1.25": _stained(0.8, 1.25, 1),
    "as a 20× scan: softer, JPEG quality 80": lambda pixels: _jpeg(cv2.GaussianBlur(pixels, (3, 3), 0.5), 80),
    "JPEG quality 60 at 0.5 µm/px": lambda pixels: _jpeg(pixels, 60),
}


@dataclass(frozen=True)
class Found:
    """What lies in a region proper, without its halo."""

    calls: list[Call]
    nuclei: int


def held_out(data: Path) -> Iterator[Region]:
    """Yield the test regions, then tissue from patients that training never saw. Each has a halo."""
    yield from read_regions(data, "test", HALO)
    skin = open_slide(data / "formats" / "skin-aperio.svs")
    box = Box(0, 0, skin.width, skin.height, skin.mpp[0]).at(MPP).aligned(32)
    yield Region("skin-aperio", skin.read(box.grown(HALO)))
    for item in nuclei.annotated(data, "monuseg"):
        if item.image.name.startswith(nuclei.TEST):
            pixels = rescale(read_rgb(item.image), item.mpp / MPP)[:480, :480]
            yield Region("monuseg", np.pad(pixels, [(HALO, HALO)] * 2 + [(0, 0)], constant_values=255))


def find(pixels: Pixels, models: Mapping[str, Model]) -> Found:
    found = find_nuclei(pixels, models["nuclei"])
    calls = [call for call in find_giant_cells(pixels, found, models) if call.accepted]
    owned = [call for call in calls if _owns(pixels, *call.centre)]
    return Found(owned, sum(_owns(pixels, x, y) for x, y in found.centres))


def tally(region: Region, calls: Sequence[Call]) -> Counter[str]:
    """Pair calls with the clear cells that hold their centres. A second call on a cell is false."""
    cells = [cell for cell in region.cells if cell.kind in KINDS and _owns(region.pixels, cell.x, cell.y)]
    # A clear cell centred in the halo belongs to the neighbouring region.
    excused = [cell for cell in region.cells if cell.kind != "lookalike" and cell not in cells]
    counts = Counter(clear=len(cells))
    for call in calls:
        if hits := _holding(cells, call):
            cells.remove(hits[0])
            counts["found"] += 1
        else:
            counts["on unsure" if _holding(excused, call) else "other calls"] += 1
    return counts


def _holding(cells: Sequence[Cell], call: Call) -> list[Cell]:
    return [cell for cell in cells if cell.distance(*call.centre) <= 1]


def _owns(pixels: Pixels, x: float, y: float) -> bool:
    return bool(HALO <= x < pixels.shape[1] - HALO and HALO <= y < pixels.shape[0] - HALO)


def main() -> None:
    folders = command.start(__doc__)
    models = {name: load_model(name, folders.repository) for name in ("nuclei", *MODELS)}
    regions = list(held_out(folders.data))
    totals: dict[str, Counter[str]] = {region.name: Counter() for region in regions}
    for region in regions:
        found = find(region.pixels, models)
        totals[region.name].update(tally(region, found.calls), nuclei=found.nuclei)
    columns = ("nuclei", "clear", "found", "on unsure", "other calls")
    print("slide", *columns, sep=" | ")
    for name, counts in totals.items():
        print(name, *(counts[column] for column in columns), sep=" | ")

    print("\nchange | calls on the giant-cell slides | calls elsewhere")
    for name, change in {"none": lambda pixels: pixels, **CHANGES}.items():
        calls = Counter[bool]()
        for region in regions:
            calls[region.name.startswith("giant")] += len(find(change(region.pixels), models).calls)
        print(name, calls[True], calls[False], sep=" | ")


if __name__ == "__main__":
    main()
