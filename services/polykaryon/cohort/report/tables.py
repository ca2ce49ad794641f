"""A table of results, which reads well on a page and keeps every digit in CSV."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from polykaryon.text import printable, spreadsheet_text

Interval: TypeAlias = tuple[float, float, float]
Cell: TypeAlias = str | float | Interval | None
Kind: TypeAlias = Literal["text", "count", "number", "p", "interval"]
Columns: TypeAlias = list[tuple[str, Kind]]


@dataclass(frozen=True)
class Table:
    name: str
    """Of its file."""
    caption: str
    columns: Columns
    rows: Sequence[Sequence[Cell]]
    """None where a value is unknown."""
    footnote: str = ""
    keys: int = 0
    """How many leading columns are shown only where they change."""

    def shown(self) -> tuple[Columns, list[list[str]]]:
        """Return the columns and the cells as text, without any column of text that is empty."""
        kept = [
            i
            for i, (_, kind) in enumerate(self.columns)
            if kind != "text" or any(row[i] for row in self.rows)
        ]
        rows, before = [], list[Cell]()
        for row in self.rows:
            repeated = [i for i in range(self.keys) if list(row[: i + 1]) == before[: i + 1]]
            rows.append(["" if i in repeated else show(row[i], self.columns[i][1]) for i in kept])
            before = list(row)
        headings = [(f"{name} (95% CI)" if kind == "interval" else name, kind) for name, kind in self.columns]
        return [headings[i] for i in kept], rows

    def csv(self) -> str:
        # The mark tells a spreadsheet that this is UTF-8, and the quotes that 00123 is text.
        writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
        header = [
            (name, f"{name} low", f"{name} high") if kind == "interval" else name
            for name, kind in self.columns
        ]
        for row in (header, *self.rows):
            cells: list[object] = []
            for cell, (_, kind) in zip(row, self.columns, strict=True):
                cells += cell if isinstance(cell, tuple) else [cell] * (3 if kind == "interval" else 1)
            writer.writerow(spreadsheet_text(printable(c)) if isinstance(c, str) else c for c in cells)
        return "\ufeff" + text.getvalue()


def text_columns(*names: str) -> Columns:
    return [(name, "text") for name in names]


def show(cell: Cell, kind: Kind = "number") -> str:
    if cell is None:
        return "" if kind == "text" else "–"
    if isinstance(cell, str):
        return printable(cell)
    if isinstance(cell, tuple):
        return "{} ({}–{})".format(*map(show, cell))
    if kind == "count":
        return f"{cell:,.0f}"
    if kind == "p":
        return "<0.001" if cell < 0.001 else f"{cell:.3f}" if cell < 0.1 else f"{cell:.2f}"
    return f"{cell:,.2f}" if cell == 0 or 0.1 <= abs(cell) < 1e6 else f"{cell:#.2g}"


def p_is(p: float) -> str:
    text = show(p, "p")
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def label(column: str) -> str:
    """Return `T stage` for `t_stage`."""
    words = column.replace("_", " ").strip()
    return words[:1].upper() + words[1:] if words.islower() else words
