"""`think-twice eval`."""

from argparse import Namespace
from pathlib import Path

from think_twice.cli.progress import exit_status
from think_twice.cli.report import show
from think_twice.cli.running import finish, read_request
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.report.page import write_report
from think_twice.evaluation.runner import opened


def run(arguments: Namespace) -> int:
    request = read_request("eval", arguments.datasets, arguments)
    folder = RunFolder(arguments.out or Path("runs", "+".join(each.name for each in request.datasets)))
    with opened(folder, request) as evaluation:
        problems = finish(evaluation)
        try:
            show(write_report(folder), folder)
        except OSError as error:
            problems.append(f"The rounds are saved, but the report could not be written: {error}.")
    return exit_status(problems)
