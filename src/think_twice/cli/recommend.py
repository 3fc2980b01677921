"""`think-twice recommend`."""

from argparse import Namespace

from think_twice.cli.report import print_advice
from think_twice.cli.terminal import console, print_table
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.report import tables
from think_twice.evaluation.report.page import write_report


def run(arguments: Namespace) -> int:
    summary = write_report(RunFolder.of_eval(arguments.folder), arguments.budget, arguments.seconds)
    found = summary["recommendation"]
    if not found:
        raise ValueError("No chain has all its rounds yet. Finish the run with `think-twice eval`.")
    out = console()
    print_table(out, *tables.settings_table(found, everything=arguments.all))
    if found["by_agreement"]:
        print_table(out, *tables.wrong_answers_table(found, everything=arguments.all))
        print_table(out, *tables.agreement_table(found))
    print_advice(out, summary)
    out.print(found["code"], soft_wrap=True)
    return 0
