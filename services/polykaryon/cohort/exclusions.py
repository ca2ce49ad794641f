"""Who is left out of what, and why."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

EVERYTHING = "all analyses"
EVENTLESS = "in a category that has no events"
_NAMED = 8


@dataclass(frozen=True)
class Exclusion:
    scope: str
    reason: str
    patient: str | None
    row: int | None
    """In the clinical table."""
    detail: str = ""

    @property
    def place(self) -> str:
        name = repr(self.patient) if self.patient else ""
        return f"{name} in row {self.row}" if name and self.row else name or f"row {self.row}"


def by_reason(exclusions: Iterable[Exclusion]) -> dict[tuple[str, str], list[Exclusion]]:
    groups = defaultdict(list)
    for exclusion in exclusions:
        groups[exclusion.scope, exclusion.reason].append(exclusion)
    return dict(groups)


def in_words(exclusions: Iterable[Exclusion]) -> list[str]:
    """Return a line for each reason, which names the first few."""
    lines = []
    for (scope, reason), group in by_reason(exclusions).items():
        more = f" and {len(group) - _NAMED:,} more" if len(group) > _NAMED else ""
        places = ", ".join(exclusion.place for exclusion in group[:_NAMED])
        lines.append(f"{len(group):,} left out of {scope}, {reason}: {places}{more}")
    return lines
