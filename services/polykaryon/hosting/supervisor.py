"""Keep some processes running, as Kubernetes would."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import psutil

_PR_SET_PDEATHSIG = 1
_RESTART_S = 1
_STOP_S = 20


@dataclass(frozen=True)
class Part:
    name: str
    command: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)
    background: bool = False
    """It fills the cores, and gives way to the parts that answer callers."""
    needs_children: bool = False
    """It is of no use once a child of its own has died, though it runs on."""
    clean: Callable[[], None] = lambda: None
    """Called before it starts and after it ends."""


class Supervisor:
    """Each part has `<name>.pid` and `<name>.log` in `folder`."""

    def __init__(self, parts: Sequence[Part], folder: Path) -> None:
        self._parts, self._folder = parts, folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._started: dict[str, float] = {}

    def __enter__(self) -> Self:
        for part in self._parts:
            self._start(part)
        return self

    def ended(self, *, starting: bool = False) -> list[Part]:
        """While Triton starts, children of its own end in the ordinary way."""
        return [
            part
            for part in self._parts
            if _has_ended(self._running[part.name], part.needs_children and not starting)
        ]

    def log(self, part: Part) -> Path:
        return self._folder / f"{part.name}.log"

    def restart(self, part: Part) -> bool:
        """Start an ended part again, unless it was only just started."""
        if time.monotonic() < self._started[part.name] + _RESTART_S:
            return False
        self._kill(part)
        self._start(part)
        return True

    def __exit__(self, *_: object) -> None:
        for process in self._running.values():
            process.terminate()
        deadline = time.monotonic() + _STOP_S
        for part in self._parts:
            with suppress(subprocess.TimeoutExpired):
                self._running[part.name].wait(deadline - time.monotonic())
            self._kill(part)
            part.clean()
            (self._folder / f"{part.name}.pid").unlink(missing_ok=True)

    def _start(self, part: Part) -> None:
        def prepare() -> None:
            # In the same session as the others, since the kernel shares the cores out by session first.
            os.setpgrp()
            os.nice(10 * part.background)
            if sys.platform == "linux":
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)

        part.clean()
        with self.log(part).open("ab") as log:
            process = subprocess.Popen(
                part.command,
                env={**os.environ, **part.variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=prepare,
            )
        self._running[part.name], self._started[part.name] = process, time.monotonic()
        (self._folder / f"{part.name}.pid").write_text(f"{process.pid}\n")

    def _kill(self, part: Part) -> None:
        """End the part, and any children that it left."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._running[part.name].pid, signal.SIGKILL)
        self._running[part.name].wait()


def _has_ended(process: subprocess.Popen[bytes], watch_children: bool) -> bool:
    if process.poll() is not None:
        return True
    with suppress(psutil.Error):
        return watch_children and any(
            child.status() == psutil.STATUS_ZOMBIE for child in psutil.Process(process.pid).children()
        )
    return False
