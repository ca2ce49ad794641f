"""What it costs to have one area of tissue on many small slides."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dask.system import CPU_COUNT

from benchmarks.bench import COMMAND, Bench, show, timed
from benchmarks.scoring import median

_SLIDES = 50
_SQUARE_MM2, _SIDES = 0.256**2, (4, 6)
"""Slides are paved with a whole number of these squares on a side."""


def run(bench: Bench) -> None:
    for side in _SIDES:
        folder = _small_slides(bench, mm2 := side**2 * _SQUARE_MM2)
        whole = bench.slide(round(_SLIDES * mm2))
        commands = {
            "one slide": ("score", whole),
            "score": ("score", *sorted(folder.iterdir())),
            "cohort score": ("cohort", "score", folder),
        }
        # In turns, so that a slow minute of the machine falls on each.
        rounds = [
            [timed(COMMAND, *words, "-o", bench.folder()) for words in commands.values()] for _ in range(3)
        ]
        one, *many = runs = [median(each) for each in zip(*rounds, strict=True)]
        for label, taken in zip(list(commands)[1:], many, strict=True):
            show(
                f"{_SLIDES} × {mm2:.1f} mm²: {label} / one slide",
                f"{taken.seconds / one.seconds:.2f}",
                "at most 1.2",
            )
        for label, taken in zip(commands, runs, strict=True):
            idle = 1 - taken.core_seconds / (CPU_COUNT * taken.seconds)
            details = f"{taken.core_seconds:.1f} core-seconds, {idle:.0%} idle, {taken.peak_mb:.0f} MB"
            show(f"  {label}", f"{taken.seconds:.1f} s", details)
        again = (COMMAND, *commands["cohort score"], "-o", bench.folder())
        show("  cohort score, when all is done", f"{[timed(*again) for _ in range(2)][1].seconds:.1f} s")


def _small_slides(bench: Bench, mm2: float) -> Path:
    """Each has other tissue."""
    (folder := bench.slides / f"{_SLIDES}x{mm2:.1f}mm2").mkdir(exist_ok=True)

    def make(seed: int) -> None:
        if not (path := folder / f"{seed:02}.svs").exists():
            options = "--mm2", mm2, "--seed", seed, *bench.real_slides
            timed(
                sys.executable,
                bench.shared / "tools" / "make_slide.py",
                made := bench.scratch / path.name,
                *options,
            )
            made.rename(path)

    with ThreadPoolExecutor(CPU_COUNT) as pool:
        list(pool.map(make, range(_SLIDES)))
    return folder
