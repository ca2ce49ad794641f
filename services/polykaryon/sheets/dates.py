"""Dates, read in the one order of day and month that fits them all."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from functools import cache

from dateutil import parser

from polykaryon.sheets.sheet import Sheet
from polykaryon.sheets.values import is_missing

ORDERS = ("dmy", "mdy", "ymd")
_FIGURES = re.compile(r"(\d{1,4})([-/.]) ?(\d{1,2})\2 ?(\d{1,4})(?:,?[ T]+\d{1,2}:.*)?", re.ASCII)


def read_dates(sheet: Sheet, columns: Sequence[str], order: str | None = None) -> list[list[date | None]]:
    """Return each column's dates, with None where one is missing. Raises TableError."""
    readings = cache(_readings)
    orders = [order] if order else list(ORDERS)
    cells = [
        (index, column, text)
        for column in columns
        for index, text in enumerate(sheet.texts(column))
        if not is_missing(text)
    ]
    for index, column, text in cells:
        if not readings(text):
            raise sheet.error(index, column, f"{text[:60]!r} is not a whole date, such as 2019-03-25")
        if not (fitting := [each for each in orders if each in readings(text)]):
            source = "asked for" if order else "of the other dates"
            raise sheet.error(index, column, f"{text!r} is not in the order {source}, {' or '.join(orders)}")
        orders = fitting
    for index, column, text in cells:
        if len({readings(text)[each] for each in orders}) > 1:
            meanings = " or ".join(f"{readings(text)[each]} (--date-order {each})" for each in orders)
            raise sheet.error(index, column, f"the date {text!r} is ambiguous: it may be {meanings}")
    return [
        [None if is_missing(text) else readings(text)[orders[0]] for text in sheet.texts(column)]
        for column in columns
    ]


def _readings(text: str) -> dict[str, date]:
    """Return what the text means in each order that it fits."""
    if (figures := _FIGURES.fullmatch(text)) is None or len(figures[1]) == 4:
        day = _spelled_out(text.replace(".", "-", 2) if figures else text)
        return dict.fromkeys(ORDERS, day) if day else {}
    readings = {}
    # Those who write points put the day first.
    for order in ("dmy",) if figures[2] == "." and int(figures[3]) <= 12 else ORDERS:
        part = dict(zip(order, figures.group(1, 3, 4), strict=True))
        year = "%Y" if len(part["y"]) == 4 else "%y"
        try:
            readings[order] = datetime.strptime("{y} {m} {d}".format(**part), f"{year} %m %d").date()
        except ValueError:
            continue
    return readings


def _spelled_out(text: str) -> date | None:
    """Read a date that starts with its year or names its month."""
    if len(text) > 60 or not re.search(r"[A-Za-z]{3}|^(19|20)\d\d([01]\d{3}$|[-/] ?(0?\d|1[0-2])[-/])", text):
        return None
    try:
        # A part that the text leaves out would differ between the two.
        defaults = datetime(2001, 1, 1), datetime(2003, 3, 3)
        first, second = (parser.parse(text, default=default, ignoretz=True).date() for default in defaults)
    except (ValueError, OverflowError):
        return None
    return first if first == second else None
