"""An endpoint's follow-up, from a duration or from a pair of dates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polykaryon.arrays import Array
from polykaryon.cohort.clinical.events import read_events, values_for
from polykaryon.cohort.statistics.data import Followup
from polykaryon.errors import TableError
from polykaryon.sheets import Sheet
from polykaryon.sheets.dates import read_dates

ENDPOINTS = {
    "DFS": "Disease-free survival",
    "OS": "Overall survival",
    "DMFS": "Distant metastasis-free survival",
}
_DAYS = {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}


@dataclass(frozen=True)
class Endpoint:
    name: str
    times: tuple[str, ...]
    """A duration; a start and an end date; or a start, the dates of events, and the last follow-up."""
    event: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.times, self.event)


@dataclass(frozen=True)
class Coding:
    """What a table cannot say for itself."""

    event_values: Sequence[str] = ()
    others_censored: bool = False
    date_order: str | None = None
    time_unit: str | None = None
    categorical: Sequence[str] = ()


def time_columns(name: str) -> list[str]:
    endings = ["time", *_DAYS, *(f"time_{unit}" for unit in _DAYS)]
    return [*(f"{name}_{ending}".lower() for ending in endings), f"time_{name}".lower()]


def find_endpoint(sheet: Sheet, name: str) -> Endpoint | None:
    """Find columns such as `os_months` and `os_event`. Either may be called just `os`. Raises TableError."""
    time = sheet.find(*time_columns(name))
    event = sheet.find(*(f"{name}_{ending}" for ending in ("event", "status", "censor", "censored")))
    if not (found := time or event):
        return None
    time, event = time or sheet.find(name), event or sheet.find(name)
    if not (time and event):
        lacking, option = "event" if time else "time", f"--{name.lower()} TIME,EVENT"
        raise TableError(
            f"{sheet.name} has {found!r} but no {name} {lacking} column; name both with {option}"
        )
    return Endpoint(name, (time,), event)


def read_followups(sheet: Sheet, endpoints: Sequence[Endpoint], coding: Coding) -> list[Followup]:
    """Raises TableError."""
    for value in coding.event_values:
        if not any(values_for(sheet, endpoint.event, [value]) for endpoint in endpoints):
            columns = " or ".join(repr(endpoint.event) for endpoint in endpoints)
            raise TableError(f"{sheet.name}: the event value {value!r} is nowhere in column {columns}")
    dated = list(dict.fromkeys(column for each in endpoints if len(each.times) > 1 for column in each.times))
    days = {
        column: np.array([date.toordinal() if date else np.nan for date in dates])
        for column, dates in zip(dated, read_dates(sheet, dated, coding.date_order), strict=True)
    }
    return [_followup(sheet, endpoint, coding, days) for endpoint in endpoints]


def _followup(sheet: Sheet, endpoint: Endpoint, coding: Coding, days: dict[str, Array]) -> Followup:
    values = values_for(sheet, endpoint.event, coding.event_values)
    events, codes = read_events(sheet, endpoint.event, values, coding.others_censored)
    start, *ends = endpoint.times
    unit: str | None
    if ends:
        unit, times = coding.time_unit or "months", np.full(len(sheet), np.nan)
        for position, end in enumerate(ends, 1):
            # An event that lacks its date is missing, and is not moved to the last follow-up.
            applies = len(ends) == 1 or (events == 1) != (position == len(ends))
            spans = np.where(applies, (days[end] - days[start]) / _DAYS[unit], np.nan)
            _refuse_negative(sheet, end, spans, f"is before {start!r}, which gives a negative time")
            times = np.fmin(times, spans)
        source = f"from {start!r} to {' or '.join(map(repr, ends))}"
    else:
        named = re.search(
            r"(?<![a-z])(day|week|month|year)s?(?![a-z])|(day|week|month|year)s$", start.lower()
        )
        unit = f"{named[1] or named[2]}s" if named else coding.time_unit
        times, source = np.array(sheet.numbers(start), float), f"in {start!r}"
        _refuse_negative(sheet, start, times, "is a negative time")
    source = f"time {source}; an event where {endpoint.event!r} is {codes}"
    return Followup(endpoint.name, times, events, unit, source)


def _refuse_negative(sheet: Sheet, column: str, times: Array, problem: str) -> None:
    if len(negative := np.flatnonzero(times < 0)):
        others = ", ".join(str(sheet.row_numbers[index]) for index in negative[1:10])
        more = f"; {len(negative):,} rows have one, the next being {others}" if others else ""
        raise sheet.error(negative[0], column, f"{sheet.texts(column)[negative[0]]!r} {problem}{more}")


def missing_parts(endpoint: Endpoint, followup: Followup) -> dict[str, Array]:
    """Return the rows that have no follow-up, by reason."""
    times = " or ".join(map(repr, endpoint.times))
    return {
        f"no value in {times}": np.isnan(followup.times),
        f"no value in {endpoint.event!r}": np.isnan(followup.events) & ~np.isnan(followup.times),
    }
