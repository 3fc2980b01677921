"""`think-twice corrections`."""

from argparse import Namespace

from think_twice.cli.running import exit_status, fill
from think_twice.cli.terminal import printable
from think_twice.evaluation.corrections import write_corrections
from think_twice.evaluation.datasets.sources import find_dataset
from think_twice.evaluation.folder import RunFolder


def run(arguments: Namespace) -> int:
    dataset, out = find_dataset(arguments.dataset, arguments.kind, arguments.months), arguments.out
    folder = RunFolder(out.with_name(f"{out.name}.run"))
    if out.exists() and not folder.exists():
        raise FileExistsError(f"{out} exists, and no run of ours wrote it. Choose another --out.")
    with folder.locked():
        problems = fill(folder, "corrections", [dataset], arguments, rounds=4, samples={dataset.name: 1})
        counts = write_corrections(folder, out)
    print(printable(f"{', '.join(f'{count} {outcome}' for outcome, count in counts.items())}. Wrote {out}."))
    return exit_status(problems)
