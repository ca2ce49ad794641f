"""The best log-rank split, with a p-value that allows for the search."""

import math
from dataclasses import dataclass

import numpy as np

from polykaryon.arrays import Array
from polykaryon.cohort.statistics.data import Followup
from polykaryon.errors import CohortError

LEAST_SHARE = 0.1
"""Of the patients, on each side of a split."""
MAX_SPLITS = 2000
"""Where there are more, the search takes evenly spaced ones."""
PERMUTATIONS = 4999
_ENOUGH = 300
"""Once this many shuffles have done as well, p is over 0.05 whatever the rest do."""
_BATCH = 100


@dataclass(frozen=True)
class Split:
    value: float
    corrected_p: float


def best_split(values: Array, followup: Followup) -> Split:
    """Return the value that gives the largest log-rank χ². Raises CohortError."""
    n, order = len(values), np.argsort(values)
    values, followup = values[order], followup[order]
    below = np.flatnonzero(np.diff(values)) + 1
    below = below[np.minimum(below, n - below) >= LEAST_SHARE * n - 1e-9]
    if not followup.event_count:
        raise CohortError(f"the training patients have no {followup.name} events")
    if not len(below):
        raise CohortError(f"no split leaves {LEAST_SHARE:.0%} of the training patients on each side")
    below = below[:: math.ceil(len(below) / MAX_SPLITS)]

    _, when = np.unique(followup.times, return_inverse=True)
    at_risk, events = np.bincount(when)[::-1].cumsum()[::-1], np.bincount(when, followup.events)
    # Each patient's events less those expected. A group's sum is its log-rank statistic.
    scores = followup.events - (events / at_risk).cumsum()[when]
    weights = events * (at_risk - events) / np.maximum(at_risk - 1, 1)

    def chisq(size: int) -> float:
        share = np.bincount(when[:size], minlength=len(events))[::-1].cumsum()[::-1] / at_risk
        variance = weights @ (share * (1 - share))
        return float(scores[:size].sum() ** 2 / variance) if variance else 0

    best = max(below.tolist(), key=chisq)
    return Split(float(values[best - 1 : best + 1].mean()), _corrected_p(scores, below))


def _corrected_p(scores: Array, below: Array) -> float:
    """Return how often shuffled outcomes split as well: Hothorn and Lausen's maximally selected test.

    It scales each split by its variance under shuffling, which need not be worked out anew for each shuffle.
    """
    weights = 1 / np.sqrt(below * (len(scores) - below))

    def strongest(ordered: Array) -> Array:
        found: Array = (abs(ordered.cumsum(axis=-1)[..., below - 1]) * weights).max(axis=-1)
        return found

    observed = strongest(scores) - 1e-12
    # Sorted and seeded, so that the same patients give the same p in any order.
    shuffled, rng = np.tile(np.sort(scores), (_BATCH, 1)), np.random.default_rng(0)
    done = as_good = 0
    while done < PERMUTATIONS and as_good < _ENOUGH:
        batch = shuffled[: PERMUTATIONS - done]
        as_good += int((strongest(rng.permuted(batch, axis=1, out=batch)) >= observed).sum())
        done += len(batch)
    return (as_good + 1) / (done + 1)
