"""The paper's benchmarks by name, and the user's own files."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import snapshot_download

from think_twice.core.errors import describe
from think_twice.evaluation.datasets.questions import Kind
from think_twice.evaluation.datasets.reading import Dataset, Reading
from think_twice.runs.tables import format_of
from think_twice.runs.tables.json_files import object_row
from think_twice.runs.tables.rows import Row


class Benchmark(NamedTuple):
    repository: str
    files: str
    kind: Kind
    samples: int
    months: tuple[str, str] | None = None


BENCHMARKS = {
    "aime2024": Benchmark("HuggingFaceH4/aime_2024", "data/train-*.parquet", "math", 32),
    "math500": Benchmark("HuggingFaceH4/MATH-500", "test.jsonl", "math", 4),
    "gpqa-diamond": Benchmark("Idavidrein/gpqa", "gpqa_diamond.csv", "choice", 8),
    "livecodebench": Benchmark(
        "livecodebench/code_generation_lite", "test*.jsonl", "code", 8, ("2024-08", "2025-01")
    ),
}
# Published scores use release 5's 279 problems from those months. Release 6 added more from January 2025.
_RELEASE_5 = "test[345].jsonl"


def find_dataset(spec: str, reading: Reading, months: tuple[str, str] | None = None) -> Dataset:
    """`spec` is a benchmark's name, a file, or `NAME=PATH` for a benchmark that is already on disk."""
    name, _, given = spec.partition("=")
    if name not in BENCHMARKS:
        path = Path(spec).expanduser()
        if not path.is_file():
            raise FileNotFoundError(f"{spec} is neither a file nor one of {', '.join(BENCHMARKS)}.")
        read = partial(_read, [path], encoding=reading.encoding)
        return Dataset(path.stem, _source([path], months), read, reading, months=months, path=path)

    benchmark = BENCHMARKS[name]
    is_release_5 = benchmark.months and not months
    pattern = _RELEASE_5 if is_release_5 else benchmark.files
    path = Path(given).expanduser() if given else _download(name, pattern)
    files = [path] if path.is_file() else sorted(path.glob(pattern))
    if not files:
        raise FileNotFoundError(f"{path} is neither a file nor a folder that holds {pattern}.")
    months = benchmark.months and (months or benchmark.months)
    source = _source(files, months) + (" (release 5)" if is_release_5 and len(files) == 3 else "")
    reading = replace(reading, kind=benchmark.kind)
    read = partial(_read, files, encoding=reading.encoding if given else None)
    return Dataset(name, source, read, reading, benchmark.samples, months, is_benchmark=True)


def given_dataset(rows: Iterable[Mapping[str, Any]], reading: Reading) -> Dataset:
    listed = [
        object_row(f"questions[{index}]", dict(row) if isinstance(row, Mapping) else row)
        for index, row in enumerate(rows)
    ]
    return Dataset("questions", "the list given to evaluate()", lambda _: listed, reading)


def _read(files: list[Path], sought: Collection[str], encoding: str | None) -> Iterator[Row]:
    return (row for path in files for row in format_of(path).read(path, sought, encoding))


def _source(files: list[Path], months: tuple[str, str] | None) -> str:
    names = ", ".join(path.name for path in files)
    return f"{names}, contests from {months[0]} to {months[1]}" if months else names


def _download(name: str, pattern: str) -> Path:
    repository = BENCHMARKS[name].repository
    try:
        return Path(snapshot_download(repository, repo_type="dataset", allow_patterns=pattern))
    except Exception as error:
        raise FileNotFoundError(
            f"Cannot download {repository} from Hugging Face ({describe(error).splitlines()[0]}). Check the "
            f"network. If the set is gated, accept its terms and set HF_TOKEN. Or pass a copy: {name}=PATH."
        ) from None
