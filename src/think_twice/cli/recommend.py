"""`think-twice recommend`."""

from argparse import Namespace

from think_twice.cli.terminal import console, print_table
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.report import figures
from think_twice.evaluation.report.page import write_report


def run(arguments: Namespace) -> int:
    summary = write_report(RunFolder.of_eval(arguments.folder), arguments.budget)
    if not summary["recommendation"]:
        raise ValueError("No question has all its rounds yet. Finish the run with `think-twice eval`.")
    out = console()
    print_table(out, *figures.settings_table(summary["recommendation"], everything=arguments.all))
    for sentence in (*figures.caveats(summary), *figures.advice(summary)):
        out.print(sentence)
    out.print(f"\n{summary['recommendation']['code']}", style="bold", soft_wrap=True)
    return 0
