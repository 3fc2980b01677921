"""The paper's benchmarks by name, and the user's own files."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import snapshot_download

from think_twice.core.errors import describe
from think_twice.evaluation.datasets.questions import Kind, Question
from think_twice.evaluation.datasets.reading import Reader, Reading
from think_twice.runs.layouts import Fields
from think_twice.runs.left_out import LeftOut
from think_twice.runs.prompts import sought_columns
from think_twice.runs.tables import format_of
from think_twice.runs.tables.json_files import object_row
from think_twice.runs.tables.rows import Row

DEFAULT_SAMPLES = 4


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


@dataclass(frozen=True)
class Dataset:
    name: str
    source: str
    """Where its questions came from, in words."""
    read: Callable[[Collection[str]], Iterable[Row]]
    """Its rows, given the names by which to recognise a header."""
    reading: Reading
    samples: int = DEFAULT_SAMPLES
    months: tuple[str, str] | None = None
    is_benchmark: bool = False
    left_out: LeftOut = field(default_factory=LeftOut)
    """Filled in as the questions are read."""

    def questions(self, limit: int | None = None) -> Iterator[Question]:
        reader = Reader(self.name, self.rows, self.reading, self.is_benchmark)
        places: dict[str, str] = {}
        for place, question in islice(reader.questions(self.left_out), limit):
            if question.id in places:
                raise ValueError(f"{place}: the id {question.id!r} is also at {places[question.id]}.")
            places[question.id] = place
            yield question
        if not places:
            raise ValueError(f"There are no questions in {self.source}.")
        self.left_out.refuse_named(self.source)

    def rows(self) -> Iterator[Fields]:
        for fields in map(Fields, self.read(sought_columns(self.reading.prompt))):
            if not self.months or self.months[0] <= fields.required("contest_date")[:7] <= self.months[1]:
                yield fields


def find_dataset(spec: str, reading: Reading, months: tuple[str, str] | None = None) -> Dataset:
    """`spec` is a benchmark's name, a file, or `NAME=PATH` for a benchmark that is already on disk."""
    name, _, given = spec.partition("=")
    if name not in BENCHMARKS:
        path = Path(spec).expanduser()
        if not path.is_file():
            raise FileNotFoundError(f"{spec} is neither a file nor one of {', '.join(BENCHMARKS)}.")
        return Dataset(path.stem, _source([path], months), partial(_read, [path]), reading, months=months)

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
    return Dataset(name, source, partial(_read, files), reading, benchmark.samples, months, is_benchmark=True)


def given_dataset(rows: Iterable[Mapping[str, Any]], reading: Reading) -> Dataset:
    listed = [
        object_row(f"questions[{index}]", dict(row) if isinstance(row, Mapping) else row)
        for index, row in enumerate(rows)
    ]
    return Dataset("questions", "the list given to evaluate()", lambda _: listed, reading)


def _read(files: list[Path], sought: Collection[str]) -> Iterator[Row]:
    return (row for path in files for row in format_of(path).read(path, sought))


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
