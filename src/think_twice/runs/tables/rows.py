"""A table's row, with its cells as the file holds them."""

import json
import unicodedata
from collections.abc import Collection, Mapping
from datetime import date, datetime, time
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pyarrow

LONGEST_TEXT = 32_767
"""The most characters that a workbook's cell can hold."""
UNCALCULATED = "#UNCALCULATED!"
"""Stands for a formula that was saved without its value."""


class Origin(NamedTuple):
    """How a table was saved, which says how to read its numbers and how to write it back."""

    is_sheet: bool = False
    """A CSV file or a workbook, where people type numbers in their own country's way."""
    delimiter: str | None = None
    is_from_excel: bool = False


class Row(NamedTuple):
    place: str
    """Where the row is, for an error message."""
    cells: dict[str, Any]
    origin: Origin = Origin()
    number_formats: Mapping[str, str] = {}
    """How a workbook displays each cell."""
    arrow: tuple["pyarrow.RecordBatch", int] | None = None
    """A Parquet file's batch, and this row's index in it. Python lacks some of Parquet's types."""
    added: Collection[str] = ()
    """The columns that are not the file's own. Their values may be stored as text."""

    def with_added(self, cells: Mapping[str, object]) -> "Row":
        return self._replace(cells={**self.cells, **cells}, added=cells.keys())


class WrittenFloat(float):
    """A JSON number that remembers its digits, some of which a float would lose."""

    def __init__(self, digits: str) -> None:
        self.digits = digits


def column_name(header: object) -> str:
    """The spelling by which a column is looked up."""
    return " ".join(str(header).lower().split())


def caseless(text: str) -> str:
    """What a person typed, without its case, spacing, quotes or closing full stop."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return " ".join(folded.split()).rstrip(".").strip("\"'`“”‘’ ") or folded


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
