"""JSON Lines and JSON files."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from think_twice.runs.tables.number_formats import with_codes_as_text
from think_twice.runs.tables.rows import Row, WrittenFloat, as_json, column_name


def read(path: Path, sought: Collection[str], encoding: str | None) -> Iterator[Row]:
    try:
        for place, value in _values(path):
            yield from _rows(place, value, sought)
    except UnicodeError:
        raise ValueError(f"{path} is not in UTF-8, as JSON must be. Save it again as UTF-8.") from None


def write(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    # In a JSON string, the backslash form of half a surrogate pair is its proper escape.
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        objects = (as_json(with_codes_as_text(row)) for row in rows)
        if path.suffix.lower() == ".json":
            file.write("[")
            file.writelines(f"{',' if index else ''}\n{each}" for index, each in enumerate(objects))
            file.write("\n]\n")
        else:
            file.writelines(f"{each}\n" for each in objects)


def _values(path: Path) -> Iterator[tuple[str, Any]]:
    """The suffix says little: pandas and datasets write JSON Lines to .json files."""
    with path.open(encoding="utf-8-sig") as file:
        lines = ((f"{path}, line {number}", line) for number, line in enumerate(file, 1) if line.strip())
        opening = list(islice(lines, 1))
        if opening and opening[0][1].strip().startswith("{") and opening[0][1].strip().endswith("}"):
            yield from ((place, _parse(place, line)) for place, line in chain(opening, lines))
        elif opening:
            file.seek(0)
            yield str(path), _parse(str(path), file.read())


def _parse(place: str, text: str) -> Any:
    try:
        return json.loads(text, parse_float=WrittenFloat)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        raise ValueError(f"{place}: not valid JSON at {line}column {error.colno}: {error.msg}.") from None


def _rows(place: str, value: Any, sought: Collection[str]) -> Iterator[Row]:
    if isinstance(value, dict) and not any(column_name(name) in sought for name in value):
        tables = [
            each for each in value.values() if isinstance(each, list) and each and type(each[0]) is dict
        ]
        value = tables[0] if len(tables) == 1 else value  # As in {"version": 2, "questions": [...]}.
    if isinstance(value, list):
        yield from (object_row(f"{place}, item {number}", cells) for number, cells in enumerate(value, 1))
    else:
        yield object_row(place, value)


def object_row(place: str, cells: object) -> Row:
    if not isinstance(cells, dict):
        raise ValueError(f"{place}: expected an object for each row, got {type(cells).__name__}.")
    return Row(place, cells)
