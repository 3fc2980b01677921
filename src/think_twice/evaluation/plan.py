"""What a run is asked to do, and what its run.json keeps of that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from think_twice.core.options import Model
from think_twice.evaluation.datasets.reading import Dataset

Command = Literal["eval", "corrections"]
OwnGrader = Callable[[str, Any], bool]


@dataclass(frozen=True, kw_only=True)
class Request:
    command: Command
    model: Model | Sequence[Model]
    identity: Mapping[str, Any]
    """The model's name, `base_url` and `sampling`, and any `reader`, with no secret."""
    datasets: Sequence[Dataset]
    rounds: int | None
    samples: int | None
    limit: int | None
    system: str | None
    options: Mapping[str, Any]
    """Those of `template`, `key`, `labels`, `agree`, `reader` and `schema` that were given."""
    grader: OwnGrader | None = None
    concurrency: int
    sandboxed: bool = True

    def loop_options(self) -> dict[str, Any]:
        """The schema is no option of the loop: it decides how the model is asked."""
        return {name: value for name, value in self.options.items() if name != "schema"}

    def functions(self) -> dict[str, str]:
        return {name: name_of(value) for name, value in self.options.items() if callable(value)}

    def settings(self) -> dict[str, Any]:
        """All that shapes the prompts, the replies and their comparison."""
        reading = self.datasets[0].reading
        given = {
            "system": self.system,
            "prompt": reading.prompt,
            "answer_column": reading.answer_column,
            **{name: value for name, value in self.options.items() if not callable(value)},
            "functions": self.functions(),
        }
        return {name: each for name, each in given.items() if each} | {**self.identity, "limit": self.limit}


class DatasetFile(TypedDict):
    path: str
    encoding: str | None


class Plan(TypedDict):
    """What run.json holds. Of what shapes the replies, only `rounds` and `samples` may change, upwards."""

    format: int
    command: Command
    settings: dict[str, Any]
    grader: str | None
    """The name of the user's own grader."""
    rounds: int
    samples: dict[str, int]
    sources: dict[str, str]
    files: NotRequired[dict[str, DatasetFile]]
    """Where the user's own datasets were read. Runs before release 0.4 lack this and `listed_as`."""
    listed_as: NotRequired[str | None]
    """A model object's `provider:name`, if that provider's list of prices holds for it."""
    questions_format: int
    """The format that the folder had when its questions were read."""
    datasets: dict[str, str]
    """The hash of each dataset's questions."""
    prompts: dict[str, str]
    versions: dict[str, str]


def name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)
