"""A table whose cells are text, and whose messages name the file's own rows."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

from polykaryon.errors import TableError
from polykaryon.sheets import values


def name_key(name: str) -> str:
    """Return what `DFS time`, `dfs_time` and `DFS-Time?` have in common."""
    return re.sub(r"[\s_\-.,:;?*()\[\]\ufeff]", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Sheet:
    """Columns are named whatever their case and spacing. Methods raise TableError."""

    name: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    """The rows under the header that are not empty, each as wide as the header."""
    row_numbers: tuple[int, ...]
    """Of each of `rows`, as a spreadsheet shows it."""
    separator: str = ""

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, *names: str) -> str | None:
        """Return the heading of the first of these columns that the table has."""
        for name in names:
            alike = [heading for heading in self.header if heading and name_key(heading) == name_key(name)]
            found = [heading for heading in alike if heading == name.strip()] or alike
            if len(found) > 1:
                raise TableError(f"{self.name} has {len(found)} columns named {name!r}; rename all but one")
            if found:
                return found[0]
        return None

    def heading(self, *names: str) -> str:
        """As `find`, for a column that must be there."""
        if heading := self.find(*names):
            return heading
        wanted, present = " or ".join(map(repr, names)), ", ".join(filter(None, self.header[:60]))
        raise TableError(f"{self.name} has no column {wanted}; its columns are {present[:1000]}")

    def texts(self, column: str) -> list[str]:
        """Return the cells as written, without the spaces around them."""
        position = self.header.index(self.heading(column))
        return [row[position] for row in self.rows]

    def numbers(self, column: str) -> list[float | None]:
        """Return None for each missing value."""
        texts = self.texts(column)
        marks = set(filter(None, map(values.decimal_mark, texts)))
        numbers = [values.number(text) for text in texts]
        for index, (text, number) in enumerate(zip(texts, numbers, strict=True)):
            if number is None and not values.is_missing(text):
                raise self.error(index, column, f"{text[:60]!r} is not a number")
            if (mark := values.doubtful_mark(text)) and {mark} != (marks or self._decimal_marks):
                whole = text.replace(mark, "")
                advice = f"write {whole} for thousands, or {text}0 for decimals"
                raise self.error(index, column, f"{text!r} can be read in two ways; {advice}")
        return numbers

    def error(self, index: int, column: str | None, problem: str) -> TableError:
        """Return an error that names the place of `rows[index]`."""
        place = f", column {self.find(column) or column!r}" if column else ""
        return TableError(f"{self.name}, row {self.row_numbers[index]}{place}: {problem}")

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """Those of the whole table. Semicolons are the separator where a point may stand for thousands."""
        marks = {mark for row in self.rows for text in row if (mark := values.decimal_mark(text))}
        if self.separator in ("", ",") and "." in marks:
            return {"."}
        return marks or (set() if self.separator == ";" else {"."})
