"""Grambsch and Therneau's test of proportional hazards.

It is the score test for adding to each term its product with time, on the Kaplan-Meier scale.
lifelines has only the older approximation to it, and no test of the whole model.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import chi2

from polykaryon.arrays import Array
from polykaryon.cohort.statistics.curves import kaplan_meier
from polykaryon.cohort.statistics.data import Followup

_SINGULAR = 1e10


@dataclass(frozen=True)
class Proportionality:
    term_p: list[float]
    model_p: float


def check_proportionality(followup: Followup, x: Array, coef: Array, strata: Array) -> Proportionality | None:
    """Return None where the events fall at too few times to show a trend."""
    curve = kaplan_meier(followup)
    scaled = 1 - np.append(1, curve.survival)[np.searchsorted(curve.time, followup.times)]
    scaled -= scaled[followup.events == 1].mean()
    spread, terms = x.std(axis=0), len(coef)
    x, coef = (x - x.mean(axis=0)) / spread, coef * spread
    score, information = np.zeros(terms), np.zeros((2 * terms, 2 * terms))
    for stratum in np.unique(strata):
        own = np.flatnonzero(strata == stratum)
        own = own[np.lexsort((-followup.events[own], followup.times[own]))]
        own_score, own_information = _derivatives(followup[own], x[own], coef, scaled[own])
        score, information = score + own_score, information + own_information
    if not np.isfinite(information).all() or np.linalg.cond(information) > _SINGULAR:
        return None
    (fitted, mixed), (_, added) = (np.hsplit(half, 2) for half in np.vsplit(information, 2))
    variance = added - mixed @ np.linalg.solve(fitted, mixed)
    whole = score @ np.linalg.solve(variance, score)
    return Proportionality(chi2.sf(score**2 / variance.diagonal(), 1).tolist(), float(chi2.sf(whole, terms)))


def _derivatives(followup: Followup, x: Array, coef: Array, scaled: Array) -> tuple[Array, Array]:
    """Return the added terms' score, and the information of all terms. Events sort first among ties."""
    risk, events = np.exp(x @ coef), np.flatnonzero(followup.events)
    times = followup.times[events]
    first = np.searchsorted(followup.times, times)
    tied = np.searchsorted(times, times, "right") - np.searchsorted(times, times)
    # Efron: each of the tied events sees the others as partly gone.
    gone = (events - first) / tied

    def over_risk_sets(values: Array) -> Array:
        later = np.vstack([values[::-1].cumsum(axis=0)[::-1], np.zeros(values.shape[1])])
        sums: Array = (1 - gone[:, None]) * later[first] + gone[:, None] * later[first + tied]
        return sums

    total = over_risk_sets(risk[:, None])[:, 0]
    means = over_risk_sets(risk[:, None] * x) / total[:, None]

    def covariance(weights: Array) -> Array:
        steps = np.bincount(first, (1 - gone) * weights / total, len(x) + 1)
        steps = steps + np.bincount(first + tied, gone * weights / total, len(x) + 1)
        summed: Array = (x.T * risk * steps.cumsum()[:-1]) @ x - (means.T * weights) @ means
        return summed

    plain, once, twice = (covariance(scaled[events] ** power) for power in range(3))
    return scaled[events] @ (x[events] - means), np.block([[plain, once], [once, twice]])
