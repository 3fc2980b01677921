"""CSV and TSV files."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from io import StringIO
from itertools import chain
from pathlib import Path

import chardet

from think_twice.runs.tables.rows import (
    HEADER_WITHIN,
    Line,
    Origin,
    Row,
    as_text,
    find_header,
    implied_header,
    no_header,
    rows_under,
)

LONGEST_TEXT = None

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # For a file with one column, whose commas are all text.
# What spreadsheets save. Given every encoding, chardet takes a lone £ for something exotic.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_ENCODINGS += [*(f"cp{page}" for page in range(1250, 1258)), "mac-roman", "cp874"]
_ENCODINGS += ["cp932", "cp949", "gb18030", "big5"]
_FORMULA = re.compile(r"(?![-+]\d+(?:[.,/]\d+)?\Z)(?:\s*[=+@-]|[\t\r])")


def read(path: Path, sought: Collection[str]) -> Iterator[Row]:
    content = path.read_bytes()
    encoding = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise ValueError(f"{path} is not a text file: it is full of control characters.")
    lines = StringIO(content.decode(encoding), newline="").readlines()
    if lines and lines[0].startswith("```"):
        raise ValueError(f"{path}, line 1: remove the code fence (```) around the table.")
    csv.field_size_limit(2**31 - 1)

    header, above, delimiter = _find_header(path, lines, sought)
    # Unless every delimiter of the header has a space after it, a space belongs to its cell.
    spelled = lines[above - 1] if above else ""
    is_padded = 0 < spelled.count(delimiter) == spelled.count(f"{delimiter} ")
    if above and not is_padded:
        header = next(_split(path, lines, above - 1, delimiter, is_padded))
    origin = Origin(is_sheet=True, delimiter=delimiter, is_from_excel=encoding not in ("ascii", "utf-8"))
    return rows_under(header, _split(path, lines, above, delimiter, is_padded), origin)


def write(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    """In the style of the file that the rows came from, so that the same program opens it."""
    remaining = iter(rows)
    first = next(remaining)
    delimiter = "\t" if path.suffix.lower() == ".tsv" else ";" if first.origin.delimiter == ";" else ","
    encoding = "utf-8-sig" if first.origin.is_from_excel else "utf-8"
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(_cell(name) for name in columns)
        for row in chain([first], remaining):
            writer.writerow(_cell(row.cells.get(name)) for name in columns)


class _AsSaved(str):
    """Text that a CSV file held, which is no more of a formula for being written to one again."""


def _cell(value: object) -> str:
    text = as_text(value)
    is_safe = isinstance(value, _AsSaved | int | float) or not _FORMULA.match(text)
    return text if is_safe else f"'{text}"


def _find_header(path: Path, lines: list[str], sought: Collection[str]) -> tuple[Line, int, str]:
    """The header, the count of lines before the first row, and the delimiter."""
    # A title may hold a stray quote, so each line is split by itself.
    readings = [
        max((_split_alone(path, lines, index, each) for each in _DELIMITERS), key=lambda it: len(it[0].cells))
        for index in range(min(len(lines), HEADER_WITHIN))
    ]
    opening = [line for line, _ in readings]
    if header := implied_header([Line(str(path), cells) for cells in csv.reader(lines)], sought):
        return header, 0, ","
    index = find_header(opening, sought)
    if index is None:
        raise no_header(path, opening, sought)
    header, delimiter = readings[index]
    return header, index + 1, delimiter if len(header.cells) > 1 else _NO_DELIMITER


def _split_alone(path: Path, lines: list[str], index: int, delimiter: str) -> tuple[Line, str]:
    cells = next(csv.reader([lines[index].rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True))
    return Line(f"{path}, line {index + 1}", list(map(_AsSaved, cells))), delimiter


def _split(path: Path, lines: list[str], above: int, delimiter: str, is_padded: bool) -> Iterator[Line]:
    reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=is_padded, strict=True)
    place = f"{path}, line {above + 1}"
    try:
        for cells in reader:
            yield Line(place, list(map(_AsSaved, cells)))
            place = f"{path}, line {above + 1 + reader.line_num}"
    except csv.Error as error:
        raise ValueError(f"{place}: a quoted cell is not closed properly ({error}).") from None
