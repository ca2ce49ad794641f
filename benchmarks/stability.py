"""How far the counts move when nothing about the tissue has changed."""

import subprocess
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import openslide
import tifffile
from PIL import Image

from benchmarks.bench import COMMAND, Bench, show, timed

_SHOWN = {"cells": "cells", "epithelial_cells": "epithelial", "tumor_cells": "tumour", "multinucleated": "MN"}


def run(bench: Bench) -> None:
    slide = bench.slide(25)
    reference = bench.score(slide).outcome["counts"]
    _show_counts("25 mm², paved", reference)
    for workers in 1, 4:
        _compare(
            f"{workers} at work", reference, bench.score(slide, "--workers", workers).outcome["counts"], "0"
        )
    _compare("killed and resumed", reference, _resumed(bench, slide), "0")
    for side in 512, 4096:
        _compare(
            f"blocks of {side} px",
            reference,
            bench.score(slide, "--block-size", side).outcome["counts"],
            "0.1%",
        )

    # Paving has sharp seams, so the tissue is moved and rescanned on the real slides instead.
    fine = [
        path
        for path in bench.real_slides
        if float(openslide.OpenSlide(path).properties["openslide.mpp-x"]) < 0.3
    ]
    reference = _pooled(bench, fine, lambda image: image, 1)
    _show_counts(f"{len(fine)} real slides, pooled", reference)
    for x, y in (37, 91), (1001, 514):
        moved = _pooled(bench, fine, lambda image, x=x, y=y: _shifted(image, x, y), 1)
        _compare(f"shifted by {x}, {y} px", reference, moved, "1%")
    _compare(
        "at half the resolution", reference, _pooled(bench, fine, lambda image: image.reduce(2), 2), "3%"
    )


def _resumed(bench: Bench, slide: Path) -> dict[str, int]:
    out = bench.folder()
    command = [COMMAND, "score", slide, "-o", out, "--json"]
    with subprocess.Popen(command) as process:
        while len(list(out.glob("*.zarr/unfinished/multinucleation/*/0/*.done"))) < 10:
            assert process.poll() is None, "it ended before it could be killed"
            time.sleep(0.02)
        process.kill()
    return timed(*command).outcome["counts"]


def _shifted(image: Image.Image, x: int, y: int) -> Image.Image:
    moved = Image.new("RGB", (image.width + x, image.height + y), "white")
    moved.paste(image, (x, y))
    return moved


def _pooled(bench: Bench, slides: list[Path], change: Callable, coarser: int) -> dict[str, int]:
    total = Counter()
    for path in slides:
        with openslide.OpenSlide(path) as slide:
            mpp = float(slide.properties["openslide.mpp-x"]) * coarser
            image = change(slide.read_region((0, 0), 0, slide.dimensions).convert("RGB"))
        changed = bench.scratch / "changed.svs"
        options = {
            "tile": (256, 256),
            "compression": "jpeg",
            "compressionargs": {"level": 90},
            "metadata": None,
        }
        with tifffile.TiffWriter(changed) as tiff:
            for level in image, image.reduce(4):
                tiff.write(np.asarray(level), description=f"Aperio\n|MPP = {mpp}", **options)
        total.update(bench.score(changed).outcome["counts"])
    return total


def _show_counts(label: str, counts: dict[str, int]) -> None:
    show(label, "", ", ".join(f"{counts[key]:,} {name}" for key, name in _SHOWN.items()))


def _compare(label: str, reference: dict[str, int], counts: dict[str, int], target: str) -> None:
    changes = (f"{name} {counts[key] / reference[key] - 1:+.2%}" for key, name in _SHOWN.items())
    show(f"  {label}", f"within {target}", ", ".join(changes))
