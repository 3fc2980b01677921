"""Excel workbooks."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any

from openpyxl import Workbook, load_workbook
from openpyxl.worksheet.worksheet import Worksheet

from think_twice.runs.tables.headers import HEADER_WITHIN, Line, find_header, no_header, rows_under
from think_twice.runs.tables.rows import LONGEST_TEXT, UNCALCULATED, Origin, Row, as_text, is_blank

_MOST_CELLS = 5_000_000
_EXACT_BELOW = 10**15  # Excel rounds a longer number, such as an id.
_SPELLED = re.compile(r"_x(00[01][0-9A-F])_")
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read(path: Path, sought: Collection[str], encoding: str | None) -> Iterator[Row]:
    """The one sheet that has a table, with each formula's last value."""
    sheets = {title: _lines(path, sheet) for title, sheet in _with_values(path).items()}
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


def _visible_sheets(path: Path, *, data_only: bool) -> dict[str, Worksheet]:
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles, which are not read.
            book = load_workbook(path, data_only=data_only)
    except Exception as error:  # A damaged file can fail anywhere in the zip and XML readers.
        raise ValueError(f"Cannot read {path} as a workbook: {error}") from None
    return {sheet.title: sheet for sheet in book.worksheets if sheet.sheet_state == "visible"}


def _with_values(path: Path) -> dict[str, Worksheet]:
    """Programs other than spreadsheets save a formula without its value, which must not pass for empty."""
    sheets, formulas = _visible_sheets(path, data_only=False), []
    for title, sheet in sheets.items():
        if sheet.max_row * sheet.max_column > _MOST_CELLS:
            raise ValueError(f"{path}: sheet {title} spans over {_MOST_CELLS:,} cells. Save it as .csv.")
        formulas += [(title, cell.coordinate) for row in sheet.rows for cell in row if cell.data_type == "f"]
    sheets = _visible_sheets(path, data_only=True) if formulas else sheets
    for cell in (sheets[title][coordinate] for title, coordinate in formulas):
        if cell.value is None and cell.data_type == "n":
            cell.value = UNCALCULATED
    return sheets


def _lines(path: Path, sheet: Worksheet) -> list[Line]:
    for merged in list(sheet.merged_cells.ranges):  # A cell that spans several rows belongs to each.
        sheet.unmerge_cells(merged.coord)
        value = sheet.cell(merged.min_row, merged.min_col).value
        for number in range(merged.min_row, merged.max_row + 1):
            sheet.cell(number, merged.min_col, value)
    return [
        Line(f"{path}, row {number}", [_read(c.value) for c in cells], [c.number_format for c in cells])
        for number, cells in enumerate(sheet.rows, 1)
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
