"""`scores.csv`: a row for each slide. What is unknown is left empty, never written as zero."""

import csv
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from polykaryon.errors import StoreError
from polykaryon.reports.outcome import Outcome
from polykaryon.store import files
from polykaryon.store.columns import FURTHER_COLUMNS, INDEX_COLUMNS, cells_of
from polykaryon.text import key_of, printable, spreadsheet_text

COLUMNS = ("slide", *INDEX_COLUMNS, "result", "path", *FURTHER_COLUMNS)
_ROW_FILES = "[0-9a-f]" * 32 + ".json"
_PAUSE = 50
"""Writing the table reads every row, so the next writing waits this many times as long as it took."""


class _Row(Outcome, frozen=True):
    format_version: Literal[1] = 1


class ScoresTable:
    """Each row is kept as a file of its own in `rows`, so that runs can share the table. Raises OSError."""

    def __init__(self, path: Path, rows: Path, lock: Callable[[], AbstractContextManager[object]]) -> None:
        self._path, self._rows, self._lock = path, rows, lock
        self._mark = rows / "table.mark"
        self._added: set[Path] = set()
        self._due, self._threads = 0.0, threading.Lock()

    def require_ours(self) -> None:
        """Raise StoreError if a user's own file has the table's name."""
        if self._path.exists() and not (self._mark.exists() or any(self._rows.glob(_ROW_FILES))):
            raise StoreError(f"{self._path} is not from a run into this folder; move it, or choose another")
        self._mark.touch()

    def add(self, slide: Path, outcome: Outcome) -> None:
        path, result = printable(slide.resolve()), outcome.result and Path(outcome.result).name
        row = _Row.model_validate(dict(outcome) | {"path": path, "result": result, "picture": None})
        self._added.add(file := self._file(result or path))
        files.write_text(file, row.model_dump_json())
        with self._locked():
            if time.monotonic() >= self._due:
                self._write()

    def withdraw(self, name: str) -> None:
        """Take out the row of a result, or the failure of the slide at a path."""
        if (file := self._file(name)).exists():
            with self._locked():
                # Until it is due, no table is better than one that shows what no longer holds.
                files.remove(self._path)
                files.remove(file)
                if time.monotonic() >= self._due:
                    self._write()

    def write(self) -> None:
        """Raises StoreError, once the rest is written, if a row cannot be read."""
        with self._locked():
            unread = self._write()
        if unread:
            raise StoreError(
                f"{self._path} lacks {len(unread)} of its rows: {unread[0]} is damaged, or was written by "
                "a later Polykaryon; delete it and score that slide again, or upgrade"
            )

    @contextmanager
    def _locked(self) -> Iterator[None]:
        # A thread that waits for a file lock polls.
        with self._threads, self._lock():
            yield

    def _write(self) -> list[Path]:
        """Return the files of the rows that could not be read."""
        started = time.thread_time()
        rows, unread = self._current()
        metrics = sorted({name for row in rows for name in row.metrics} - set(COLUMNS))
        with files.replacing(self._path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, [*COLUMNS, *metrics], extrasaction="ignore")
            writer.writeheader()
            writer.writerows(
                map(_cells, sorted(rows, key=lambda row: (row.slide, row.path, row.result or "")))
            )
        self._due = time.monotonic() + _PAUSE * (time.thread_time() - started)
        return unread

    def _current(self) -> tuple[list[_Row], list[Path]]:
        """Leave out deleted results, earlier runs' mistyped names, and what a later failure contradicts."""
        rows, unread = [], []
        for file in self._rows.glob(_ROW_FILES):
            try:
                with suppress(FileNotFoundError):
                    row = _Row.model_validate_json(file.read_bytes())
                    if file in self._added or os.path.lexists(self._path.parent / (row.result or row.path)):
                        rows.append(row)
            except ValidationError:
                unread.append(file)
        failed = {row.path for row in rows if row.status == "failed"}
        return [row for row in rows if row.status == "failed" or row.path not in failed], unread

    def _file(self, name: str) -> Path:
        return self._rows / f"{key_of(name)}.json"


def _cells(outcome: Outcome) -> dict[str, object]:
    row = outcome.metrics | dict(outcome) | cells_of(outcome)
    return {key: spreadsheet_text(value) if isinstance(value, str) else value for key, value in row.items()}
