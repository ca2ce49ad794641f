"""Curves and Cox models for each measure, set of patients and endpoint."""

from dataclasses import dataclass

import numpy as np

from polykaryon.arrays import Array
from polykaryon.cohort.design import TRAINING, Design
from polykaryon.cohort.exclusions import EVENTLESS
from polykaryon.cohort.measures import Measure
from polykaryon.cohort.statistics.cox import Model, fit_cox
from polykaryon.cohort.statistics.curves import Comparison, compare
from polykaryon.cohort.statistics.data import Followup, Variable

GROUP = "Risk group"
_MOST_UNSPLIT = 5
"""A numeric column with more values than this is split at its median."""


@dataclass(frozen=True)
class Analysis:
    measure: Measure
    set_name: str
    followup: Followup
    comparison: Comparison
    models: dict[str, Model]
    """By name. Every measure has `GROUP`; the main one also has the continuous and adjusted models."""
    p: float | None
    """Of the log-rank test."""
    corrected: bool
    """Whether the cutoff was searched for on these very outcomes, and `p` allows for that."""

    @property
    def title(self) -> str:
        return f"{self.measure.label}, {self.set_name.lower()}, {self.followup.name}"


@dataclass(frozen=True)
class Subgroup:
    variable: str
    level: str
    model: Model


def analyse(design: Design) -> list[Analysis]:
    """Add to the design's exclusions those whom only a model leaves out."""
    return [
        _analysis(design, measure, set_name, followup)
        for measure in design.measures
        for set_name in design.sets
        for followup in design.followups
    ]


def _analysis(design: Design, measure: Measure, set_name: str, followup: Followup) -> Analysis:
    members, main = design.sets[set_name], measure is design.main
    followup, groups = followup[members], design.risk_groups(measure)[members]
    models = {}
    terms = {GROUP: groups, "Continuous": Variable(measure.label, measure.shown[members])}
    for name, term in terms.items() if main else [(GROUP, groups)]:
        models[name] = fit_cox(followup, [term], checked=main)
        if main and (design.adjust or design.strata):
            covariates = [variable[members] for variable in design.adjust]
            strata = design.strata[members] if design.strata else None
            models[f"{name}, adjusted"] = fit_cox(followup, [term, *covariates], strata)
    eventless = np.flatnonzero(members)[[position for m in models.values() for position in m.eventless]]
    scope = f"the adjusted models of {followup.name}"
    design.exclusions += design.study.exclude(np.isin(range(len(members)), eventless), scope, EVENTLESS)
    comparison = compare(followup, groups)
    p = comparison.logrank.p if comparison.logrank else None
    corrected = p is not None and set_name == TRAINING and followup.name == design.cutoff.endpoint
    p = design.fits[measure.name].corrected_p if corrected else p
    return Analysis(measure, set_name, followup, comparison, models, p, corrected)


def subgroups(
    design: Design, members: Array, followup: Followup, variables: list[Variable]
) -> list[Subgroup]:
    """Return the unadjusted model of the risk group in all of `members`, then in each subgroup."""
    groups = design.risk_groups(design.main)[members]

    def model(patients: Array) -> Model:
        return fit_cox(followup[members][patients], [groups[patients]], checked=False)

    rows = [Subgroup("", "All patients", model(np.ones(members.sum(), bool)))]
    for variable in (variable[members] for variable in variables):
        if len(variable.distinct) > 1:
            levels = _levels(variable) | ({} if variable.known.all() else {"Missing": ~variable.known})
            rows += [Subgroup(variable.name, level, model(patients)) for level, patients in levels.items()]
    return rows


def is_continuous(variable: Variable) -> bool:
    return not variable.levels and len(variable.distinct) > _MOST_UNSPLIT


def _levels(variable: Variable) -> dict[str, Array]:
    if not is_continuous(variable):
        return variable.groups()
    middle = np.nanmedian(variable.values)
    return {f"≤ {middle:g}": variable.values <= middle, f"> {middle:g}": variable.values > middle}
