"""The best log-rank split: Hothorn and Lausen's maximally selected rank statistic."""

from dataclasses import dataclass

import numpy as np

from polykaryon.arrays import Array
from polykaryon.cohort.statistics.data import Followup
from polykaryon.errors import CohortError

LEAST_SHARE = 0.1
"""Of the patients, on each side of a split."""
PERMUTATIONS = 4999
_ENOUGH = 300
"""Once this many shuffles have done as well, p is over 0.05 whatever the rest do."""
_BATCH = 100


@dataclass(frozen=True)
class Split:
    value: float
    corrected_p: float


def best_split(values: Array, followup: Followup) -> Split:
    """Find the split, and how often the same search does as well on shuffled outcomes. Raises CohortError."""
    n, order = len(values), np.argsort(values)
    values, scores = values[order], _logrank_scores(followup)[order]
    below = np.flatnonzero(np.diff(values)) + 1
    below = below[np.minimum(below, n - below) >= LEAST_SHARE * n - 1e-9]
    if not followup.event_count:
        raise CohortError(f"the training patients have no {followup.name} events")
    if not len(below):
        raise CohortError(f"no split leaves {LEAST_SHARE:.0%} of the training patients on each side")
    weights = 1 / np.sqrt(below * (n - below))

    def strengths(ordered: Array) -> Array:
        found: Array = abs(ordered.cumsum(axis=-1)[..., below - 1]) * weights
        return found

    observed = strengths(scores)
    # Sorted and seeded, so that the same patients give the same p in any order.
    shuffled, rng = np.tile(np.sort(scores), (_BATCH, 1)), np.random.default_rng(0)
    done = as_good = 0
    while done < PERMUTATIONS and as_good < _ENOUGH:
        batch = shuffled[: PERMUTATIONS - done]
        best = strengths(rng.permuted(batch, axis=1, out=batch)).max(axis=1)
        done, as_good = done + len(best), as_good + int((best >= observed.max() - 1e-12).sum())
    split = below[observed.argmax()]
    return Split(float(values[split - 1 : split + 1].mean()), (as_good + 1) / (done + 1))


def _logrank_scores(followup: Followup) -> Array:
    """Return each patient's events less those expected. A group's sum is its log-rank statistic."""
    _, when, leaving = np.unique(followup.times, return_inverse=True, return_counts=True)
    hazard = np.bincount(when, followup.events) / leaving[::-1].cumsum()[::-1]
    scores: Array = followup.events - hazard.cumsum()[when]
    return scores
