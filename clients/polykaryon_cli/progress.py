"""A progress bar on standard error, with the time left for the whole run."""

import os
import sys
import threading
import time
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Self, TextIO

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column

from polykaryon.text import printable

_LOG_EVERY_S = 10


class ProgressBar:
    """Where standard error is a log and not a terminal, it writes a line now and then instead."""

    def __init__(self, inputs: Sequence[Path]) -> None:
        self._inputs = inputs
        # A slide's work goes roughly with its file's size.
        self._sizes = [1 + (path.stat().st_size if os.access(path, os.R_OK) else 0) for path in inputs]
        self._shares, self._first, self._lock = [0.0] * len(inputs), 0, threading.RLock()
        console = Console(stderr=True)
        self._live = console.is_terminal
        self._bar = Progress(
            TextColumn("{task.description}", markup=False, table_column=Column(max_width=50, no_wrap=True)),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not self._live,
            speed_estimate_period=300,
        )
        self._task = self._bar.add_task("starting", total=sum(self._sizes))
        self._logged = time.monotonic()

    def update(self, position: int, stage: str, share: float) -> None:
        """Several inputs may be at work, each on its thread. The first of them is named."""
        with self._lock:
            self._bar.advance(self._task, (share - self._shares[position]) * self._sizes[position])
            self._shares[position] = share
            if position <= self._first:
                self._show(position, stage)

    def finish(self, position: int) -> None:
        self._first = position + 1
        self.update(position, "done", 1)

    def _show(self, position: int, stage: str) -> None:
        count = f"{position + 1}/{len(self._inputs)}"
        self._bar.update(self._task, description=f"{count} {stage}: {printable(self._inputs[position].name)}")
        if not self._live and time.monotonic() - self._logged > _LOG_EVERY_S:
            self._logged = time.monotonic()
            task = self._bar.tasks[0]
            left = f", {timedelta(seconds=task.time_remaining)} left" if task.time_remaining else ""
            # No file name: a log is kept, and a name can identify a patient.
            self.tell(f"{count} {stage}: {task.percentage:.0f}%{left}")

    def print(self, text: str) -> None:
        """Write a result to standard output, clear of the bar."""
        self._write(text, sys.stdout)

    def tell(self, message: str) -> None:
        """Write a message to standard error, clear of the bar."""
        self._write(message, sys.stderr)

    def _write(self, text: str, stream: TextIO) -> None:
        with self._lock:
            self._bar.live.stop()
            print(text, file=stream, flush=True)
            self._bar.start()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.live.stop()
