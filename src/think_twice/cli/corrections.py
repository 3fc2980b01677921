"""`think-twice corrections`."""

from argparse import Namespace

from think_twice.cli.progress import exit_status
from think_twice.cli.running import finish, read_request
from think_twice.cli.terminal import printable
from think_twice.evaluation.corrections import write_corrections
from think_twice.evaluation.folder import RunFolder
from think_twice.evaluation.runner import opened


def run(arguments: Namespace) -> int:
    request, out = read_request("corrections", [arguments.dataset], arguments), arguments.out
    folder = RunFolder(out.with_name(f"{out.name}.run"))
    if out.exists() and not folder.exists():
        raise FileExistsError(f"{out} exists, and no run of ours wrote it. Choose another --out.")
    with opened(folder, request) as corrections:
        problems = finish(corrections)
        counts = write_corrections(folder, out)
    print(printable(f"{', '.join(f'{count} {outcome}' for outcome, count in counts.items())}. Wrote {out}."))
    return exit_status(problems)
