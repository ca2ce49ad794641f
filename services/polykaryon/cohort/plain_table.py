"""Survival analysis of any table, with no slides."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from polykaryon.cohort.clinical.endpoints import Coding, Endpoint, missing_parts, read_followups
from polykaryon.cohort.clinical.variables import PATIENT_COLUMNS, read_identifiers, read_variable
from polykaryon.cohort.exclusions import EVENTLESS, EVERYTHING, Exclusion
from polykaryon.cohort.statistics.cox import Model, fit_cox
from polykaryon.cohort.statistics.curves import Comparison, compare
from polykaryon.cohort.statistics.data import Followup
from polykaryon.sheets import read_sheet

MAX_NUMERIC_GROUPS = 10


@dataclass(frozen=True)
class TableAnalysis:
    followup: Followup
    group: str
    comparison: Comparison
    model: Model
    exclusions: list[Exclusion]
    notes: list[str]


def analyse_table(
    path: Path,
    endpoint: Endpoint,
    group: str,
    coding: Coding,
    adjust: Sequence[str] = (),
    strata: str | None = None,
    patient: str | None = None,
) -> TableAnalysis:
    """The curves keep the rows that lack only a covariate of the model. Raises TableError."""
    named = [endpoint.event, group, *adjust, *coding.categorical, *filter(None, (strata, patient))]
    whole = ", ".join(endpoint.times)  # What looks like two dates may be one heading with a comma.
    sheet = read_sheet(path, [*(sorted({column, whole}) for column in endpoint.times), *named])
    if sheet.find(whole):
        endpoint = replace(endpoint, times=(whole,))
    if patient := patient or sheet.find(*PATIENT_COLUMNS):
        read_identifiers(sheet, patient)
    (followup,) = read_followups(sheet, [endpoint], coding)
    groups, *covariates = (read_variable(sheet, column, coding.categorical) for column in (group, *adjust))
    stratum = read_variable(sheet, strata, [strata]) if strata else None

    gaps = [(EVERYTHING, *gap) for gap in missing_parts(endpoint, followup).items()]
    gaps += [
        (
            EVERYTHING if variable is groups else "the Cox model",
            f"no value in {variable.name!r}",
            ~variable.known,
        )
        for variable in (groups, *covariates, *filter(None, [stratum]))
    ]
    exclusions, kept = [], np.ones(len(sheet), bool)
    for scope, reason, rows in gaps:
        exclusions += [
            Exclusion(scope, reason, None, sheet.row_numbers[i]) for i in np.flatnonzero(rows & kept)
        ]
        kept &= ~rows

    model = fit_cox(followup, [groups, *covariates], stratum)
    exclusions += [Exclusion("the Cox model", EVENTLESS, None, sheet.row_numbers[i]) for i in model.eventless]
    if groups.levels or len(groups.distinct) <= MAX_NUMERIC_GROUPS:
        comparison = compare(followup, groups)
        eventless = [label for label, curve in comparison.curves.items() if not curve.events.any()]
        # The model names those that it has terms for.
        unnamed = eventless if not groups.levels and len(comparison.curves) > 2 else []
        notes = [f"the group {label!r} of {group!r} has no events" for label in unnamed]
    else:
        comparison = Comparison({}, None)
        notes = [f"{group!r} has over {MAX_NUMERIC_GROUPS} values, so it has no curves or log-rank test"]
    return TableAnalysis(followup, group, comparison, model, exclusions, notes + model.notes)
