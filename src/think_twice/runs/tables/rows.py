"""A table's row, with its cells as the file holds them."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time
from typing import Any, NamedTuple, Self

HEADER_WITHIN = 50
"""How many rows are searched for the header."""
UNCALCULATED = "#UNCALCULATED!"
"""Stands for a formula that was saved without its value."""


class Origin(NamedTuple):
    """How a table was saved, which says how to read its numbers and how to write it back."""

    is_sheet: bool = False
    """A CSV file or a workbook, where people type numbers in their own country's way."""
    delimiter: str | None = None
    is_from_excel: bool = False


@dataclass(frozen=True)
class Row:
    place: str
    """Where the row is, for an error message."""
    cells: dict[str, Any]
    origin: Origin = field(default_factory=Origin)
    number_formats: Mapping[str, str] = field(default_factory=dict)
    """How a workbook displays each cell."""


class WrittenFloat(float):
    """A JSON number that remembers its digits, some of which a float would lose."""

    digits: str

    def __new__(cls, digits: str) -> Self:
        number = super().__new__(cls, digits)
        number.digits = digits
        return number


class Line(NamedTuple):
    """A row of a sheet, before the header has named its cells."""

    place: str
    cells: Sequence[Any]
    number_formats: Sequence[str] = ()


def column_name(header: object) -> str:
    """The spelling by which a column is looked up."""
    return " ".join(str(header).lower().split())


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or value == [] or value != value  # pandas writes an empty cell as NaN.


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict | WrittenFloat):
        return as_json(value)
    if isinstance(value, datetime) and value.time() == time.min and not value.tzinfo:
        return value.date().isoformat()  # A workbook holds a date as midnight.
    return "" if is_blank(value) else str(value)


def as_json(value: object) -> str:
    if isinstance(value, WrittenFloat):
        return value.digits
    if isinstance(value, dict):
        members = (f"{as_json(str(name))}: {as_json(each)}" for name, each in value.items())
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_json, value)) + "]"
    return json.dumps(as_text(value) if isinstance(value, date) else value, ensure_ascii=False, default=str)


def find_header(lines: Sequence[Line], sought: Collection[str]) -> int | None:
    """The widest line that has a sought name. Lines above it are titles, which may use such a word too."""
    widths = {
        index: len({column_name(cell) for cell in line.cells if not is_blank(cell)})
        for index, line in enumerate(lines)
        if any(column_name(cell) in sought for cell in line.cells)
    }
    first = next(iter(widths), None)
    if first is None:
        return None
    is_above_a_gap = first + 1 < len(lines) and all(map(is_blank, lines[first + 1].cells))
    return max(widths, key=widths.__getitem__) if widths[first] == 1 or is_above_a_gap else first


def implied_header(lines: Sequence[Line], sought: Collection[str]) -> Line | None:
    """MMLU's CSV files have no header. Each row is a question, its options and a letter."""
    rows = [line.cells for line in lines if not all(map(is_blank, line.cells))]
    letters = list("ABCDEFGHIJ"[: len(rows[0]) - 2]) if rows and len(rows[0]) >= 4 else []
    fits = letters and all(len(row) == len(letters) + 2 and row[-1] in letters for row in rows)
    is_a_header = letters and any(column_name(cell) in sought for cell in rows[0])
    return Line(lines[0].place, ["question", *letters, "answer"]) if fits and not is_a_header else None


def no_header(path: object, lines: Sequence[Line], sought: Collection[str]) -> ValueError:
    first = next((line.cells for line in lines if not all(map(is_blank, line.cells))), None)
    if first is None:
        return ValueError(f"{path} is empty.")
    shown = ", ".join(as_text(cell)[:30] for cell in first[:12] if not is_blank(cell))
    return ValueError(
        f"{path} has no header row with a column `{next(iter(sought))}`. Its first row is: {shown}. "
        "Rename a column, or say which to use, as in --prompt 'Ticket: {body}'."
    )


def rows_under(header: Line, lines: Iterable[Line], origin: Origin) -> Iterator[Row]:
    """Leaves out empty rows, repeats of the header, and columns that have neither a name nor a cell."""
    spelled = [column_name(as_text(cell)) for cell in header.cells]
    if repeated := [name for name in spelled if name and spelled.count(name) > 1]:
        raise ValueError(f"{header.place}: two columns are named {repeated[0]!r}.")
    width = max(index for index, name in enumerate(spelled, 1) if name)
    filled = [
        line
        for line in lines
        if not all(map(is_blank, line.cells))
        and [column_name(as_text(each)) for each in line.cells] != spelled
    ]
    names: dict[int, str] = {}
    for index in range(width):
        if spelled[index] or any(not all(map(is_blank, line.cells[index : index + 1])) for line in filled):
            name = as_text(header.cells[index])
            names[index] = f"Column {index + 1}" if name in names.values() else name
    for line in filled:
        if not all(map(is_blank, line.cells[width:])):
            remedy = (
                f"Quote a cell that holds {origin.delimiter!r}" if origin.delimiter else "Name each column"
            )
            raise ValueError(f"{line.place}: more cells than columns. {remedy}.")
        cells = {name: line.cells[index] if index < len(line.cells) else "" for index, name in names.items()}
        formats = {name: line.number_formats[index] for index, name in names.items() if line.number_formats}
        yield Row(line.place, cells, origin, formats)
