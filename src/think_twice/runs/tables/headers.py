"""Find the header among a sheet's lines, and name the cells below it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from think_twice.runs.tables.rows import Origin, Row, as_text, column_name, is_blank

HEADER_WITHIN = 50
"""How many rows are searched for the header."""
_MOST_HEADER_ROWS = 4


class NoHeaderError(ValueError):
    """No row names a column that is sought. Only the caller knows the remedy."""


class Line(NamedTuple):
    """A row of a sheet, before the header has named its cells."""

    place: str
    cells: Sequence[object]
    number_formats: Sequence[str] = ()
    is_merged_up: bool = False
    """One of its cells is merged with the one above."""

    def cell(self, index: int) -> object:
        return self.cells[index] if index < len(self.cells) else ""

    def filled(self) -> list[object]:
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
    first = next(filter(None, map(Line.filled, lines)), None)
    if not first:
        return ValueError(f"{path} is empty.")
    shown = ", ".join(as_text(cell)[:30] for cell in first[:12])
    return NoHeaderError(
        f"{path} has no header row with a column `{next(iter(sought))}`. Its first row is: {shown}."
    )


def rows_under(header: Line, lines: Iterable[Line], origin: Origin, sought: Collection[str]) -> Iterator[Row]:
    """Leaves out empty rows, repeats of the header, and columns that have neither a name nor a cell."""
    header, lines = _whole_header(header, iter(lines), sought)
    spelled = _spelled(header.cells)
    for name, count in Counter(spelled).items():
        if name and count > 1:
            raise ValueError(f"{header.place}: two columns are named {name!r}.")
    width = max(index for index, name in enumerate(spelled, 1) if name)

    lines = (line for line in lines if line.filled() and not _repeats(line, spelled))
    kept = [index for index in range(width) if spelled[index]]
    if len(kept) < width:  # Only the whole file shows whether a column without a name is in use.
        lines = list(lines)
        kept = [at for at in range(width) if spelled[at] or not all(is_blank(row.cell(at)) for row in lines)]
    names: dict[int, str] = {}
    for index in kept:
        name = as_text(header.cells[index])
        names[index] = f"Column {index + 1}" if name in names.values() else name

    remedy = f"Quote a cell that holds {origin.delimiter!r}" if origin.delimiter else "Name each column"
    for line in lines:
        if not all(map(is_blank, line.cells[width:])):
            raise ValueError(f"{line.place}: more cells than columns. {remedy}.")
        cells = {name: line.cell(index) for index, name in names.items()}
        formats = {names[at]: each for at, each in enumerate(line.number_formats) if each and at in names}
        yield Row(line.place, cells, origin, formats)


def _spelled(cells: Sequence[object]) -> list[str]:
    return [column_name(as_text(cell)) for cell in cells]


def _repeats(line: Line, header: list[str]) -> bool:
    if _spelled(line.cells[:1]) != header[:1] or _spelled(line.cells) != header:
        return False
    return sum(map(bool, header)) > 1  # In one column, the word may well be a row.


def _whole_header(
    header: Line, lines: Iterator[Line], sought: Collection[str]
) -> tuple[Line, Iterable[Line]]:
    """A header may take several rows. Gives it as one, and the lines that are left."""
    below = list(islice(lines, _MOST_HEADER_ROWS))
    if len(below) > 1 and as_text(below[1].cell(0)).startswith('{"ImportId":'):
        below = below[2:]  # Qualtrics writes each question's wording and its id under its name.
    elif below and "Open-Ended Response" in below[0].cells and is_blank(below[0].cell(0)):
        header = _joined(below.pop(0), header)  # SurveyMonkey names the question above, and its form below.
    while below and (below[0].is_merged_up or _names_the_parts(below[0], header, sought)):
        header = _joined(header, below.pop(0))
    return header, chain(below, lines)


def _names_the_parts(line: Line, header: Line, sought: Collection[str]) -> bool:
    """As `Speed` and `Price` do under a `Scores` that spans both, with nothing under the other names."""
    names = _spelled(header.cells)
    gaps = [at for at, name in enumerate(names) if not name and any(names[:at]) and as_text(line.cell(at))]
    spanning = [at - 1 for at in gaps if names[at - 1]]
    others = [at for at, name in enumerate(names) if name and at not in spanning]
    if not spanning or not others or any(is_blank(line.cell(at)) for at in spanning):
        return False
    if any(_spelled([line.cell(at)]) not in ([""], [names[at]]) for at in others):
        return False
    if any(names[at] in sought for at in spanning):
        raise ValueError(
            f"{line.place} could be a row or a part of the header. Give the table one header row."
        )
    return True


def _joined(groups: Line, parts: Line) -> Line:
    """Each column takes its part's name, and also its group's where two parts share a name."""
    uses = Counter(_spelled(parts.cells))
    names, group = [], ""
    for index in range(max(len(groups.cells), len(parts.cells))):
        above, part = as_text(groups.cell(index)), as_text(parts.cell(index))
        group = above or group
        is_shared = part and uses[column_name(part)] > 1
        names.append(f"{group} {part}" if is_shared else part or above)
    return Line(groups.place, names)
