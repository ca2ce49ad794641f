"""Several slides at work at once, on one pool of workers."""

import subprocess
import sys
import threading
from pathlib import Path

import pytest

from polykaryon.embedded.score import score_slides
from polykaryon.errors import StoreError
from polykaryon.geometry import Box
from polykaryon.reports.output import OutputFolder
from polykaryon.runtime.blocks import joined
from polykaryon.runtime.scheduler import LocalScheduler
from polykaryon.store.cutoff import Threshold
from running import score


def test_an_interrupted_run_resumes_to_the_counts_of_one_slide_at_a_time(write_small, tmp_path):
    slides = [write_small(tmp_path / str(left) / "a.svs", left) for left in (600, 900, 1200, 1500)]

    def interrupt(position, stage, share):
        if (position, stage) == (1, "counting"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(score_slides(slides, OutputFolder(tmp_path / "out"), workers=2, progress=interrupt))
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("slide")]
    together = list(score_slides(slides, OutputFolder(tmp_path / "out"), workers=2))
    apart = list(score_slides(slides, OutputFolder(tmp_path / "apart"), workers=1))
    assert [each.counts for each in together] == [each.counts for each in apart]
    assert [Path(each.result).stem for each in together] == ["a", "a-2", "a-3", "a-4"]


PLUGIN = """
import time
from polykaryon.plugin import Metric, Stage, catalog

AT_WORK = []

class Lonely(Stage, frozen=True):
    reads = (catalog.TISSUE,)
    writes = (Metric("at_once"), Metric("own_cutoff"))
    cutoff: float = 0.5

    def run(self, slide):
        AT_WORK.append(slide)
        time.sleep(0.3)
        for metric, value in zip(self.writes, (len(AT_WORK), self.cutoff)):
            slide.result.write_metric(metric, value)
        AT_WORK.pop()
"""


def test_a_plugin_has_one_slide_at_a_time_and_keeps_its_own_settings(write_small, tmp_path, monkeypatch):
    slides = [write_small(tmp_path / f"{name}.svs") for name in "abc"]
    cutoff = Threshold(index="muni1", value=4e-4, method=score(slides[0], tmp_path / "out").method)
    (tmp_path / "lonely.py").write_text(PLUGIN)
    (package := tmp_path / "lonely-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: lonely\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[polykaryon.stages]\nlonely = lonely:Lonely\n")
    monkeypatch.syspath_prepend(tmp_path)
    outcomes = score_slides(slides, OutputFolder(tmp_path / "out"), workers=2, cutoff=cutoff)
    assert [each.metrics for each in outcomes] == [{"at_once": 1, "own_cutoff": 0.5}] * 3
    assert (tmp_path / "out" / "scores.csv").read_text().count(",1.0,0.5\n") == 3


def test_a_free_worker_takes_the_earliest_slides_block():
    pool, order, go = LocalScheduler(1)._pool, [], threading.Event()
    pool.submit(0, go.wait)
    futures = [pool.submit(rank, lambda rank=rank: order.append(rank)) for rank in (2, 0, 1)]
    go.set()
    futures[0].result()
    assert order == [0, 1, 2]


def test_only_a_small_and_compact_plan_is_joined():
    assert joined(list(Box(200, 200, 256, 256, 1).split(256)), 256) == Box(200, 200, 256, 256, 1)
    assert joined(list(Box(0, 0, 512, 256, 1).split(256)), 256) is None
    assert joined([Box(150, 150, 20, 20, 1), Box(300, 300, 20, 20, 1)], 256) is None


def test_a_users_table_stops_scoring_and_nothing_else(write_small, tmp_path):
    (tmp_path / "scores.csv").write_text("mine")
    OutputFolder(tmp_path)
    with pytest.raises(StoreError, match="is not from a run"):
        score(write_small(tmp_path / "a.svs"), tmp_path)
    assert (tmp_path / "scores.csv").read_text() == "mine"


def test_the_first_calls_into_openvino_can_come_at_once():
    # It imports NumPy within the first call, and a slow import lets the second thread in.
    script = """
import builtins, threading, time
from polykaryon.inference.embedded import openvino
plain = builtins.__import__
builtins.__import__ = lambda *names: time.sleep(0.05) or plain(*names)
for _ in range(2):
    threading.Thread(target=openvino.Type.u8.to_dtype).start()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
