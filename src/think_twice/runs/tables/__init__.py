"""Read and write tables. A file's suffix picks the module that does it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol, cast

from think_twice.runs import import_extra
from think_twice.runs.tables.rows import Row

_MODULES = {
    ".csv": "delimited",
    ".tsv": "delimited",
    ".txt": "delimited",
    ".jsonl": "json_files",
    ".ndjson": "json_files",
    ".json": "json_files",
    ".xlsx": "workbook",
    ".parquet": "parquet",
}


class Format(Protocol):
    def read(self, path: Path, sought: Collection[str], encoding: str | None) -> Iterator[Row]:
        """`sought` are column names, of which a header row must have one. Only CSV and TSV use `encoding`."""

    def write(self, path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None: ...


def format_of(path: Path) -> Format:
    suffix = path.suffix.lower()
    if suffix not in _MODULES:
        raise ValueError(f"{path} must be a .csv, .tsv, .jsonl, .json, .xlsx or .parquet file.")
    return cast(Format, import_extra(f"{__name__}.{_MODULES[suffix]}", f"{suffix} files need"))


def read_table(path: Path, sought: Collection[str], encoding: str | None = None) -> Iterator[Row]:
    if not path.is_file():
        raise FileNotFoundError(f"{path} is not a file.")
    return format_of(path).read(path, sought, encoding)
