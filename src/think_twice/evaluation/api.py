"""`evaluate()`: the `eval` command, from Python."""

import asyncio
import inspect
import json
import os
import threading
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_args

from think_twice.core.options import Model
from think_twice.evaluation.datasets.questions import Kind
from think_twice.evaluation.datasets.reading import Reading
from think_twice.evaluation.datasets.sources import find_dataset, given_dataset
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.identity import identify
from think_twice.evaluation.plan import OwnGrader, Request
from think_twice.evaluation.report.page import write_report
from think_twice.evaluation.runner import opened
from think_twice.runs.folder import given_options
from think_twice.runs.schemas import checked_schema

T = TypeVar("T")

_MOST_SECONDS_TO_WIND_UP = 10
_OPTIONS = ("template", "key", "labels", "agree", "reader")


def evaluate(
    model: Model | Sequence[Model],
    questions: str | os.PathLike[str] | Iterable[Mapping[str, Any]],
    *,
    out: str | os.PathLike[str] | None = None,
    rounds: int | None = None,
    samples: int | None = None,
    grader: OwnGrader | None = None,
    system: str | None = None,
    prompt: str | None = None,
    answer_column: str | None = None,
    encoding: str | None = None,
    kind: Kind | None = None,
    schema: Mapping[str, Any] | None = None,
    limit: int | None = None,
    concurrency: int = 8,
    **options: Any,
) -> dict[str, Any]:
    """Measure what re-asking does for a model, write a run folder with a report, and return its summary.

    The same call resumes a stopped run. Failed model calls raise `RuntimeError` once the rest is saved.

    Args:
        model: Anything that `create_think_twice` takes.
        questions: A file, a benchmark's name, or dicts with `question` and `answer`.
        out: The run folder. By default `runs/` and the dataset's name.
        rounds: Rounds in each chain. By default 2, or what the folder has already.
        samples: Chains for each question. By default 4, or the paper's for a benchmark.
        grader: `grader(answer, reference)`, in place of the built-in graders. It runs in several threads.
        schema: A JSON Schema that each answer must fit. The right answers are JSON too.
        system, prompt, answer_column, encoding, kind, limit, concurrency: As the flags of `think-twice eval`.
        **options: The graph's `template`, `key`, `labels`, `agree` and `reader`.
    """
    _check(options, grader, kind, rounds=rounds, samples=samples, limit=limit, concurrency=concurrency)
    if schema is not None and options.get("labels"):
        raise ValueError("Give labels or schema, not both: each says what form an answer has.")
    options = given_options(options)
    if schema is not None:
        options["schema"] = json.loads(json.dumps(checked_schema(schema)))  # As run.json gives it back.
    if isinstance(options.get("labels"), tuple):
        options["labels"] = list(options["labels"])
    if isinstance(options.get("labels"), Mapping):
        options["labels"] = dict(options["labels"])
    identity = identify(model)
    if "reader" in options:
        reader = options["reader"]
        identity["reader"] = reader if isinstance(reader, str | bool) else identify(reader)
    reading = Reading(kind, prompt, answer_column, encoding, options, has_grader=grader is not None)
    if isinstance(questions, str | os.PathLike):
        dataset = find_dataset(os.fspath(questions), reading)
    else:
        dataset = given_dataset(questions, reading)
    request = Request(
        command="eval",
        model=model,
        identity=identity,
        datasets=[dataset],
        rounds=rounds,
        samples=samples,
        limit=limit,
        system=system,
        options=options,
        grader=grader,
        concurrency=concurrency,
    )
    folder = RunFolder(Path(out or Path("runs", dataset.name)).expanduser())
    with opened(folder, request) as run:
        _wait_for(run.catch_up())
        problems = _wait_for(run.finish())
        summary = write_report(folder)
    if problems:
        raise RuntimeError(
            "\n".join([*problems, f"The rest is saved in {folder.path}. Call again to finish."])
        )
    return summary


def _check(options: Mapping[str, Any], grader: object, kind: object, **counts: object) -> None:
    for name in options.keys() - _OPTIONS:
        raise TypeError(
            f"evaluate() takes no option {name}. It runs every round, and `recommend` then tries each way to "
            f"stop and vote. Its options are {', '.join(_OPTIONS)}."
        )
    for name, count in counts.items():
        if count is not None and (type(count) is not int or count < 1):
            raise ValueError(f"{name} must be a positive whole number, got {count!r}.")
    if kind not in (None, *get_args(Kind)):
        raise ValueError(f"kind must be one of {', '.join(get_args(Kind))}, got {kind!r}.")
    if grader is not None and (not callable(grader) or inspect.iscoroutinefunction(grader)):
        raise TypeError("grader must be a plain function of the answer and the reference.")


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """A notebook's own loop is busy with the caller. Ours lasts, as a model's connections belong to it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="think-twice evaluate", daemon=True).start()
    return loop


def _wait_for(work: Coroutine[Any, Any, T]) -> T:
    """After Ctrl-C it still waits for the work to wind up, so that nothing writes to an unlocked folder."""
    ended = threading.Event()

    async def watched() -> T:
        try:
            return await work
        finally:
            ended.set()

    outcome = asyncio.run_coroutine_threadsafe(watched(), _loop())
    try:
        return outcome.result()
    finally:
        outcome.cancel()
        ended.wait(_MOST_SECONDS_TO_WIND_UP)
