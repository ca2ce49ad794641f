"""The one reader of users' tables: CSV, TSV and xlsx, as spreadsheets save them."""

from polykaryon.errors import TableError
from polykaryon.sheets.files import read_sheet
from polykaryon.sheets.sheet import Sheet, name_key
from polykaryon.sheets.values import is_missing

__all__ = ["Sheet", "TableError", "is_missing", "name_key", "read_sheet"]
