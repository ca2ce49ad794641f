"""Find the table in a file: its separator or worksheet, and the header under any title."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime, time
from itertools import islice
from pathlib import Path

from polykaryon.errors import TableError
from polykaryon.sheets.sheet import Sheet, name_key

MAX_MEGABYTES = 100
"""Of a text file, or of an xlsx file once unpacked."""
MAX_ROWS = 200_000
MAX_CELLS = 10_000_000
HEADER_WITHIN_ROWS = 50

_Rows = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class _Header:
    matches: int
    cells: list[str]
    row_number: int

    @property
    def rank(self) -> tuple[int, int]:
        return self.matches, sum(map(bool, self.cells))


def read_sheet(path: Path, expected_columns: Iterable[str | Sequence[str]] = ()) -> Sheet:
    """Read the table that has these columns, each a name or a choice of names. Raises TableError."""
    expected = [(names,) if isinstance(names, str) else tuple(names) for names in expected_columns]
    try:
        with path.open("rb") as file:
            data = file.read(MAX_MEGABYTES * 10**6 + 1)
    except OSError as error:
        raise TableError(f"{path} cannot be read: {error.strerror}") from error
    _check_size(path.name, len(data))
    sheet = (_from_workbook if data.startswith(b"PK\x03\x04") else _from_text)(path.name, data, expected)
    for names in expected:
        sheet.heading(*names)
    if not sheet.rows:
        raise TableError(f"{path.name} has no rows under its header")
    return sheet


def _check_size(name: str, size: int) -> None:
    if size > MAX_MEGABYTES * 10**6:
        raise TableError(f"{name} holds more than {MAX_MEGABYTES} MB, the limit for a table")


def _from_text(name: str, data: bytes, expected: list[tuple[str, ...]]) -> Sheet:
    from charset_normalizer import from_bytes

    text = str(from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best() or "\0")
    if data and "\0" in text:
        raise TableError(f"{name} is not CSV, TSV or xlsx; save it as one of those, without a password")

    def rows(separator: str, strict: bool) -> _Rows:
        lines = io.StringIO(text if data else "", newline="")
        number, reader = 0, csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        try:
            for number, cells in enumerate(reader, 1):
                yield number, [cell.strip() for cell in cells]
        except csv.Error as error:
            raise TableError(
                f"{name}, row {number + 1}: a quotation mark is out of place ({error})"
            ) from error

    headers = {separator: _header(rows(separator, strict=False), expected) for separator in ",;\t|"}
    separator = max(headers, key=lambda separator: headers[separator].rank)
    return _sheet(name, headers[separator], rows(separator, strict=True), separator)


def _from_workbook(name: str, data: bytes, expected: list[tuple[str, ...]]) -> Sheet:
    import openpyxl

    def rows(title: str) -> _Rows:
        book[title].reset_dimensions()  # Some programs state a size that leaves rows out.
        for number, cells in enumerate(book[title].iter_rows(), 1):
            yield number, [_shown(cell.value, cell.number_format) for cell in cells]

    try:
        _check_size(name, sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as book,
        ):
            shown = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
            headers = {title: _header(rows(title), expected) for title in shown}
            title = max(shown, key=lambda title: headers[title].rank)
            # A data dictionary has one of the names in a row; a second part of the table has several.
            keys = set(map(name_key, headers[title].cells)) - {""}
            fitting = [
                other
                for other, header in headers.items()
                if header.matches == len(expected) and len(keys & set(map(name_key, header.cells))) > 1
            ]
            if len(fitting) > 1:
                raise TableError(f"{name} has these columns in worksheets {', '.join(fitting)}; keep one")
            return _sheet(name, headers[title], rows(title), "")
    except TableError:
        raise
    except Exception as error:  # openpyxl passes on whatever its ZIP and XML readers raise.
        raise TableError(f"{name} is damaged, or is not xlsx; save it again as xlsx or CSV") from error


def _shown(value: object, number_format: str | None) -> str:
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if isinstance(value, int | float) and not isinstance(value, bool) and value % 1 == 0:
        padded = re.fullmatch("0+", number_format or "")
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    return "" if value is None else str(value).strip()


def _header(rows: _Rows, expected: list[tuple[str, ...]]) -> _Header:
    """Return the first row that has the most expected names and, among those, the most cells."""
    candidates = [_Header(0, [], 0)]
    with suppress(TableError):  # Under the wrong separator, quotation marks need not pair.
        for number, cells in islice(rows, HEADER_WITHIN_ROWS):
            keys = set(map(name_key, cells))
            matches = sum(not keys.isdisjoint(map(name_key, names)) for names in expected)
            candidates.append(_Header(matches, cells, number))
    return max(candidates, key=lambda header: header.rank)


def _sheet(name: str, header: _Header, rows: _Rows, separator: str) -> Sheet:
    kept: dict[int, tuple[str, ...]] = {}
    width, seen = len(header.cells), 0
    for number, cells in rows:
        seen += max(len(cells), width if any(cells) else 1)
        if (len(kept) >= MAX_ROWS and any(cells)) or seen > MAX_CELLS:
            raise TableError(f"{name} is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells")
        if number > header.row_number and any(cells):
            # In text, the cells before such a one may have moved: 1,5 unquoted is two cells.
            if separator and any(cells[width:]):
                raise TableError(f"{name}, row {number} has more cells than the header's {width}")
            kept[number] = (*cells[:width], *[""] * (width - len(cells)))
    if not width:
        raise TableError(f"{name} is empty")
    return Sheet(name, tuple(header.cells), tuple(kept.values()), tuple(kept), separator)
