"""Results in words, for a person at a terminal."""

import json
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path

from polykaryon.reports.outcome import Outcome
from polykaryon.reports.output import OutputFolder
from polykaryon.store.documents import Counts, Index
from polykaryon.text import printable
from polykaryon_cli.progress import ProgressBar

_INDICES = {
    "muni1": "epithelial cells",
    "muni2": "cells",
    "muni3": "epithelial cells in tumour",
    "muni4": "cells in tumour",
}
_COUNTS = {
    "cells": "cells",
    "epithelial_cells": "epithelial cells",
    "multinucleated": "multinucleated cells",
}


def show_scoring(
    score_slides: Callable[..., Generator[Outcome, None, None]],
    slides: Sequence[Path],
    output: OutputFolder,
    *,
    as_json: bool = False,
) -> list[Outcome]:
    """Show the progress, and each outcome as it comes."""
    outcomes = []
    with ProgressBar(slides) as bar, closing(score_slides(slides, output, progress=bar.update)) as scoring:
        for outcome in scoring:
            outcomes.append(outcome)
            if outcome.status == "failed":
                bar.tell(f"{outcome.path}: {outcome.reason}")
            if as_json:
                bar.print(json.dumps(outcome.as_json()))
            elif outcome.status != "failed":
                bar.print(_slide(outcome))
    if not as_json:
        print(_run(outcomes, output.scores))
    return outcomes


def _slide(outcome: Outcome) -> str:
    lines = []
    if counts := outcome.counts:
        lines.append(
            f"{outcome.tissue_mm2:.2f} mm² of tissue, {counts.cells:,} cells, "
            f"{counts.epithelial_cells:,} epithelial, {counts.multinucleated:,} of those multinucleated"
        )
    if outcome.reason:
        lines.append(f"No index: {outcome.reason}")
    else:
        lines += [f"MuNI{name[-1]}  {_index(index, _INDICES[name])}" for name, index in outcome.muni]
    lines += [
        f"{name}: {'unknown' if value is None else f'{value:,.6g}'}"
        for name, value in outcome.metrics.items()
    ]
    return "\n  ".join([outcome.slide, *lines, f"Picture: {outcome.picture}"]) + "\n"


def _run(outcomes: Sequence[Outcome], table: Path) -> str:
    statuses = Counter(outcome.status for outcome in outcomes)
    return (
        f"{', '.join(f'{count} {status}' for status, count in statuses.items())}. Table: {printable(table)}"
    )


def comparison(drawn: object, found: Counts) -> str:
    rows = [
        f"{label:22}{getattr(drawn, name):8,}{getattr(found, name):8,}" for name, label in _COUNTS.items()
    ]
    return "\n".join(["", f"{'':22}{'drawn':>8}{'found':>8}", *rows])


def _index(index: Index | None, denominator: str) -> str:
    if index is None:
        return f"unknown: too few {denominator}"
    interval = f"(95%: {index.low * 1e4:.1f} to {index.high * 1e4:.1f})"
    return f"{index.value * 1e4:6.1f} {interval:22} per 10,000 {denominator}"
