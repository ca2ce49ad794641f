"""`scores.csv`: a row for each slide. What is unknown is left empty, never written as zero."""

import csv
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from pydantic import ValidationError

from polykaryon.reports.outcome import Outcome
from polykaryon.store import files
from polykaryon.store.documents import Counts, Indices
from polykaryon.text import key_of, printable, spreadsheet_text

_PARTS = {"value": "", "low": "_low", "high": "_high"}
COLUMNS = (
    *("slide", "status", "reason", "tissue_mm2"),
    *Counts.model_fields,
    *(name + suffix for name in Indices.model_fields for suffix in _PARTS.values()),
    *("result", "path"),
)


class ScoresTable:
    """Each row is kept as a file of its own in `rows`, so that runs can share the table. Raises OSError."""

    def __init__(self, path: Path, rows: Path, lock: Callable[[], AbstractContextManager[object]]) -> None:
        self._path, self._rows, self._lock = path, rows, lock
        self._added: set[Path] = set()

    def add(self, slide: Path, outcome: Outcome) -> None:
        path, result = printable(slide.resolve()), outcome.result and Path(outcome.result).name
        row = outcome.model_copy(update={"path": path, "result": result, "picture": None})
        files.write_text(file := self._file(result or path), row.model_dump_json())
        self._added.add(file)
        self.write()

    def withdraw(self, slide_path: str, result_name: str) -> None:
        """Take out a slide's earlier failure, and its result's row."""
        if earlier := [file for file in map(self._file, (slide_path, result_name)) if file.exists()]:
            for file in earlier:
                files.remove(file)
            self.write()

    def write(self) -> None:
        with (
            self._lock(),
            files.replacing(self._path) as scratch,
            scratch.open("w", encoding="utf-8", newline="") as file,
        ):
            rows = sorted(self._current(), key=lambda row: (row.slide, row.path, row.result or ""))
            metrics = sorted({name for row in rows for name in row.metrics} - set(COLUMNS))
            writer = csv.DictWriter(file, [*COLUMNS, *metrics], extrasaction="ignore")
            writer.writeheader()
            writer.writerows(map(_cells, rows))

    def _current(self) -> list[Outcome]:
        """Leave out deleted results, earlier runs' mistyped names, and what a later failure contradicts."""
        rows = []
        for file in self._rows.glob("*.json"):
            # Another run may have just withdrawn it, or it is no row of ours.
            with suppress(FileNotFoundError, ValidationError):
                row = Outcome.model_validate_json(file.read_bytes())
                if file in self._added or os.path.lexists(self._path.parent / (row.result or row.path)):
                    rows.append(row)
        failed = {row.path for row in rows if row.status == "failed"}
        return [row for row in rows if row.status == "failed" or row.path not in failed]

    def _file(self, name: str) -> Path:
        return self._rows / f"{key_of(name)}.json"


def _cells(outcome: Outcome) -> dict[str, object]:
    row = outcome.metrics | dict(outcome) | dict(outcome.counts or {})
    for name, index in outcome.muni:
        row |= {name + _PARTS[part]: value for part, value in index or ()}
    return {key: spreadsheet_text(value) if isinstance(value, str) else value for key, value in row.items()}
