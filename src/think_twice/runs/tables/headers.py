"""Find the header among a sheet's lines, and name the cells below it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from think_twice.runs.tables.rows import Origin, Row, as_text, column_name, is_blank

HEADER_WITHIN = 50
"""How many rows are searched for the header."""


class Line(NamedTuple):
    """A row of a sheet, before the header has named its cells."""

    place: str
    cells: Sequence[Any]
    number_formats: Sequence[str] = ()

    def filled(self) -> list[Any]:
        return [cell for cell in self.cells if not is_blank(cell)]

    def names(self, known: Collection[str]) -> list[str]:
        return [name for name in map(column_name, self.cells) if name in known]


def find_header(lines: Sequence[Line], sought: Collection[str]) -> int | None:
    """The widest line that has a sought name. Lines above it are titles, which may use such a word too."""
    widths = {
        at: len(set(map(column_name, line.filled()))) for at, line in enumerate(lines) if line.names(sought)
    }
    first = next(iter(widths), None)
    if first is None:
        return None
    is_above_a_gap = first + 1 < len(lines) and not lines[first + 1].filled()
    return max(widths, key=widths.__getitem__) if widths[first] == 1 or is_above_a_gap else first


def no_header(path: object, lines: Sequence[Line], sought: Collection[str]) -> ValueError:
    if not (first := next(filter(None, map(Line.filled, lines)), None)):
        return ValueError(f"{path} is empty.")
    shown = ", ".join(as_text(cell)[:30] for cell in first[:12])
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
    repeat = spelled if sum(map(bool, spelled)) > 1 else None  # In one column, the word may well be a row.
    filled = [
        line
        for line in lines
        if line.filled() and [column_name(as_text(each)) for each in line.cells] != repeat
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
