"""Kaplan-Meier curves, and the log-rank test between them."""

from dataclasses import dataclass

import numpy as np
from lifelines import KaplanMeierFitter
from lifelines.statistics import multivariate_logrank_test

from polykaryon.arrays import Array
from polykaryon.cohort.statistics.data import Followup, Variable

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Curve:
    """An entry for time 0, and for each time at which a patient leaves. The 95% band is log-log."""

    time: Array
    at_risk: Array
    events: Array
    censored: Array
    survival: Array
    low: Array
    high: Array

    @property
    def n(self) -> int:
        return int(self.at_risk[0])

    @property
    def median(self) -> float | None:
        """None if the curve stays above a half. Where it rests at a half, the middle of that stretch."""
        reached, passed = (self.time[self.survival <= 0.5 + margin] for margin in (_ROUNDING, -_ROUNDING))
        if not len(reached):
            return None
        return float(reached[0] + (passed[0] if len(passed) else self.time[-1])) / 2

    def at_risk_at(self, times: Array) -> Array:
        return np.append(self.at_risk, 0)[np.searchsorted(self.time, times)]


@dataclass(frozen=True)
class LogRank:
    chisq: float
    df: int
    p: float
    n: int
    events: int


@dataclass(frozen=True)
class Comparison:
    curves: dict[str, Curve]
    logrank: LogRank | None
    """None without two groups and an event."""


def kaplan_meier(followup: Followup) -> Curve:
    fit = KaplanMeierFitter().fit(followup.times, followup.events)
    at_risk, events, censored = fit.event_table[["at_risk", "observed", "censored"]].to_numpy(int).T
    survival, band = fit.survival_function_.to_numpy()[:, 0], fit.confidence_interval_.to_numpy()
    return Curve(fit.timeline, at_risk, events, censored, survival, band.min(axis=1), band.max(axis=1))


def compare(followup: Followup, group: Variable) -> Comparison:
    """Compare the patients whose follow-up and group are known."""
    known = followup.known & group.known
    followup, group = followup[known], group[known]
    curves = {label: kaplan_meier(followup[members]) for label, members in group.groups().items()}
    if len(curves) < 2 or not followup.event_count:
        return Comparison(curves, None)
    test = multivariate_logrank_test(followup.times, group.values, followup.events)
    chisq, p = float(test.test_statistic), float(test.p_value)
    return Comparison(curves, LogRank(chisq, len(curves) - 1, p, len(followup), followup.event_count))


def median_followup(followup: Followup) -> float | None:
    """Return the median of the reverse Kaplan-Meier curve, in which censoring is the event."""
    known = followup[followup.known]
    return kaplan_meier(Followup("", known.times, 1 - known.events)).median if len(known) else None
