"""`think-twice report` and `think-twice recommend`."""

import asyncio
import shlex
from argparse import Namespace

from rich.console import Console

from think_twice.cli.terminal import console, print_table, printable
from think_twice.evaluation.analysis.rounds import Json
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.grading import Grading
from think_twice.evaluation.report import sentences, tables
from think_twice.evaluation.report.page import write_report


def report(arguments: Namespace) -> int:
    folder = RunFolder.of_eval(arguments.folder)
    if arguments.regrade:
        with folder.locked(), Grading(folder, sandboxed=not arguments.no_sandbox) as grading:
            asyncio.run(grading.regrade())
    show(write_report(folder), folder)
    return 0


def recommend(arguments: Namespace) -> int:
    summary = write_report(RunFolder.of_eval(arguments.folder), arguments.budget, arguments.seconds)
    found = summary["recommendation"]
    if not found:
        raise ValueError("No chain has all its rounds yet. Finish the run with `think-twice eval`.")
    out = console()
    print_table(out, *tables.settings_table(found, everything=arguments.all))
    if found["by_agreement"]:
        print_table(out, *tables.wrong_answers_table(found, everything=arguments.all))
        print_table(out, *tables.agreement_table(found))
    _print_advice(out, summary)
    out.print(found["code"], soft_wrap=True)
    return 0


def show(summary: Json, folder: RunFolder) -> None:
    """The advice comes last, where a terminal leaves it in view. The page has the rest."""
    out, sections = console(), tables.sections(summary)
    for index, section in enumerate(sections, 1):
        table = tables.rounds_table(*section)
        print_table(out, *table._replace(note=table.note if index == len(sections) else ""))
    _print_advice(out, summary)
    if summary["recommendation"]:
        command = shlex.join(["think-twice", "recommend", str(folder.path)])
        out.print(printable(f"The code to use: {command}"), soft_wrap=True)
    out.print(printable(f"Report: {folder.path / 'report.html'}"), soft_wrap=True)


def _print_advice(out: Console, summary: Json) -> None:
    out.print(sentences.headline(summary), style="bold")
    if found := summary["recommendation"]:
        out.print(f"    {sentences.as_arguments(found['chosen']['arguments'])}", soft_wrap=True)
        out.print(" ".join(sentences.reasons(found)))
    for caveat in sentences.caveats(summary):
        out.print(caveat, style="yellow")
    out.print()
