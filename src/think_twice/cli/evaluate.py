"""`think-twice eval` and `think-twice corrections`."""

import asyncio
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import cast

from langchain_core.language_models import BaseChatModel

from think_twice.cli.answer_forms import given_labels, given_schema
from think_twice.cli.progress import Meter, exit_status, resumable, say, show_prompt
from think_twice.cli.report import show
from think_twice.cli.terminal import one_line, printable
from think_twice.evaluation.corrections import write_corrections
from think_twice.evaluation.datasets.reading import Reading
from think_twice.evaluation.datasets.sources import find_dataset
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.plan import Command, Request
from think_twice.evaluation.report.page import write_report
from think_twice.evaluation.results import Result, chain_id
from think_twice.evaluation.runner import Evaluation, opened
from think_twice.runs.folder import Output, given_options
from think_twice.settings import Settings


def evaluate(arguments: Namespace) -> int:
    settings = Settings.read(vars(arguments))
    request = _request("eval", arguments.datasets, settings, arguments)
    folder = RunFolder(arguments.out or Path("runs", "+".join(each.name for each in request.datasets)))
    # A run that began without a reader of its own goes on so, whatever THINK_TWICE_READER now says.
    began_without = folder.exists() and "reader" not in folder.read_plan()["settings"]
    if arguments.reader or (settings.reader and not began_without):
        request = _with_reader(request, settings)
    with opened(folder, request) as run:
        problems = _finish(run)
        try:
            show(write_report(folder), folder)
        except OSError as error:
            problems.append(f"The rounds are saved, but the report could not be written: {error}.")
    return exit_status(problems)


def corrections(arguments: Namespace) -> int:
    request = _request("corrections", [arguments.dataset], Settings.read(vars(arguments)), arguments)
    out = Output(arguments.out)
    folder = RunFolder(out.folder)
    if out.path.exists() and folder.exists() and folder.plan["format"] == 1:
        out.own(out.path)  # That format has no record of what was written.
    out.refuse_anothers()
    with opened(folder, request) as run:
        problems = _finish(run)
        counts = write_corrections(run.grading, out)
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    print(printable(f"{outcomes}. Wrote {out.path}."))
    return exit_status(problems)


def _request(command: Command, specs: Sequence[str], settings: Settings, arguments: Namespace) -> Request:
    forms = {"labels": given_labels(arguments), "schema": given_schema(arguments)}
    sampling = given_options({"temperature": arguments.temperature, "top_p": arguments.top_p})
    model = settings.load_model(
        **sampling
    )  # Before `identity`, as it refuses a base URL with a secret in it.
    identity = {
        "model": settings.model,
        "base_url": settings.base_url,
        "sampling": settings.sampling(**sampling),
    }
    options = given_options({"template": arguments.template, "key": arguments.key, **forms})
    reading = Reading(arguments.kind, arguments.prompt, arguments.answer_column, arguments.encoding, options)
    datasets = [find_dataset(spec, reading, arguments.months) for spec in specs]
    if len({dataset.name for dataset in datasets}) < len(datasets):
        raise ValueError("Two datasets have the same name. A file's name is its stem, so rename one.")
    return Request(
        command=command,
        model=model,
        identity=identity,
        datasets=datasets,
        rounds=arguments.rounds,
        samples=arguments.samples,
        limit=arguments.limit,
        system=arguments.system,
        options=options,
        concurrency=arguments.concurrency,
        sandboxed=not arguments.no_sandbox,
    )


def _with_reader(request: Request, settings: Settings) -> Request:
    only_reader = replace(settings, second_opinion=None, escalate_to=None)
    return replace(
        request,
        identity={**request.identity, **only_reader.other_models()},
        options={**request.options, **only_reader.load_other_models(cast(BaseChatModel, request.model))},
    )


def _finish(run: Evaluation) -> list[str]:
    """Returns what went wrong."""
    firsts = {question.benchmark: question for question in reversed(run.folder.questions())}
    for dataset in run.request.datasets:
        first = firsts[dataset.name]
        right = "graded by its tests" if first.kind == "code" else f"right answer: {one_line(first.answer)}"
        messages = run.folder.messages(first)
        title = f"The first prompt of the dataset `{dataset.name}` (kind: {first.kind}; {right})"
        show_prompt(title, messages, dataset.left_out.columns)
        if dataset.blank_rows:
            say(dataset.skipped())
    with resumable(run.folder.path):
        return asyncio.run(_with_progress(run))


async def _with_progress(run: Evaluation) -> list[str]:
    await run.catch_up()
    seen, right = Counter[int](), Counter[int]()

    def tally(*results: Result) -> str:
        for result in results:
            seen[result["round"]] += 1
            right[result["round"]] += result["correct"]
        return "right: " + " → ".join(f"{right[n] / seen[n]:.0%}" for n in sorted(seen)) if seen else ""

    def count(result: Result) -> None:
        is_over = not run.rounds_left(chain_id(result))
        meter.count(tally(result), spared=run.folder.plan["rounds"] - result["round"] if is_over else 0)

    so_far = tally(*chain.from_iterable(run.results.values()))
    planned = seen.total() + sum(map(run.rounds_left, run.results))
    with Meter("rounds", seen.total(), planned, so_far) as meter:
        return await run.finish(count)
