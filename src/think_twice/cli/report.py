"""`think-twice report` and `think-twice recommend`."""

import asyncio
import json
import shlex
from argparse import Namespace
from collections.abc import Iterator
from typing import NamedTuple

from rich.console import Console

from think_twice.cli.terminal import console, print_table, printable
from think_twice.evaluation.analysis.choice import Wishes
from think_twice.evaluation.analysis.prices import Price
from think_twice.evaluation.analysis.rounds import Json
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.grading import Grading
from think_twice.evaluation.report import comparison, sentences, tables
from think_twice.evaluation.report.page import write_comparison, write_report


class _Advice(NamedTuple):
    headline: str
    arguments: str
    reasons: list[str]
    caveats: list[str]


def report(arguments: Namespace) -> int:
    folder = RunFolder.of_eval(arguments.folder)
    if arguments.regrade:
        with folder.locked(), Grading(folder, sandboxed=not arguments.no_sandbox) as grading:
            asyncio.run(grading.regrade())
    show(write_report(folder), folder)
    return 0


def recommend(arguments: Namespace) -> int:
    folders = list(map(RunFolder.of_eval, arguments.folders))
    prices = {model: Price(*figures) for model, figures in arguments.prices}
    wishes = Wishes(arguments.budget, arguments.seconds, arguments.tolerance, prices)
    if len(folders) > 1:
        page = folders[0].path / "comparison.html"
        found = write_comparison(folders, wishes, page)
        advice = _advice_on_models(found)
    else:
        page = folders[0].path / "report.html"
        summary = write_report(folders[0], wishes)
        found = summary["recommendation"]
        advice = _advice_on_a_run(summary)
    if not found:
        raise ValueError("No chain has all its rounds yet. Finish the run with `think-twice eval`.")
    if arguments.json:
        print(json.dumps(found, indent=2))
        return 0

    out = console()
    for table in _tables(found, everything=arguments.all):
        if table.rows:
            _print_table(out, table)
    _print_advice(out, advice)
    out.print(printable(f"Report: {page}\n"), soft_wrap=True)
    # Plain `print`, as a console would turn a tab into spaces.
    for text in filter(None, [found["command_note"], found["command"]]):
        print(printable(text), end="\n\n")
    print(found["code"])
    return 0


def show(summary: Json, folder: RunFolder) -> None:
    """The advice comes last, where a terminal leaves it in view. The page has the rest."""
    out, sections = console(), tables.sections(summary)
    for index, section in enumerate(sections, 1):
        table = tables.rounds_table(*section)
        _print_table(out, table._replace(note=table.note if index == len(sections) else ""))
    _print_advice(out, _advice_on_a_run(summary))
    if summary["recommendation"]:
        command = shlex.join(["think-twice", "recommend", str(folder.path)])
        out.print(printable(f"For the code to use, run: {command}"), soft_wrap=True)
    out.print(printable(f"Report: {folder.path / 'report.html'}"), soft_wrap=True)


def _tables(found: Json, *, everything: bool) -> Iterator[tables.Table]:
    is_comparison = len(found["models"]) > 1
    if is_comparison:
        yield tables.models_table(found)
    yield tables.settings_table(found, everything=everything)
    yield tables.accepted_table(found, everything=everything)
    if found["by_agreement"] and not is_comparison:
        yield tables.wrong_answers_table(found, everything=everything)
        yield tables.agreement_table(found)
    if found["by_label"]:
        yield tables.labels_table(found)


def _print_table(out: Console, table: tables.Table) -> None:
    """A cell may hold a label or a model's name, which are the user's text."""
    rows = [list(map(printable, row)) for row in table.rows]
    print_table(out, *table._replace(rows=rows))


def _advice_on_a_run(summary: Json) -> _Advice:
    found = summary["recommendation"]
    return _Advice(
        headline=sentences.headline(summary),
        arguments=sentences.as_arguments(found["chosen"]["arguments"]) if found else "",
        reasons=list(sentences.reasons(found)) if found else [],
        caveats=list(sentences.caveats(summary)),
    )


def _advice_on_models(found: Json) -> _Advice:
    return _Advice(
        headline=comparison.headline(found),
        arguments="",  # The headline says it all, as it names the models.
        reasons=list(comparison.reasons(found)),
        caveats=list(comparison.caveats(found)),
    )


def _print_advice(out: Console, advice: _Advice) -> None:
    out.print(printable(advice.headline), style="bold")
    if advice.arguments:
        out.print(f"    {advice.arguments}", soft_wrap=True)
    if advice.reasons:
        out.print(printable(" ".join(advice.reasons)))
    for caveat in advice.caveats:
        out.print(printable(caveat), style="yellow")
    out.print()
