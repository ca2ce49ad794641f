"""Progress through work that is counted in steps, on standard error."""

import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

_LOG_EVERY_S = 30


class StepBar:
    """Where standard error is a log and not a terminal, it writes a line now and then instead."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "left"
        self._bar = Progress(
            *columns, console=self._console, transient=True, disable=not self._console.is_terminal
        )
        self._task, self._logged, self._subject = self._bar.add_task("starting"), time.monotonic(), ""

    def update(self, doing: str, done: int, total: int) -> None:
        """What comes before a colon in `doing` names the work; when that changes, the bar starts anew."""
        if (subject := doing.partition(":")[0]) != self._subject:
            self._subject = subject
            self._bar.reset(self._task, completed=done, total=total)
        self._bar.update(self._task, description=doing, completed=done)
        if self._bar.disable and time.monotonic() - self._logged > _LOG_EVERY_S:
            self._logged, seconds = time.monotonic(), self._bar.tasks[0].time_remaining
            self.tell(
                f"{doing}; {done:,} of {total:,}"
                + (f", {timedelta(seconds=seconds)} left" if seconds else "")
            )

    def tell(self, message: str) -> None:
        self._console.print(message)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.live.stop()
