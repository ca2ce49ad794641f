"""Map work over blocks with Dask."""

import copy
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from itertools import count
from queue import PriorityQueue
from typing import Any, Protocol, Self

import cv2
import dask.local
import dask.system
from dask.callbacks import Callback

from polykaryon.geometry import Box


class Scheduler(Protocol):
    def map(self, work: Callable[[Box], None], boxes: Sequence[Box], done: Callable[[Box], None]) -> None:
        """Call `work` on each box, and `done` here as each ends. Raise the first error."""


class LocalScheduler:
    """Dask's local scheduler, on threads. Decoding, networks and OpenCV all release the GIL."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or dask.system.CPU_COUNT
        self._pool = _RankedPool(self.workers)
        self._rank = 0
        self._check: Callable[[], None] = lambda: None
        # Blocks already fill every core.
        cv2.setNumThreads(1)

    def shared(self, rank: int, check: Callable[[], None]) -> Self:
        """Return a scheduler on the same workers, which take the blocks of lower ranks first.

        `check` is called before each block, and raises to call the work off.
        """
        other = copy.copy(self)
        other._rank, other._check = rank, check
        return other

    def map(self, work: Callable[[Box], None], boxes: Sequence[Box], done: Callable[[Box], None]) -> None:
        def checked(box: Box) -> None:
            self._check()
            work(box)

        def submit(call: Callable[..., Any], *arguments: Any) -> Future[Any]:
            submitted.append(self._pool.submit(self._rank, partial(call, *arguments)))
            return submitted[-1]

        submitted: list[Future[Any]] = []
        graph = {("block", i): (partial(checked, box),) for i, box in enumerate(boxes)}
        report = Callback(posttask=lambda key, *_: done(boxes[key[1]]))
        try:
            # More than the workers can take, so that one that comes free finds a block of this rank.
            dask.local.get_async(submit, 2 * self.workers, graph, list(graph), callbacks=[report._callback])
        finally:
            # No block may still be writing after an error.
            wait([future for future in submitted if not future.cancel()])


class _RankedPool:
    def __init__(self, workers: int) -> None:
        self._threads = ThreadPoolExecutor(workers, thread_name_prefix="block")
        self._waiting: PriorityQueue[tuple[int, int, Callable[[], Any], Future[Any]]] = PriorityQueue()
        self._numbers = count()

    def submit(self, rank: int, call: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self._waiting.put((rank, next(self._numbers), call, future))
        self._threads.submit(self._run_first)
        return future

    def _run_first(self) -> None:
        *_, call, future = self._waiting.get()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)
