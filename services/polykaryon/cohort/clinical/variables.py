"""A column as numbers, as categories, or as the patients' identifiers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from polykaryon.cohort.statistics.data import Variable
from polykaryon.errors import TableError
from polykaryon.sheets import Sheet, is_missing, name_key
from polykaryon.sheets.values import number, stated

MAX_LEVELS = 100
PATIENT_COLUMNS = ("patient", "patient_id", "case", "case_id", "subject", "subject_id", "id")
_FIRST_LEVELS = ("low", "low risk", "control", "no", "none", "never", "non-smoker", "-")
"""These make the natural reference, wherever the alphabet puts them."""


def value_key(text: str) -> str:
    """Return what `Ex smoker` and `ex  Smoker.` have in common."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")


def code_key(text: str) -> str:
    """As `value_key`, and the same for 1 and 1.0."""
    return value_key(text) if (value := number(text)) is None else f"{value:.15g}"


def read_variable(sheet: Sheet, column: str, categorical: Sequence[str] = ()) -> Variable:
    """A column is numeric if most of its values are numbers and it is not listed. Raises TableError."""
    texts = sheet.texts(column)
    given = [text for text in texts if not is_missing(text)]
    if not given:
        raise TableError(f"{sheet.name}, column {column!r}: it has no values")
    numeric = sum(number(text) is not None for text in given) > len(given) / 2
    if not numeric or name_key(column) in map(name_key, categorical):
        return categories(column, texts)
    try:
        return Variable(column, np.array(sheet.numbers(column), float))
    except TableError as error:
        raise TableError(f"{error}; if the column holds categories, name it in --categorical") from error


def categories(name: str, texts: Sequence[str]) -> Variable:
    """Join the spellings of a category under the commonest. Raises TableError."""
    texts, spellings = stated(texts), dict[str, str]()
    for text, _ in Counter(filter(None, texts)).most_common():
        spellings.setdefault(value_key(text), text)
    if len(spellings) > MAX_LEVELS:
        raise TableError(f"{name!r} has {len(spellings):,} categories, and the limit is {MAX_LEVELS}")
    positions = {key: position for position, key in enumerate(sorted(spellings, key=_natural_order))}
    values = np.array([positions.get(value_key(text), np.nan) for text in texts], float)
    return Variable(name, values, tuple(spellings[key] for key in positions))


def _natural_order(key: str) -> tuple[bool, str]:
    return key not in _FIRST_LEVELS, re.sub(r"\d+", lambda digits: digits[0].zfill(12), key)


def read_identifiers(sheet: Sheet, column: str) -> dict[str, int]:
    """Return the position of each patient's row, by `value_key`. Raises TableError if one has two."""
    positions: dict[str, int] = {}
    for index, text in enumerate(sheet.texts(column)):
        if text and (first := positions.setdefault(value_key(text), index)) != index:
            raise sheet.error(
                index, column, f"duplicate patient: {text!r} is also in row {sheet.row_numbers[first]}"
            )
    return positions
