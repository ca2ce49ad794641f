"""How far the counts move when the same tissue is stained, scanned or stored in another way."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import openslide
import tifffile

from benchmarks.bench import COMMAND, Bench, show, timed
from polykaryon.store.catalog import CELLS
from polykaryon.store.result import Result

_SHOWN = {
    "cells": "cells",
    "epithelial_cells": "epithelial",
    "tumor_cells": "tumour",
    "multinucleated": "epithelial MN",
    "calls": "all MN",
}
_LEAST_CELLS = 1000


@dataclass(frozen=True)
class Change:
    apply: Callable[[np.ndarray], np.ndarray] = lambda pixels: pixels
    quality: int = 90
    to_20x: bool = False


def _stained(*factors: float) -> Change:
    table = (255 * (np.arange(256)[:, None] / 255) ** factors).round().astype(np.uint8)
    return Change(lambda pixels: cv2.LUT(pixels, table[None]))


def _shifted(x: int, y: int) -> Change:
    return Change(
        lambda pixels: cv2.copyMakeBorder(pixels, y, 0, x, 0, cv2.BORDER_CONSTANT, value=(255,) * 3)
    )


CHANGES = {
    "as they are": Change(),
    "shifted by 37, 91 px": _shifted(37, 91),
    "a quarter turn": Change(lambda pixels: cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE)),
    "a 20× scan": Change(to_20x=True),
    "JPEG quality 60": Change(quality=60),
    "optical density × 0.8": _stained(0.8, 0.8, 0.8),
    "optical density × 1.25": _stained(1.25, 1.25, 1.25),
    "red × 1.25, green × 0.8": _stained(1.25, 0.8, 1),
    "red × 0.8, green × 1.25": _stained(0.8, 1.25, 1),
    "blue × 1.25, the others × 0.8": _stained(0.8, 0.8, 1.25),
    "blue × 0.8, the others × 1.25": _stained(1.25, 1.25, 0.8),
}


def run(bench: Bench) -> None:
    """Paving has sharp seams, so this uses the real slides, and one that no model was trained on."""
    slides = [*bench.real_slides, bench.shared / "data" / "formats" / "skin-aperio.svs"]
    folders = {label: bench.folder() for label in CHANGES}
    for path in slides:
        with openslide.OpenSlide(path) as slide:
            mpp = float(slide.properties["openslide.mpp-x"])
            pixels = np.asarray(slide.read_region((0, 0), 0, slide.dimensions).convert("RGB"))
        for label, change in CHANGES.items():
            _write(folders[label] / path.name, pixels, mpp, change)
    before = None
    for label, folder in folders.items():
        after = _counts(bench, [folder / path.name for path in slides])
        pooled = sum(after, Counter())
        if before is None:
            before = after
            show(
                f"{len(slides)} slides, {label}",
                "",
                ", ".join(f"{pooled[k]:,} {n}" for k, n in _SHOWN.items()),
            )
            continue
        show(f"  {label}", "pooled", _changes(sum(before, Counter()), pooled, *_SHOWN))
        worst = (
            max(
                (
                    new[key] / old[key] - 1
                    for old, new in zip(before, after, strict=True)
                    if old[key] > _LEAST_CELLS
                ),
                key=abs,
            )
            for key in ("cells", "epithelial_cells")
        )
        show("", "worst slide", "cells {:+.1%}, epithelial {:+.1%}".format(*worst))
        show("", "unseen slide", _changes(before[-1], after[-1], "cells", "epithelial_cells"))
        show("", "left out", f"{pooled['excluded_mm2']:g} mm², {pooled['not H&E']} slides as not H&E")


def _write(path: Path, pixels: np.ndarray, mpp: float, change: Change) -> None:
    pixels = change.apply(pixels)
    if change.to_20x and mpp < 0.3:
        pixels, mpp = _reduced(pixels, 2), mpp * 2
    options = {"tile": (256, 256), "compression": "jpeg", "compressionargs": {"level": change.quality}}
    with tifffile.TiffWriter(path) as tiff:
        for level in pixels, _reduced(pixels, 4):
            tiff.write(level, description=f"Aperio\n|MPP = {mpp}", metadata=None, **options)


def _reduced(pixels: np.ndarray, times: int) -> np.ndarray:
    return cv2.resize(pixels, None, fx=1 / times, fy=1 / times, interpolation=cv2.INTER_AREA)


def _counts(bench: Bench, slides: list[Path]) -> list[Counter]:
    lines = timed(COMMAND, "score", *slides, "-o", bench.folder(), "--json").printed.splitlines()
    return [
        Counter(
            outcome["counts"]
            | {
                "calls": int(Result(outcome["result"]).table(CELLS)["multinucleated"].to_numpy().sum()),
                "excluded_mm2": outcome["excluded_mm2"],
                "not H&E": int(not outcome["h_and_e"]),
            }
        )
        for outcome in map(json.loads, lines)
    ]


def _changes(before: Counter, after: Counter, *keys: str) -> str:
    return ", ".join(f"{_SHOWN[key]} {after[key] / before[key] - 1:+.1%}" for key in keys)
