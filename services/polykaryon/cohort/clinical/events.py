"""Which cells of a column mean an event. What could be read either way is refused."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from polykaryon.arrays import Array
from polykaryon.cohort.clinical.variables import code_key
from polykaryon.sheets import Sheet, name_key
from polykaryon.sheets.values import says_unknown, stated

_EVENT = {"1", "yes", "y", "true", "event", "dead", "died", "death", "deceased"}
_EVENT |= {"recurred", "recurrence", "relapse", "relapsed", "progressed", "progression", "metastasis"}
_CENSORED = {"0", "no", "n", "false", "no event", "censored", "alive", "living", "disease free"}
_CENSORED |= {"disease-free", "diseasefree", "no recurrence", "no relapse", "no progression", "no metastasis"}
_YES_OR_NO = {"1", "yes", "y", "true", "0", "no", "n", "false"}
_BACKWARD_HEADING = re.compile(r"cens|alive|living|surviv(ed|or)|free$")


def values_for(sheet: Sheet, column: str, event_values: Sequence[str]) -> set[str]:
    """Return those of the user's values, each VALUE or COLUMN=VALUE, that are meant for this column."""
    present, own, common = set(map(code_key, sheet.texts(column))), set(), set()
    for text in event_values:
        name, equals, value = text.partition("=")
        if equals and name_key(name) == name_key(column):
            own.add(code_key(value))
        else:
            common.add(code_key(text))
    return (own or common) & present


def read_events(sheet: Sheet, column: str, named: set[str], others_censored: bool) -> tuple[Array, str]:
    """Return 1, 0 or NaN for each row, and the codes of an event. `named` is from `values_for`.

    Raises TableError.
    """
    texts = sheet.texts(column)
    codes = list(map(code_key, stated(texts)))
    counts = Counter(filter(None, codes))
    events = named or {code for code in counts if code in _EVENT or code.startswith("1:")}
    others = [code for code in counts if code not in events]
    unknown = [code for code in others if code not in _CENSORED and not code.startswith("0:")]

    def ambiguous(code: str, cause: str, advice: str) -> Exception:
        found = ", ".join(f"{texts[codes.index(each)][:30]!r} ({n:,})" for each, n in counts.most_common(8))
        problem = f"the event coding is ambiguous: {cause}. It holds {found or 'no values'}; {advice}"
        return sheet.error(codes.index(code), column, problem)

    name_it, all_others = "name the event's value with --event-value", "--others-censored if every other cell"
    if not named and unknown:
        raise ambiguous(unknown[-1], f"{texts[codes.index(unknown[-1])][:30]!r} is no known code", name_it)
    if not named and counts.keys() & _YES_OR_NO and _BACKWARD_HEADING.search(name_key(column)):
        raise ambiguous(next(iter(counts)), "under this heading, yes may mean no event", name_it)
    if not others_censored and unknown and len(others) > 1:
        advice = f"name each event's value with --event-value, and add {all_others} is censored"
        raise ambiguous(min(unknown, key=counts.__getitem__), "several values are not the event's", advice)
    if not others_censored and codes.count("") > sum(counts[code] for code in others):
        advice = f"fill it in, or add {all_others} is censored"
        raise ambiguous("", "an empty cell may mean no event, or a missing value", advice)
    known = [not says_unknown(text) for text in texts] if others_censored else list(map(bool, codes))
    spelled = " or ".join(texts[codes.index(code)] for code in sorted(events))
    return np.where(known, [code in events for code in codes], np.nan), spelled or "1"
