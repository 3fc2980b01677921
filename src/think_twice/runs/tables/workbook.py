"""Excel workbooks. They are streamed, as openpyxl otherwise takes half a kilobyte for each cell."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import date, time, timedelta
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.cell_range import CellRange

from think_twice.runs.tables.headers import HEADER_WITHIN, Line, find_header, no_header, rows_under
from think_twice.runs.tables.rows import LONGEST_TEXT, UNCALCULATED, Origin, Row, as_text, is_blank

_MOST_CELLS = 5_000_000
_EXACT_BELOW = 10**15  # Excel rounds a longer number, such as an id.
_SPELLED = re.compile(r"_x(00[01][0-9A-F])_")
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")

Storable = str | float | date | time | timedelta | None


class _TooLargeError(ValueError):
    pass


class _Sheet(NamedTuple):
    values: list[list[object]]
    number_formats: list[tuple[str, ...]]
    merged: list[CellRange]
    formulas: list[tuple[int, int]]
    """The row and column of each, counted from 0."""


def read(path: Path, sought: Collection[str], encoding: str | None) -> Iterator[Row]:
    """The one sheet that has a table, with each formula's last value."""
    sheets = {title: _lines(path, sheet) for title, sheet in _with_values(path).items()}
    headers = {title: find_header(lines[:HEADER_WITHIN], sought) for title, lines in sheets.items()}
    tables = {title: index for title, index in headers.items() if index is not None}
    if not tables:
        raise no_header(path, list(chain(*sheets.values())), sought)
    if len(tables) > 1:
        raise ValueError(f"{path} has such a table on the sheets {' and '.join(tables)}. Hide all but one.")
    title, index = tables.popitem()
    header, *below = sheets[title][index:]
    return rows_under(header, below, Origin(is_sheet=True, is_from_excel=True), sought)


def write(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"
    header = Row("The header", {name: name for name in columns})
    count = 0
    try:
        for row in chain([header], rows):
            cells = [WriteOnlyCell(sheet) for _ in columns]
            for name, cell in zip(columns, cells, strict=True):
                cell.value = _storable(row, name)
                if isinstance(cell.value, str):
                    cell.data_type = "s"  # Otherwise text that starts with = is saved as a formula.
                if name in row.number_formats:
                    cell.number_format = row.number_formats[name]
            sheet.append(cells)
            count += 1
        sheet.auto_filter.ref = f"A1:{get_column_letter(len(columns))}{count}"
    finally:
        book.save(path)  # Only saving removes openpyxl's own copy of the rows from the temporary folder.


def _with_values(path: Path) -> dict[str, _Sheet]:
    sheets = _visible_sheets(path, data_only=False)
    if any(sheet.formulas for sheet in sheets.values()):
        formulas = {title: sheet.formulas for title, sheet in sheets.items()}
        sheets.clear()  # So that two copies are never held.
        sheets = _visible_sheets(path, data_only=True)
        for title, sheet in sheets.items():
            for row, column in formulas[title]:
                # Programs other than spreadsheets save a formula without its value. It is not an empty cell.
                if sheet.values[row][column] is None:
                    sheet.values[row][column] = UNCALCULATED
    return sheets


def _visible_sheets(path: Path, *, data_only: bool) -> dict[str, _Sheet]:
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles, which are not read.
            reader = ExcelReader(path, read_only=True, data_only=data_only)
            with closing(reader.archive):
                reader.read()
                worksheets = {sheet.title for sheet in reader.wb.worksheets}
                return {
                    entry.name: _sheet(reader, entry.name, file.target)
                    for entry, file in reader.parser.find_sheets()
                    if entry.name in worksheets and entry.state == "visible"
                }
    except _TooLargeError as error:
        raise ValueError(f"{path}: {error}") from None
    except Exception as error:  # A damaged file can fail anywhere in the zip and XML readers.
        raise ValueError(f"Cannot read {path} as a workbook: {error}") from None


def _sheet(reader: ExcelReader, title: str, file: str) -> _Sheet:
    # A streamed sheet does not tell its merged cells, so they are taken from its XML.
    merged = [CellRange(found.decode()) for found in _MERGED.findall(reader.archive.read(file))]
    sheet = _Sheet([], [], merged, [])
    source = reader.wb[title]
    source.reset_dimensions()  # Some programs save a wrong size.
    shared: dict[tuple[str, ...], tuple[str, ...]] = {}  # Most rows have the same formats.
    width = 0
    for row, cells in enumerate(source.rows):
        width = max(width, len(cells))
        if (row + 1) * width > _MOST_CELLS:
            raise _TooLargeError(f"sheet {title} spans over {_MOST_CELLS:,} cells. Save it as .csv.")
        sheet.values.append([_value(cell.value, cell.data_type) for cell in cells])
        formats = tuple("" if cell.number_format == "General" else cell.number_format for cell in cells)
        sheet.number_formats.append(shared.setdefault(formats, formats))
        sheet.formulas.extend((row, column) for column, cell in enumerate(cells) if cell.data_type == "f")
    for values in sheet.values:
        values.extend([None] * (width - len(values)))
    return sheet


def _value(value: object, data_type: str) -> object:
    if isinstance(value, str):  # Excel spells a carriage return `_x000D_`, and so every control character.
        return _SPELLED.sub(lambda found: chr(int(found[1], 16)), value)
    return "" if value is None and data_type == "str" else value  # A formula whose value is empty text.


def _lines(path: Path, sheet: _Sheet) -> list[Line]:
    merged_up = set[int]()
    for merged in sheet.merged:  # A cell that spans several rows belongs to each.
        rows, column = sheet.values[merged.min_row - 1 : merged.max_row], merged.min_col - 1
        if rows and column < len(rows[0]):
            for number, values in enumerate(rows[1:], merged.min_row + 1):
                values[column] = rows[0][column]
                merged_up.add(number)
    return [
        Line(f"{path}, row {number}", values, formats, is_merged_up=number in merged_up)
        for number, (values, formats) in enumerate(zip(sheet.values, sheet.number_formats, strict=True), 1)
    ]


def _storable(row: Row, name: str) -> Storable:
    value = row.cells.get(name)
    if not isinstance(value, str | list) and is_blank(value):
        return None
    if isinstance(value, int | float) and abs(value) < _EXACT_BELOW:
        return value
    if isinstance(value, date | time | timedelta) and not getattr(value, "tzinfo", None):
        return value
    text = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", as_text(value))  # As Excel spells them.
    if len(text) > LONGEST_TEXT:
        raise ValueError(f"{row.place}: `{name}` is too long for a workbook's cell. Write .csv instead.")
    return text
