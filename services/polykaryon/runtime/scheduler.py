"""Map work over blocks with Dask."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Protocol

import cv2
import dask.system
import dask.threaded
from dask.callbacks import Callback

from polykaryon.geometry import Box


class Scheduler(Protocol):
    def map(self, work: Callable[[Box], None], boxes: Sequence[Box], done: Callable[[Box], None]) -> None:
        """Call `work` on each box, and `done` here as each ends. Raise the first error."""


class LocalScheduler:
    """Dask's threaded scheduler. Decoding, networks and OpenCV all release the GIL."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or dask.system.CPU_COUNT
        # Blocks already fill every core.
        cv2.setNumThreads(1)

    def map(self, work: Callable[[Box], None], boxes: Sequence[Box], done: Callable[[Box], None]) -> None:
        graph = {("block", i): (partial(work, box),) for i, box in enumerate(boxes)}
        # A pool of its own is waited for on the way out, so no block is still writing after an error.
        with ThreadPoolExecutor(self.workers, thread_name_prefix="block") as pool:
            report = Callback(posttask=lambda key, *_: done(boxes[key[1]]))
            dask.threaded.get(graph, list(graph), pool=pool, callbacks=[report._callback])
