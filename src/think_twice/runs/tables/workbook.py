"""Excel workbooks."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any

from openpyxl import Workbook, load_workbook
from openpyxl.worksheet.worksheet import Worksheet

from think_twice.runs.tables.rows import (
    HEADER_WITHIN,
    UNCALCULATED,
    Line,
    Origin,
    Row,
    as_text,
    find_header,
    is_blank,
    no_header,
    rows_under,
)

LONGEST_TEXT = 32_767

_MOST_CELLS = 5_000_000
_EXACT_BELOW = 10**15  # Excel rounds a longer number, such as an id.
_SPELLED = re.compile(r"_x(00[01][0-9A-F])_")
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read(path: Path, sought: Collection[str]) -> Iterator[Row]:
    """The one sheet that has a table, with each formula's last value."""
    book = _with_values(path)
    sheets = {sheet.title: _lines(path, sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    headers = {title: find_header(lines[:HEADER_WITHIN], sought) for title, lines in sheets.items()}
    tables = [(title, index) for title, index in headers.items() if index is not None]
    if not tables:
        raise no_header(path, [line for lines in sheets.values() for line in lines], sought)
    if len(tables) > 1:
        titles = " and ".join(title for title, _ in tables)
        raise ValueError(f"{path} has questions on the sheets {titles}. Hide all but one.")
    title, index = tables[0]
    header, *below = sheets[title][index:]
    return rows_under(header, below, Origin(is_sheet=True, is_from_excel=True))


def write(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    book = Workbook()
    sheet = book.worksheets[0]
    for number, row in enumerate([Row("The header", {name: name for name in columns}), *rows], 1):
        for column, name in enumerate(columns, 1):
            value = _storable(row.cells.get(name))
            if isinstance(value, str) and len(value) > LONGEST_TEXT:
                raise ValueError(
                    f"{row.place}: `{name}` is too long for a workbook's cell. Write .csv instead."
                )
            cell = sheet.cell(number, column, value)
            if isinstance(value, str):
                cell.data_type = "s"  # Otherwise text that starts with = is saved as a formula.
            if name in row.number_formats:
                cell.number_format = row.number_formats[name]
    book.save(path)


def _load(path: Path, *, data_only: bool) -> Workbook:
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles, which are not read.
            return load_workbook(path, data_only=data_only)
    except Exception as error:  # A damaged file can fail anywhere in the zip and XML readers.
        raise ValueError(f"Cannot read {path} as a workbook: {error}") from None


def _with_values(path: Path) -> Workbook:
    """Programs other than spreadsheets save a formula without its value, which must not pass for empty."""
    book = _load(path, data_only=False)
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    for sheet in sheets:
        if sheet.max_row * sheet.max_column > _MOST_CELLS:
            raise ValueError(
                f"{path}: sheet {sheet.title} spans over {_MOST_CELLS:,} cells. Save it as .csv."
            )
    formulas = [
        cell for sheet in sheets for row in sheet.iter_rows() for cell in row if cell.data_type == "f"
    ]
    book = _load(path, data_only=True) if formulas else book
    for formula in formulas:
        cell = book[formula.parent.title][formula.coordinate]
        if cell.value is None and cell.data_type == "n":
            cell.value = UNCALCULATED
    return book


def _lines(path: Path, sheet: Worksheet) -> list[Line]:
    for merged in list(sheet.merged_cells.ranges):  # A cell that spans several rows belongs to each.
        sheet.unmerge_cells(merged.coord)
        value = sheet.cell(merged.min_row, merged.min_col).value
        for number in range(merged.min_row, merged.max_row + 1):
            sheet.cell(number, merged.min_col, value)
    return [
        Line(
            f"{path}, row {number}",
            [_read(cell.value) for cell in cells],
            [cell.number_format for cell in cells],
        )
        for number, cells in enumerate(sheet.iter_rows(), 1)
    ]


def _read(value: Any) -> Any:
    """Excel spells a carriage return `_x000D_`, and so every other control character."""
    return _SPELLED.sub(lambda found: chr(int(found[1], 16)), value) if isinstance(value, str) else value


def _storable(value: Any) -> Any:
    if not isinstance(value, str | list) and is_blank(value):
        return None
    if isinstance(value, int | float) and abs(value) < _EXACT_BELOW:
        return value
    if isinstance(value, date | time | timedelta) and not getattr(value, "tzinfo", None):
        return value
    return _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", as_text(value))  # As Excel spells them.
