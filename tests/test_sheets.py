import zipfile
from datetime import date, datetime

import openpyxl
import pytest

from polykaryon.sheets import TableError, files, read_sheet
from polykaryon.sheets.dates import read_dates

CLEAN = "patient,site,months\n00123,Zürich,12.5\n00124,São Paulo,7\n"


@pytest.fixture
def read(tmp_path):
    def read(content, expected=("patient",)):
        (path := tmp_path / "table.csv").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return read_sheet(path, expected)

    return read


@pytest.fixture
def column(read):
    def column(*cells, separator=";"):
        return read(f"patient{separator}x\n" + "".join(f'p{separator}"{cell}"\n' for cell in cells))

    return column


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        "Outcomes, by patient\n,,\n" + CLEAN.replace("\n", "\n\n") + ",,\n",
        CLEAN.replace("patient,site,months", ' Patient , "SITE",Months?').replace("\n", "\r"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, saved):
    sheet = read(saved)
    assert sheet.texts("patient") == ["00123", "00124"]
    assert sheet.texts("site") == ["Zürich", "São Paulo"]
    assert sheet.numbers("months") == [12.5, 7]


@pytest.mark.parametrize("word", ["µm", "–", "é", "東京", "Łódź", "Ü"])
def test_one_rare_letter_in_a_long_utf8_file_is_kept(read, word):
    assert read("patient,x\n" + "1,a\n" * 5000 + f"2,{word}\n").texts("x")[-1] == word


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        sheet["A4"].number_format = "00000"
    book.save(path)
    return path


def test_a_workbook_gives_what_its_cells_show(tmp_path):
    table = [["Title"], [], ["Patient", "Months", "Seen"], [123, 1.234, datetime(2020, 2, 1)]]
    path = workbook(tmp_path / "a.xlsx", dictionary=[["Name", "Meaning"], ["patient", "who"]], data=table)
    sheet = read_sheet(path, ["patient"])
    assert (sheet.rows, sheet.row_numbers) == ((("00123", "1.234", "2020-02-01"),), (4,))
    assert sheet.numbers("months") == [1.234]


def test_a_table_spread_over_worksheets_is_not_read_in_part(tmp_path):
    table = [["patient", "months"], ["a", 1]]
    with pytest.raises(TableError, match="worksheets north, south"):
        read_sheet(workbook(tmp_path / "a.xlsx", north=table, south=table), ["patient"])


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234", "0,5", "NA", "", "-"], [1.234, 0.5, None, None, None]),
        (["1.234,5", "1 234", "1,234,567", "1e-3"], [1234.5, 1234, 1234567, 0.001]),
    ],
)
def test_numbers_are_read_as_people_write_them(column, cells, numbers):
    assert column(*cells).numbers("x") == numbers


@pytest.mark.parametrize(
    ("cells", "separator", "cause"),
    [
        (["7", "1.234"], ";", "two ways"),
        (["7", "1,234"], ",", "two ways"),
        (["0.5", "1,234"], ";", "two ways"),
        (["7", "inf"], ",", "not a number"),
        (["7", "1e999"], ",", "not a number"),
    ],
)
def test_a_doubtful_number_is_named_with_its_row(column, cells, separator, cause):
    with pytest.raises(TableError, match=f"row 3, column 'x': .*{cause}"):
        column(*cells, separator=separator).numbers("x")


@pytest.mark.parametrize(
    "cells",
    [
        ("2019-03-25", "2020-02-01 00:00:00"),
        ("25/03/2019", "1/2/2020"),
        ("3/25/19", "2/1/20"),
        ("25.03.2019", "01.02.2020"),
        ("25-Mar-19", "February 1, 2020"),
        ("20190325", "2020/2/1"),
    ],
)
def test_dates_take_the_order_that_fits_them_all(column, cells):
    assert read_dates(column(*cells), ["x"]) == [[date(2019, 3, 25), date(2020, 2, 1)]]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (("1/1/2020", "1/2/2020"), "ambiguous.*--date-order"),
        (("25/3/2019", "3/25/2019"), "not in the order"),
        (("2019-03-25", "March 2019"), "not a whole date"),
        (("2019-03-25", "2019-02-30"), "not a whole date"),
        (("2019-03-25", "2019-13-02"), "not a whole date"),
        (("2019-03-25", "43549"), "not a whole date"),
    ],
)
def test_a_doubtful_date_is_named_with_its_row(column, cells, cause):
    with pytest.raises(TableError, match=f"row 3, column 'x': .*{cause}"):
        read_dates(column(*cells), ["x"])


def test_a_stated_order_settles_a_date(column):
    assert read_dates(column("1/2/2020"), ["x"], "mdy") == [[date(2020, 1, 2)]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("patient,x\n", "no rows"),
        ("who,x\n1,2\n", "no column 'patient'; its columns are who, x"),
        ("patient,x,patient\n1,2,3\n", "2 columns named"),
        ("patient,x\n\n1,2,5\n", "row 3 has more cells"),
        ('patient,x\n1,"2\n3,4\n', "row 2: a quotation mark"),
        (b"\xd0\xcf\x11\xe0\0\0", "not CSV, TSV or xlsx"),
        (b"PK\x03\x04cut short", "damaged"),
    ],
)
def test_a_malformed_file_is_refused(read, content, cause):
    with pytest.raises(TableError, match=cause):
        read(content)


def test_a_file_past_the_limits_is_refused(read, tmp_path):
    with pytest.raises(TableError, match="limit"):
        read("patient,x\n" + "1,2\n" * (files.MAX_ROWS + 1))
    with zipfile.ZipFile(path := tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        packed.writestr("xl/sharedStrings.xml", bytes(files.MAX_MEGABYTES * 10**6 + 1))
    with pytest.raises(TableError, match="limit"):
        read_sheet(path)
