"""Parquet files."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow.parquet

from think_twice.runs.tables.rows import Row


def read(path: Path, sought: Collection[str], encoding: str | None) -> Iterator[Row]:
    try:
        batches = pyarrow.parquet.ParquetFile(path).iter_batches(batch_size=16)
        for number, row in enumerate((each.slice(at, 1) for each in batches for at in range(len(each))), 1):
            cells = {
                name: _value(column[0]) for name, column in zip(row.column_names, row.columns, strict=True)
            }
            yield Row(f"{path}, row {number}", cells, arrow=row)
    except pyarrow.ArrowException as error:
        raise ValueError(f"Cannot read {path}: {error}") from None


def write(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    listed = list(rows)
    if listed[0].arrow is None:
        table = pyarrow.table({name: _column(name, listed) for name in columns})
    else:
        table = pyarrow.Table.from_batches([row.arrow for row in listed])
        for name in (name for name in columns if name not in table.column_names):
            table = table.append_column(name, _column(name, listed))
    pyarrow.parquet.write_table(table, path)


def _value(cell: Any) -> Any:
    try:
        return cell.as_py()
    except (ValueError, OverflowError):  # Python's times have no nanoseconds, and end in the year 9999.
        if isinstance(cell, pyarrow.StructScalar):
            return {name: _value(each) for name, each in cell.items()}
        if isinstance(cell, pyarrow.ListScalar):
            return list(map(_value, cell.values))
        return str(cell.cast("string"))


def _column(name: str, rows: list[Row]) -> Any:
    values = [row.cells.get(name) for row in rows]
    is_unsigned = any(type(value) is int and value >= 2**63 for value in values)
    try:
        return pyarrow.array(values, pyarrow.uint64() if is_unsigned else None)
    except (pyarrow.ArrowException, OverflowError) as error:
        raise ValueError(
            f"Parquet cannot hold the column `{name}` ({error}). Write .jsonl instead."
        ) from None
