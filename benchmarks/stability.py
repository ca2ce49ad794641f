"""How far the counts move with the way in which the work is divided."""

import subprocess
import time
from pathlib import Path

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


def _resumed(bench: Bench, slide: Path) -> dict[str, int]:
    out = bench.folder()
    command = [COMMAND, "score", slide, "-o", out, "--json"]
    with subprocess.Popen(command) as process:
        while len(list(out.glob("*.zarr/unfinished/multinucleation/*/0/*.done"))) < 10:
            assert process.poll() is None, "it ended before it could be killed"
            time.sleep(0.02)
        process.kill()
    return timed(*command).outcome["counts"]


def _show_counts(label: str, counts: dict[str, int]) -> None:
    show(label, "", ", ".join(f"{counts[key]:,} {name}" for key, name in _SHOWN.items()))


def _compare(label: str, reference: dict[str, int], counts: dict[str, int], target: str) -> None:
    changes = (f"{name} {counts[key] / reference[key] - 1:+.2%}" for key, name in _SHOWN.items())
    show(f"  {label}", f"within {target}", ", ".join(changes))
