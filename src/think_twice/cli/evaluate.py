"""`think-twice eval`."""

from argparse import Namespace
from pathlib import Path

from think_twice.cli.report import show
from think_twice.cli.running import exit_status, fill
from think_twice.evaluation.datasets.sources import find_dataset
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.report.page import write_report


def run(arguments: Namespace) -> int:
    datasets = [find_dataset(spec, arguments.kind, arguments.months) for spec in arguments.datasets]
    samples = {dataset.name: dataset.samples for dataset in datasets}
    if len(samples) < len(datasets):
        raise ValueError("Two datasets have the same name. A file's name is its stem, so rename one.")
    folder = RunFolder(arguments.out or Path("runs", "+".join(samples)))
    with folder.locked():
        problems = fill(folder, "eval", datasets, arguments, rounds=2, samples=samples)
        try:
            show(write_report(folder), folder)
        except OSError as error:
            problems.append(f"The rounds are saved, but the report could not be written: {error}.")
    return exit_status(problems)
