"""`scores.csv`: a row for each slide. What is unknown is left empty, never written as zero."""

import csv
from collections.abc import Sequence
from pathlib import Path

from polykaryon.reports.outcome import Outcome
from polykaryon.store import files
from polykaryon.store.documents import Counts, Indices
from polykaryon.text import spreadsheet_text

_PARTS = {"value": "", "low": "_low", "high": "_high"}
COLUMNS = (
    *("slide", "status", "reason", "tissue_mm2"),
    *Counts.model_fields,
    *(name + suffix for name in Indices.model_fields for suffix in _PARTS.values()),
    *("result", "path"),
)


def write_scores(path: Path, outcomes: Sequence[Outcome]) -> None:
    metrics = sorted({name for outcome in outcomes for name in outcome.metrics} - set(COLUMNS))
    with files.replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, [*COLUMNS, *metrics], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(map(_row, outcomes))


def _row(outcome: Outcome) -> dict[str, object]:
    row = outcome.metrics | dict(outcome) | dict(outcome.counts or {})
    for name, index in outcome.muni:
        row |= {name + _PARTS[part]: value for part, value in index or ()}
    return {key: spreadsheet_text(value) if isinstance(value, str) else value for key, value in row.items()}
