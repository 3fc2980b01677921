"""CSV and TSV files."""

import codecs
import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from io import BytesIO, TextIOWrapper
from itertools import chain
from pathlib import Path

import chardet

from think_twice.runs.layouts import COLUMNS
from think_twice.runs.tables.headers import HEADER_WITHIN, Line, find_header, no_header, rows_under
from think_twice.runs.tables.number_formats import with_codes_as_text
from think_twice.runs.tables.rows import Origin, Row, as_text

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # For a file with one column, whose commas are all text.
# What spreadsheets save. Given every encoding, chardet takes a lone £ for something exotic.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_ENCODINGS += [*(f"cp{page}" for page in range(1250, 1258)), "mac-roman", "cp874"]
_ENCODINGS += ["cp932", "cp949", "gb18030", "big5"]
# With the names in COLUMNS, these tell a header such as `question, topic` from a sentence.
_USUAL_NAMES = ("text", "sentence", "hypothesis", "comment", "comments", "source", "category", "topic")
_FORMULA = re.compile(r"(?![-+]\d+(?:[.,/]\d+)?\Z)(?:\s*[=+@-]|[\t\r])")


class EncodingError(ValueError):
    """The file does not show how it is encoded."""


class _AsSaved(str):
    """Text that a spreadsheet saw as a cell, which is no more of a formula for being written again."""

    __slots__ = ()


def read(path: Path, sought: Collection[str], encoding: str | None) -> Iterator[Row]:
    lines, is_plain_utf_8 = _decoded(path, encoding)
    if lines and lines[0].startswith("```"):
        raise ValueError(f"{path}, line 1: remove the code fence (```) around the table.")
    csv.field_size_limit(2**31 - 1)

    if implied := _implied_header(lines, sought):
        delimiter = ","
        below = _split(path, lines, 0, delimiter)
        header = Line(str(path), implied)
    else:
        start, delimiter = _find_header(path, lines, sought)
        below = _split(path, lines, start, delimiter, _is_padded(lines[start], delimiter))
        header = next(below)
    origin = Origin(is_sheet=True, delimiter=delimiter, is_from_excel=not is_plain_utf_8)
    return rows_under(header, below, origin, sought)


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
            cells = with_codes_as_text(row)
            writer.writerow(_cell(cells.get(name)) for name in columns)


def unguarded(text: str) -> str:
    """`text` without the apostrophe that `write` puts before a formula."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text


def _cell(value: object) -> str:
    text = as_text(value)
    is_safe = isinstance(value, _AsSaved | int | float) or not _FORMULA.match(text)
    return text if is_safe else f"'{text}"


def _decoded(path: Path, encoding: str | None) -> tuple[list[str], bool]:
    """The file's lines, and whether it is UTF-8 without a byte order mark."""
    content = path.read_bytes()
    is_utf_8 = _is_utf_8(content)
    try:
        encoding = encoding or ("utf-8" if is_utf_8 else _detect(path, content))
        lines = TextIOWrapper(BytesIO(content), encoding, newline="").readlines()
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"Cannot read {path}: {error}. Pass another --encoding.") from None
    if lines:
        lines[0] = lines[0].removeprefix("\ufeff")
    return lines, is_utf_8 and not content.startswith(codecs.BOM_UTF8)


def _is_utf_8(content: bytes) -> bool:
    """chardet is not asked first, as it takes text with control characters, such as colours, for binary."""
    is_wide = b"\0" in content[: content.find(b"\n") + 2]  # UTF-16 and UTF-32 pad a line break with zeros.
    if is_wide or b"\x1b$B" in content:  # The second opens Japanese in ISO-2022, which uses only ASCII.
        return False
    try:
        TextIOWrapper(BytesIO(content), "utf-8").readlines()
    except UnicodeError:
        return False
    return True


def _detect(path: Path, content: bytes) -> str:
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    if not found["encoding"] or found["confidence"] < chardet.MINIMUM_THRESHOLD:
        raise EncodingError(
            f"Cannot tell how {path} is encoded. Save it as UTF-8, or pass --encoding: "
            "cp1252 is usual for Windows in Western Europe and the Americas."
        )
    return found["encoding"]


def _implied_header(lines: list[str], sought: Collection[str]) -> list[str]:
    """MMLU's CSV files have no header. Each row is a question, its options and a letter."""
    rows = (cells for cells in csv.reader(lines) if any(map(str.strip, cells)))
    first = next(rows, [])
    if len(first) < 4 or Line("", first).names(sought):
        return []
    letters = list("ABCDEFGHIJ"[: len(first) - 2])
    fits = all(len(row) == len(letters) + 2 and row[-1] in letters for row in chain([first], rows))
    return ["question", *letters, "answer"] if fits else []


def _find_header(path: Path, lines: list[str], sought: Collection[str]) -> tuple[int, str]:
    """The index of the header's line, and the delimiter."""
    known = {*sought, *_USUAL_NAMES, *chain(*COLUMNS.values())}
    opening, delimiters = [], []
    for index, text in enumerate(lines[:HEADER_WITHIN]):
        delimiter = max(_DELIMITERS, key=lambda each: len(_split_alone(text, each).cells))
        line = _split_alone(text, delimiter)
        is_prose = (
            _is_padded(text, delimiter) and len(line.names(known)) < 2 and any(map(str.strip, lines[:index]))
        )
        delimiters.append(_NO_DELIMITER if is_prose or len(line.cells) < 2 else delimiter)
        opening.append(_split_alone(text, delimiters[-1]))
    start = find_header(opening, sought)
    if start is None:
        raise no_header(path, opening, sought)
    is_in_one_column = any(len(line.cells) == 1 and line.names(sought) for line in opening[:start])
    if is_in_one_column and len(opening[start].names(known)) < len(opening[start].cells):
        raise ValueError(
            f"{path}, line {start + 1} could be the header or a row. "
            "Delete the lines above a header, or put a row in double quotes."
        )
    return start, delimiters[start]


def _is_padded(header: str, delimiter: str) -> bool:
    """Unless every delimiter of the header has a space after it, a space belongs to its cell."""
    return 0 < header.count(delimiter) == header.count(f"{delimiter} ")


def _split_alone(text: str, delimiter: str) -> Line:
    """A title may hold a stray quote, which must not take in the lines below."""
    return Line("", next(csv.reader([text.rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True)))


def _split(
    path: Path, lines: list[str], start: int, delimiter: str, is_padded: bool = False
) -> Iterator[Line]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=is_padded, strict=True)
    # A spreadsheet does not take padding away or split at a bar, so there `=1+1` was no formula.
    kind = str if is_padded or delimiter == "|" else _AsSaved
    tabs, first = lines[start].count("\t"), start
    try:
        for cells in reader:
            spanned = lines[first : start + reader.line_num]
            # Many programs write TSV without quoting, so these may as well be stray quotes.
            has_quoted_tab = delimiter == "\t" and any("\t" in cell for cell in cells)
            if has_quoted_tab and sum(each.count("\t") == tabs for each in spanned) >= min(2, len(spanned)):
                raise csv.Error("it takes in the cells after it")
            yield Line(f"{path}, line {first + 1}", list(map(kind, cells)))
            first += len(spanned)
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {first + 1}: a quoted cell is not closed properly ({error}). "
            "Remove a stray quote, or save the table as .xlsx."
        ) from None
