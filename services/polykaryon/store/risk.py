"""The risk group, and when a slide or a patient may have one."""

from scipy.special import gammaincinv

from polykaryon.store.cutoff import Threshold
from polykaryon.store.documents import Index, IndexName, Risk, Score
from polykaryon.store.indices import RATIOS, TAIL

MIN_RISK_CELLS = 10_000
"""The least denominator of a risk group: about four multinucleated cells are expected in it."""


def estimate(score: Score, name: IndexName) -> Index | None:
    """Return an index, or the hotspot count with its exact Poisson interval. None if it is unknown."""
    if name != "hotspot":
        ratio: Index | None = getattr(score.muni, name)
        return ratio
    if score.status != "scored" or score.hotspot is None:
        return None
    count = score.hotspot.count
    return Index(
        value=count, low=gammaincinv(count, TAIL) if count else 0, high=gammaincinv(count + 1, 1 - TAIL)
    )


def why_withheld(score: Score, name: IndexName) -> str | None:
    """Return why there can be no risk group by this index. A cutoff is fitted only to those that can."""
    if score.status != "scored":
        return score.reason or "there is no index"
    denominator = "epithelial_cells" if name == "hotspot" else RATIOS[name][1]
    if (cells := getattr(score.counts, denominator)) < MIN_RISK_CELLS:
        kind = denominator.replace("_", " ").replace("tumor", "tumour")
        return f"too few {kind}: {cells:,}, where a risk group needs {MIN_RISK_CELLS:,}"
    return None if estimate(score, name) else f"{name} is unknown"


def risk(score: Score, cutoff: Threshold) -> Risk:
    """Raises CohortError if the cutoff was fitted for another method or field area."""
    if score.status != "failed":
        cutoff.require(score.method, score.hotspot.field_mm2 if score.hotspot else None)
    reason, found = why_withheld(score, cutoff.index), estimate(score, cutoff.index)
    if reason or found is None:
        return Risk(index=cutoff.index, cutoff=cutoff.value, reason=reason)
    return Risk(
        index=cutoff.index,
        cutoff=cutoff.value,
        group="high" if found.value > cutoff.value else "low",
        borderline=found.low <= cutoff.value <= found.high,
    )


def with_risk(score: Score, cutoff: Threshold | None) -> Score:
    return score.model_copy(update={"risk": risk(score, cutoff) if cutoff else None})
