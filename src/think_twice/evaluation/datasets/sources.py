"""The paper's benchmarks by name, and the user's own files."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import snapshot_download

from think_twice.core.errors import describe
from think_twice.evaluation.datasets.layouts import infer_kind, to_question
from think_twice.evaluation.datasets.questions import Kind, Question
from think_twice.runs.tables import Row, read_table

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
_FILES_OF_THE_DEFAULT_MONTHS = "test[345].jsonl"


@dataclass(frozen=True)
class Dataset:
    name: str
    files: list[Path]
    kind: Kind | None
    samples: int
    months: tuple[str, str] | None = None

    def questions(self, limit: int | None = None) -> Iterator[Question]:
        kind = self.kind or infer_kind(self._rows())
        if kind is None:
            raise ValueError(
                f"Cannot tell how to grade {self.files[0]}. Pass --kind math, choice, code or text."
            )
        places: dict[str, str] = {}
        for number, row in enumerate(islice(self._rows(), limit), 1):
            question = to_question(row, self.name, kind, number)
            if question.id in places:
                raise ValueError(f"{row.place}: the id {question.id!r} is also at {places[question.id]}.")
            places[question.id] = row.place
            yield question
        if not places:
            window = " from {} to {}".format(*self.months) if self.months else ""
            raise ValueError(f"{self.files[0]} has no questions{window}.")

    def _rows(self) -> Iterator[Row]:
        for row in (row for path in self.files for row in read_table(path)):
            if self.months and not row.cells.get("contest_date"):
                raise ValueError(f"{row.place}: no `contest_date`.")
            if not self.months or self.months[0] <= str(row.cells["contest_date"])[:7] <= self.months[1]:
                yield row


def find_dataset(spec: str, kind: Kind | None = None, months: tuple[str, str] | None = None) -> Dataset:
    """`spec` is a benchmark's name, a file, or `NAME=PATH` for a benchmark that is already on disk."""
    name, _, given = spec.partition("=")
    if name not in BENCHMARKS:
        path = Path(spec).expanduser()
        if not path.is_file():
            raise FileNotFoundError(f"{spec} is neither a file nor one of {', '.join(BENCHMARKS)}.")
        return Dataset(path.stem, [path], kind, DEFAULT_SAMPLES, months)
    benchmark = BENCHMARKS[name]
    pattern = _FILES_OF_THE_DEFAULT_MONTHS if benchmark.months and not (months or given) else benchmark.files
    path = Path(given).expanduser() if given else _download(name, pattern)
    files = [path] if path.is_file() else sorted(path.glob(pattern))
    if not files:
        raise FileNotFoundError(f"{path} is neither a file nor a folder that holds {pattern}.")
    return Dataset(
        name, files, benchmark.kind, benchmark.samples, benchmark.months and (months or benchmark.months)
    )


def _download(name: str, pattern: str) -> Path:
    repository = BENCHMARKS[name].repository
    try:
        return Path(snapshot_download(repository, repo_type="dataset", allow_patterns=pattern))
    except Exception as error:
        raise FileNotFoundError(
            f"Cannot download {repository} from Hugging Face ({describe(error).splitlines()[0]}). Check the "
            f"network. If the set is gated, accept its terms and set HF_TOKEN. Or pass a copy: {name}=PATH."
        ) from None
