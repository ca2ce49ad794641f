"""Cox models, with Efron's rule for ties. A model that cannot be trusted has a reason, and no numbers."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from lifelines.exceptions import ConvergenceError
from scipy.special import ndtr, ndtri

from polykaryon.arrays import Array
from polykaryon.cohort.statistics.data import Followup, Variable
from polykaryon.cohort.statistics.proportional import check_proportionality

MAX_TERMS = 100
_Z = float(ndtri(0.975))
# lifelines' own rule stops a coefficient about 1e-3 short.
_STOPPING = {"precision": 1e-12, "r_precision": 1e-14, "max_steps": 150}
_STEP_SIZES = (1.0, 0.1)
"""It never takes back a step that overshoots, as a full one can on a skewed term."""
_RUNAWAY = 50
"""A standard error for each standard deviation of a term, which only an infinite coefficient has."""
_LARGEST_EXPONENT = 700


@dataclass(frozen=True)
class Term:
    variable: str
    level: str | None = None
    reference: str | None = None
    coef: float = 0
    se: float = 0
    proportional_p: float | None = None

    @property
    def name(self) -> str:
        return self.variable if self.level is None else f"{self.variable}={self.level}"

    @property
    def hazard_ratio(self) -> tuple[float, float, float]:
        """The estimate and its 95% interval."""
        return math.exp(self.coef), math.exp(self.coef - _Z * self.se), math.exp(self.coef + _Z * self.se)

    @property
    def p(self) -> float:
        return float(2 * ndtr(-abs(self.coef / self.se)))


@dataclass(frozen=True)
class Model:
    n: int
    events: int
    terms: list[Term] = field(default_factory=list)
    concordance: float | None = None
    proportional_p: float | None = None
    notes: list[str] = field(default_factory=list)
    problem: str | None = None
    """Why there are no terms."""
    eventless: list[int] = field(default_factory=list)
    """The positions of the patients who are left out with a level that has no events."""


class _UnfitError(Exception):
    pass


def fit_cox(
    followup: Followup, variables: Sequence[Variable], strata: Variable | None = None, *, checked: bool = True
) -> Model:
    """Fit to the patients who have every value. The first variable is the one in question.

    `checked` adds the test of proportional hazards.
    """
    strata = strata or Variable("", np.zeros(len(followup)))
    used = whole = followup.known & np.all([each.known for each in (strata, *variables)], axis=0)
    notes: list[str] = []
    try:
        used = _without_eventless_levels(followup, variables, used, notes)
        terms, x = _design([variable[used] for variable in variables], notes)
        model = _fit(followup[used], terms, x, strata.values[used], checked)
        return replace(model, notes=notes, eventless=np.flatnonzero(whole & ~used).tolist())
    except _UnfitError as error:
        return Model(int(used.sum()), followup[used].event_count, problem=str(error))


def _without_eventless_levels(
    followup: Followup, variables: Sequence[Variable], used: Array, notes: list[str]
) -> Array:
    """Such a level's hazard ratio tends to 0, and in that limit its patients bear on no other term."""
    events = used & (followup.events == 1)
    if not events.any():
        raise _UnfitError("there are no events" if used.any() else "no patient has every value")
    for variable in variables:
        if variable.levels or len(variable[used].distinct) == 2:
            for label, members in variable.groups().items():
                if (count := (members & used).sum()) and not (members & events).any():
                    cause = f"the group {label!r} of {variable.name!r} has no events"
                    if not variable.levels or (
                        variable is variables[0] and len(variable[events].distinct) < 2
                    ):
                        raise _UnfitError(f"{cause}, so no hazard ratio can be estimated")
                    notes.append(f"{cause}, so it has no hazard ratio and is left out (n = {count:,})")
                    used = used & ~members
    return used


def _design(variables: Sequence[Variable], notes: list[str]) -> tuple[list[Term], Array]:
    terms, columns = [], []
    for variable in variables:
        if len(variable.distinct) < 2:
            cause = f"{variable.name!r} is {variable.label(variable.values[0])!r} for every patient"
            if variable is variables[0]:
                raise _UnfitError(cause)
            notes.append(f"{cause}, so it is not a term")
        elif variable.levels:
            (reference, _), *others = variable.groups().items()
            terms += [Term(variable.name, level, reference) for level, _ in others]
            columns += [members for _, members in others]
        else:
            terms.append(Term(variable.name))
            columns.append(variable.values)
    if len(terms) > MAX_TERMS:
        raise _UnfitError(f"it has {len(terms)} terms, and the limit is {MAX_TERMS}")
    return terms, np.column_stack(columns).astype(float)


def _fit(followup: Followup, terms: list[Term], x: Array, strata: Array, checked: bool) -> Model:
    spread = x.std(axis=0)
    # The columns are numbered, since lifelines keeps some names for itself.
    frame = pd.DataFrame((x - x.mean(axis=0)) / spread).add_prefix("x")
    within = (frame - frame.groupby(strata).transform("mean")).to_numpy()
    for term, own in zip(terms, np.linalg.qr(within).R.diagonal(), strict=False):
        if abs(own) < 1e-7 * math.sqrt(len(x)):
            raise _UnfitError(f"{term.name!r} is fixed by the terms before it, or by the strata")
    fitter = _maximise(frame.assign(time=followup.times, event=followup.events, stratum=strata), terms)
    coef, se = fitter.params_.to_numpy() / spread, fitter.standard_errors_.to_numpy() / spread
    for term, reach in zip(terms, abs(coef) + _Z * se, strict=True):
        if reach > _LARGEST_EXPONENT:
            raise _UnfitError(f"the hazard ratio for one unit of {term.name!r} is out of range; rescale it")
    check = check_proportionality(followup, x, coef, strata) if checked else None
    terms = [
        replace(term, coef=float(coef[i]), se=float(se[i]), proportional_p=check.term_p[i] if check else None)
        for i, term in enumerate(terms)
    ]
    try:
        concordance = float(fitter.concordance_index_)
    except ZeroDivisionError:
        raise _UnfitError("no event comes before the end of another patient's follow-up") from None
    return Model(len(x), followup.event_count, terms, concordance, check.model_p if check else None)


def _maximise(frame: pd.DataFrame, terms: list[Term]) -> CoxPHFitter:
    stratified, suspects = frame["stratum"].nunique() > 1, terms
    for step_size in _STEP_SIZES:
        fitter = CoxPHFitter(strata=["stratum"] if stratified else None)
        with warnings.catch_warnings(record=True, action="always") as complaints, np.errstate(all="ignore"):
            try:
                data = frame if stratified else frame.drop(columns="stratum")
                fitter.fit(data, "time", "event", fit_options={**_STOPPING, "step_size": step_size})
            except (ConvergenceError, np.linalg.LinAlgError):
                continue
        runaway = [term for term, se in zip(terms, fitter.standard_errors_, strict=True) if not se < _RUNAWAY]
        if not runaway and not any("Newton-Raphson" in str(each.message) for each in complaints or ()):
            return fitter
        suspects = runaway or suspects
    names = " or ".join(repr(term.name) for term in suspects)
    raise _UnfitError(f"the fit does not converge: {names} may separate the events, or have extreme values")
