"""`think-twice corrections`."""

from argparse import Namespace

from think_twice.cli.progress import exit_status
from think_twice.cli.running import finish, read_request
from think_twice.cli.terminal import printable
from think_twice.evaluation.corrections import write_corrections
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.runner import opened
from think_twice.runs.folder import Output


def run(arguments: Namespace) -> int:
    request, out = read_request("corrections", [arguments.dataset], arguments), Output(arguments.out)
    folder = RunFolder(out.folder)
    if out.path.exists() and folder.exists() and folder.plan["format"] == 1:
        out.own(out.path)  # That format has no record of what was written.
    out.refuse_anothers()
    with opened(folder, request) as corrections:
        problems = finish(corrections)
        counts = write_corrections(corrections.chains, out)
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    print(printable(f"{outcomes}. Wrote {out.path}."))
    return exit_status(problems)
