"""The time that a cohort's report takes, and how often the cutoff search finds what is not there."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.bench import COMMAND, Bench, show, timed
from polykaryon.cohort.statistics.curves import compare
from polykaryon.cohort.statistics.data import Followup, Variable
from polykaryon.cohort.statistics.split import best_split

SIMULATOR = Path(__file__).parents[1] / "examples" / "simulated_cohort.py"
NULL_COHORTS = 1000


def run(bench: Bench) -> None:
    speed(bench)
    false_alarms()


def speed(bench: Bench) -> None:
    seconds = []
    for patients, target in (1000, "under 20"), (10_000, ""):
        study = bench.folder() / "study"
        timed(sys.executable, SIMULATOR, study, "--patients", patients)
        inputs = study / "scores", study / "clinical.csv"
        search = timed(COMMAND, "cohort", "cutoff", *inputs, "--rule", "log-rank")
        timed(COMMAND, "cohort", "cutoff", inputs[0], "--train", "Site A")
        report = timed(
            COMMAND, "cohort", "report", *inputs, "--adjust", "age,smoking,t_stage", "--strata", "site"
        )
        seconds.append(report.seconds)
        show(f"{patients:,} patients: report", f"{report.seconds:.1f} s", target)
        show("  its processor time", f"{report.core_seconds:.1f} s")
        show(
            "  log-rank search of five indices",
            f"{search.seconds:.1f} s",
            f"{search.core_seconds:.1f} core-seconds",
        )
    show("report, 10,000 / 1,000 patients", f"{seconds[1] / seconds[0]:.1f}", "at most 10")


def false_alarms() -> None:
    rng = np.random.default_rng(0)
    for patients, kind in (30, "MuNI1"), (100, "MuNI1"), (100, "hotspot"), (300, "MuNI1"), (1000, "hotspot"):
        rejected = np.zeros(2)
        for _ in range(NULL_COHORTS):
            # Small slides, so that a quarter of the indices and half of the counts are 0. Whole months tie.
            cells, rate = 10_000 + rng.lognormal(9, 1, patients), rng.gamma(0.8, 4e-4, patients)
            values = rng.poisson(rate * cells) / cells if kind == "MuNI1" else rng.poisson(rate * 3500)
            event, last_seen = rng.exponential(150, patients), rng.uniform(18, 125, patients)
            followup = Followup("DFS", np.ceil(np.minimum(event, last_seen)), 1.0 * (event < last_seen))
            split = best_split(values, followup)
            plain = compare(followup, Variable("high", 1.0 * (values > split.value))).logrank
            rejected += split.corrected_p <= 0.05, plain.p <= 0.05
        corrected, uncorrected = rejected / NULL_COHORTS
        show(f"no effect, {patients:,} patients, {kind}: p ≤ 0.05", f"{corrected:.1%}", "about 5%")
        show("  without the correction", f"{uncorrected:.1%}")
