"""`think-twice batch`."""

import asyncio
from argparse import Namespace
from collections import Counter
from typing import get_args

from think_twice.cli.progress import Meter, exit_status, resumable, show_prompt
from think_twice.cli.terminal import printable
from think_twice.core.records import Agreement
from think_twice.runs.batch.folder import Batch
from think_twice.runs.batch.questions import read_questions
from think_twice.runs.batch.thinking import Outcome
from think_twice.runs.folder import given_options
from think_twice.runs.runner import most_common
from think_twice.settings import Settings


def run(arguments: Namespace) -> int:
    settings = Settings.read(vars(arguments))
    given, defaults = settings.command_options(vars(arguments))
    if not (settings.vote() or settings.max_rounds):
        defaults["second_opinion"] = True
    rows, left_out = read_questions(arguments.file, arguments.prompt, arguments.system, arguments.encoding)
    batch = Batch(arguments.file, arguments.out, rows)
    if (paid := batch.paid_settings()) is not None:  # A run that began without a default goes on so.
        defaults = {name: value for name, value in defaults.items() if name in paid}
    named = given_options(defaults | given)
    options, models = settings.load_models(named)
    sampling = settings.sampling()
    sampling.pop("max_tokens", None)  # It may be raised for the rows that were cut off.
    set_up = {"model": settings.model, "base_url": settings.base_url, "sampling": sampling}
    set_up |= {"system": arguments.system, "prompt": arguments.prompt}
    set_up |= {name: value for name, value in named.items() if value and name != "reader"}

    with batch.locked():
        batch.prepare(set_up)
        show_prompt("The first prompt", rows[0].messages, left_out)
        with resumable(batch.path), Meter("rows", len(rows) - len(batch.waiting()), len(rows)) as meter:
            halted = asyncio.run(batch.run(models, options, arguments.concurrency, meter.count))
        batch.write()

    finished, errors = batch.finished(), batch.errors()
    agreements = Counter(each["agreement"] or "unknown" for each in finished)
    counts = ", ".join(f"{agreements[name]:,} {name}" for name in get_args(Agreement))
    print(printable(f"{counts}. {batch.output_tokens():,} output tokens. Wrote {arguments.out}."))
    print(_to_check(finished, len(rows), has_labels=bool(options["labels"])))
    total = [f"{errors.total():,} of {len(rows):,} rows are marked with an error:"] if errors else []
    return exit_status([*total, *most_common(errors), *filter(None, [halted])])


def _to_check(finished: list[Outcome], rows: int, *, has_labels: bool) -> str:
    def doubt(row: Outcome) -> str | None:
        if has_labels and row["key"] is None:
            return "without a label"
        if row["agreement"] not in ("unanimous", "settled"):
            return row["agreement"] or "unknown"
        return "with disputed fields" if row.get("disputed") else None

    doubts = Counter(filter(None, map(doubt, finished))) + Counter({"with an error": rows - len(finished)})
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in doubts.most_common())
    return f"Check {doubts.total():,} of {rows:,} rows: {reasons}." if doubts else "No row needs a check."
