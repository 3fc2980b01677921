"""`think-twice report`."""

from argparse import Namespace

from think_twice.cli.terminal import console, print_table, printable
from think_twice.evaluation.analysis.rounds import Json
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.grading import Grading
from think_twice.evaluation.report import figures
from think_twice.evaluation.report.page import write_report


def run(arguments: Namespace) -> int:
    folder = RunFolder.of_eval(arguments.folder)
    if arguments.regrade:
        with folder.locked(), Grading(folder, sandboxed=not arguments.no_sandbox) as grading:
            grading.regrade()
    show(write_report(folder), folder)
    return 0


def show(summary: Json, folder: RunFolder) -> None:
    """Accuracy for each benchmark. The rest only overall, since the page has it all."""
    out = console()
    sections = [section for section in figures.sections(summary) if section[1]]
    for index, section in enumerate(sections, 1):
        table = figures.accuracy_table(*section)
        print_table(out, *table._replace(note=table.note if index == len(sections) else ""))
    for _, rounds in sections[-1:]:
        print_table(out, *figures.words_table("Words", rounds))
        if len(rounds) > 1:
            print_table(out, *figures.trajectory_table("Trajectories", rounds[:2]))
    out.print(f"{summary['verdict']['headline']}.", style="bold")
    out.print(" ".join([summary["verdict"]["detail"], *figures.caveats(summary)]))
    out.print(printable(f"Report: {folder.path / 'report.html'}"), soft_wrap=True)
