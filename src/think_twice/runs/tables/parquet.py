"""Parquet files."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow.parquet

from think_twice.runs.tables.rows import Row

LONGEST_TEXT = None


def read(path: Path, sought: Collection[str]) -> Iterator[Row]:
    try:
        batches = pyarrow.parquet.ParquetFile(path).iter_batches(batch_size=16)
        for number, cells in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            yield Row(f"{path}, row {number}", cells)
    except pyarrow.ArrowException as error:
        raise ValueError(f"Cannot read {path}: {error}") from None


def write(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    cells = [row.cells for row in rows]
    table = pyarrow.table({name: _column(name, [each.get(name) for each in cells]) for name in columns})
    pyarrow.parquet.write_table(table, path)


def _column(name: str, values: list[Any]) -> Any:
    try:
        return pyarrow.array(values)
    except (pyarrow.ArrowException, OverflowError) as error:
        raise ValueError(
            f"Parquet cannot hold the column `{name}` ({error}). Write .jsonl instead."
        ) from None
