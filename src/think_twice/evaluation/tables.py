"""Read the rows of a JSON Lines, JSON, CSV or Parquet file."""

import csv
import json
import re
from collections.abc import Iterator
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

import chardet
import pyarrow.parquet

QUESTION_COLUMNS = ("question", "problem", "question_content", "prompt")


class Row(NamedTuple):
    place: str
    """Where the row is, for an error message."""
    cells: dict[str, Any]
    """By lower-case column name."""
    has_decimal_commas: bool = False


def read_table(path: Path) -> Iterator[Row]:
    readers = {".jsonl": _json_lines, ".ndjson": _json_lines, ".json": _json, ".parquet": _parquet}
    readers |= dict.fromkeys((".csv", ".tsv", ".txt"), _delimited)
    if path.suffix.lower() not in readers:
        raise ValueError(f"Cannot read {path}. Save it as .jsonl, .json, .csv or .parquet.")
    try:
        yield from readers[path.suffix.lower()](path)
    except (UnicodeError, csv.Error, pyarrow.ArrowException) as error:
        raise ValueError(f"Cannot read {path}: {error}") from None


def _row(place: str, cells: object, has_decimal_commas: bool = False) -> Row:
    if not isinstance(cells, dict):
        raise ValueError(f"{place}: expected an object with a question, got {type(cells).__name__}.")
    return Row(place, {_column(name): value for name, value in cells.items()}, has_decimal_commas)


def _column(name: str) -> str:
    return " ".join(name.lower().split())


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        return chardet.detect(file.read(2**24), max_bytes=2**24, prefer_superset=True)["encoding"] or "utf-8"


def _parse(text: str, place: str) -> Any:
    try:
        return json.loads(text, parse_float=str)  # A float would change the digits of an answer.
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        raise ValueError(f"{place}: not valid JSON at {line}column {error.colno}: {error.msg}.") from None


def _json_lines(path: Path) -> Iterator[Row]:
    with path.open(encoding=_encoding(path)) as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield _row(f"{path}, line {number}", _parse(line, f"{path}, line {number}"))


def _json(path: Path) -> Iterator[Row]:
    text = path.read_text(_encoding(path))
    if re.match(r"\s*\{[^\n]*\}\s*\n\s*\{", text):  # pandas and datasets write JSON Lines under this suffix.
        yield from _json_lines(path)
        return
    value = _parse(text, str(path))
    if isinstance(value, dict):
        lists = [each for each in value.values() if isinstance(each, list)]
        is_one_row = any(_column(name) in QUESTION_COLUMNS for name in value)
        value = lists[0] if len(lists) == 1 and not is_one_row else value
    for number, cells in enumerate(value if isinstance(value, list) else [value], 1):
        yield _row(f"{path}, item {number}", cells)


def _parquet(path: Path) -> Iterator[Row]:
    batches = pyarrow.parquet.ParquetFile(path).iter_batches(batch_size=16)
    for number, cells in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
        yield _row(f"{path}, row {number}", cells)


def _delimited(path: Path) -> Iterator[Row]:
    lines = StringIO(path.read_text(_encoding(path))).readlines()
    csv.field_size_limit(2**31 - 1)
    above, delimiter, header = _find_header(path, lines)
    reader = csv.reader(lines[above + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        place = f"{path}, line {above + 2 + reader.line_num}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise ValueError(f"{place}: a quoted cell is not closed properly ({error}).") from None
        if cells is None:
            return
        if any(cell.strip() for cell in cells[len(header) :]):
            raise ValueError(f"{place}: more cells than columns. Quote a cell that holds {delimiter!r}.")
        if any(cell.strip() for cell in cells) and list(map(_column, cells)) != header:
            yield _row(place, dict(zip(header, cells, strict=False)), has_decimal_commas=delimiter == ";")


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header names a question column, which settles the delimiter and skips any title above it."""
    for index, line in enumerate(lines[:50]):
        for delimiter in ",;\t|":
            names = list(map(_column, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))))
            named = [name for name in names if name]
            if len(named) > 1 and any(name in QUESTION_COLUMNS for name in named):
                if repeated := [name for name in named if named.count(name) > 1]:
                    raise ValueError(f"{path}, line {index + 1}: two columns are named {repeated[0]!r}.")
                return index, delimiter, names
    raise ValueError(f"{path} has no header row with the columns `question` (or `problem`) and `answer`.")
