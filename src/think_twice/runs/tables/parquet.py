"""Parquet files."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow.parquet

from think_twice.runs.tables.number_formats import with_codes_as_text
from think_twice.runs.tables.rows import Row, as_text

_ROWS_AT_ONCE = 16  # A row of a benchmark can take many megabytes.


def read(path: Path, sought: Collection[str], encoding: str | None) -> Iterator[Row]:
    try:
        number = 0
        for batch in pyarrow.parquet.ParquetFile(path).iter_batches(batch_size=_ROWS_AT_ONCE):
            columns = dict(zip(batch.column_names, batch.columns, strict=True))
            for index in range(len(batch)):
                number += 1
                cells = {name: _value(column[index]) for name, column in columns.items()}
                yield Row(f"{path}, row {number}", cells, arrow=(batch, index))
    except pyarrow.ArrowException as error:
        raise ValueError(f"Cannot read {path}: {error}") from None


def write(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    """Rows from a Parquet file must be all of its rows, in order."""
    batches: list[pyarrow.RecordBatch] = []
    values: dict[str, list[object]] = {name: [] for name in columns}
    may_be_text: Collection[str] = ()
    for row in rows:
        if row.arrow and row.arrow[1] == 0:
            batches.append(row.arrow[0])
            values = {name: each for name, each in values.items() if name not in row.arrow[0].column_names}
        cells = with_codes_as_text(row)
        for name, column in values.items():
            value = cells.get(name)
            column.append(as_text(value) if name in row.added and isinstance(value, list | dict) else value)
        may_be_text = columns if row.origin.is_sheet else row.added  # A sheet's column often mixes types.
    added = {name: _column(name, column, name in may_be_text) for name, column in values.items()}
    if batches:
        table = pyarrow.Table.from_batches(batches)
        for name, column in added.items():
            table = table.append_column(name, column)
    else:
        table = pyarrow.table(added)
    pyarrow.parquet.write_table(table, path)


def _value(cell: pyarrow.Scalar) -> object:
    try:
        return cell.as_py()
    except (ValueError, OverflowError):  # Python's times have no nanoseconds, and end in the year 9999.
        if isinstance(cell, pyarrow.StructScalar):
            return {name: _value(each) for name, each in cell.items()}
        if isinstance(cell, pyarrow.ListScalar):
            return list(map(_value, cell.values))
        return str(cell.cast("string"))


def _column(name: str, values: list[object], may_be_text: bool) -> pyarrow.Array:
    is_unsigned = any(type(value) is int and value >= 2**63 for value in values)
    try:
        return pyarrow.array(values, pyarrow.uint64() if is_unsigned else None)
    except (pyarrow.ArrowException, OverflowError, UnicodeError) as error:
        if may_be_text:
            return pyarrow.array([None if value is None else _as_utf_8(value) for value in values])
        raise ValueError(
            f"Parquet cannot hold the column `{name}` ({error}). Write .jsonl instead."
        ) from None


def _as_utf_8(value: object) -> str:
    return as_text(value).encode(errors="backslashreplace").decode()
