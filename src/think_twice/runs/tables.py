"""Read the rows of a JSON Lines, JSON, CSV or Parquet file."""

import csv
import json
from collections.abc import Iterator
from io import StringIO
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import chardet
import pyarrow.parquet

QUESTION_COLUMNS = ("question", "problem", "question_content", "prompt")
# What spreadsheets save. Given every encoding, chardet takes a lone £ for something exotic.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_ENCODINGS += ["cp1250", "cp1251", "cp1252", "cp932", "cp949", "gb18030", "big5"]


class Row(NamedTuple):
    place: str
    """Where the row is, for an error message."""
    cells: dict[str, Any]
    """By lower-case column name."""
    has_decimal_commas: bool = False


def read_table(path: Path) -> Iterator[Row]:
    readers = {".jsonl": _json, ".ndjson": _json, ".json": _json, ".parquet": _parquet}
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
        found = chardet.detect(file.read(2**24), max_bytes=2**24, include_encodings=_ENCODINGS)["encoding"]
    return "utf-8" if found in (None, "ascii") else str(found)  # The rest of the file may not be ASCII.


def _parse(text: str, place: str) -> Any:
    try:
        return json.loads(text, parse_float=str)  # A float would change the digits of an answer.
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        raise ValueError(f"{place}: not valid JSON at {line}column {error.colno}: {error.msg}.") from None


def _json(path: Path) -> Iterator[Row]:
    """The suffix says little: pandas and datasets write JSON Lines to .json files."""
    with path.open(encoding=_encoding(path)) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        opening = list(islice(lines, 1))
        if opening and opening[0][1].strip().startswith("{") and opening[0][1].strip().endswith("}"):
            for number, line in chain(opening, lines):
                yield from _items(f"{path}, line {number}", _parse(line, f"{path}, line {number}"))
        elif opening:
            file.seek(0)
            yield from _items(str(path), _parse(file.read(), str(path)))


def _items(place: str, value: Any) -> Iterator[Row]:
    if isinstance(value, dict):
        lists = [each for each in value.values() if isinstance(each, list)]
        is_one_row = any(_column(name) in QUESTION_COLUMNS for name in value)
        value = lists[0] if len(lists) == 1 and not is_one_row else value
    if isinstance(value, list):
        yield from (_row(f"{place}, item {number}", cells) for number, cells in enumerate(value, 1))
    else:
        yield _row(place, value)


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
