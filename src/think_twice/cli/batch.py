"""`think-twice batch`."""

import asyncio
from argparse import Namespace
from typing import get_args

from think_twice.cli.progress import Meter, exit_status, resumable, show_prompt
from think_twice.cli.terminal import printable
from think_twice.core.records import Agreement
from think_twice.runs.batch.folder import Batch
from think_twice.runs.batch.jobs import read_jobs
from think_twice.runs.folder import given_options
from think_twice.runs.runner import most_common
from think_twice.settings import Settings


def run(arguments: Namespace) -> int:
    settings = Settings.read(vars(arguments))
    flags = {"template": arguments.template, "key": arguments.key}
    options = given_options({**settings.options(), **settings.vote(), **flags})
    jobs, left_out = read_jobs(arguments.file, arguments.prompt, arguments.system, arguments.encoding)
    batch = Batch(arguments.file, arguments.out, jobs, settings.load_model(), options)
    sampling = settings.sampling()
    sampling.pop("max_tokens", None)  # It may be raised for the rows that were cut off.
    set_up = {"system": arguments.system, "prompt": arguments.prompt, **options}

    with batch.locked():
        batch.prepare(
            {"model": settings.model, "base_url": settings.base_url, "sampling": sampling, **set_up}
        )
        show_prompt("The first prompt", jobs[0].messages, left_out)
        with resumable(batch.path), Meter("rows", len(jobs) - len(batch.waiting()), len(jobs)) as meter:
            halted = asyncio.run(batch.run(arguments.concurrency, meter.count))
        batch.write()

    agreements, errors = batch.agreements(), batch.errors()
    counts = ", ".join(f"{agreements[name]:,} {name}" for name in get_args(Agreement))
    print(printable(f"{counts}. {batch.output_tokens():,} output tokens. Wrote {arguments.out}."))
    total = [f"{errors.total():,} of {len(jobs):,} rows are marked with an error:"] if errors else []
    return exit_status([*total, *most_common(errors), *filter(None, [halted])])
