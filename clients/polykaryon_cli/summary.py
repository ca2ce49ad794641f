"""Results in words, for a person at a terminal."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from polykaryon.embedded.demo import Drawing
from polykaryon.reports.outcome import Outcome
from polykaryon.store.documents import Counts, Index
from polykaryon.text import printable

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


def slide(outcome: Outcome) -> str:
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
    return "\n  ".join([outcome.slide, *lines, f"Picture: {outcome.picture}"]) + "\n"


def run(outcomes: Sequence[Outcome], table: Path) -> str:
    statuses = Counter(outcome.status for outcome in outcomes)
    return (
        f"{', '.join(f'{count} {status}' for status, count in statuses.items())}. Table: {printable(table)}"
    )


def comparison(drawn: Drawing, found: Counts) -> str:
    rows = [
        f"{label:22}{getattr(drawn, name):8,}{getattr(found, name):8,}" for name, label in _COUNTS.items()
    ]
    return "\n".join(["", f"{'':22}{'drawn':>8}{'found':>8}", *rows])


def _index(index: Index | None, denominator: str) -> str:
    if index is None:
        return f"unknown: too few {denominator}"
    interval = f"(95%: {index.low * 1e4:.1f} to {index.high * 1e4:.1f})"
    return f"{index.value * 1e4:6.1f} {interval:22} per 10,000 {denominator}"
