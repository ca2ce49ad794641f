"""What one cell's text can mean."""

import math
import re
from collections.abc import Sequence

_MINUS = {"-", "–", "\N{EM DASH}", "\N{MINUS SIGN}"}
_UNKNOWN = {"?", "unknown", "missing", "not available", "[not available]"}
_MISSING = {"", "--", ".", "na", "n/a", "n.a.", "#n/a", "#nv", "nan", "null", *_MINUS, *_UNKNOWN}
_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<group>[.,'\u2019\s])\d{3}((?P=group)\d{3})*((?!(?P=group))[.,]\d+)?"
)
_DOUBTFUL = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")


def is_missing(text: str) -> bool:
    return text.strip().casefold() in _MISSING


def says_unknown(text: str) -> bool:
    """Tell such a cell from one that only stands for an empty one."""
    return text.strip().casefold() in _UNKNOWN


def stated(texts: Sequence[str]) -> list[str]:
    """Return a column of codes with its missing cells empty. Where there is a plus, a dash is a minus."""
    minus = "-" if "+" in texts else ""
    return [minus if text in _MINUS else "" if is_missing(text) else text for text in texts]


def number(text: str) -> float | None:
    """Return None unless this is a finite number. A lone comma or point is the decimal mark."""
    text = text.replace("\N{MINUS SIGN}", "-")
    if not _PLAIN.fullmatch(text):
        if not (grouped := _GROUPED.fullmatch(text)):
            return None
        text = text.replace(grouped["group"], "")
    value = float(text.replace(",", "."))
    return value if math.isfinite(value) else None


def doubtful_mark(text: str) -> str | None:
    """Return the mark of a number such as 1,234, where it may stand for thousands."""
    return match[1] if (match := _DOUBTFUL.fullmatch(text)) else None


def decimal_mark(text: str) -> str | None:
    """Return the mark of a number such as 12,5, where it can only be decimal."""
    if _PLAIN.fullmatch(text) and not doubtful_mark(text):
        return "," if "," in text else "." if "." in text else None
    return None
