"""What `eval` and `corrections` share: set up a run folder, and fill it while showing progress."""

import asyncio
import time
from argparse import Namespace
from collections import Counter
from datetime import timedelta
from itertools import chain

from rich.progress import BarColumn, Progress, TextColumn

from think_twice.cli.terminal import console, printable
from think_twice.core.options import check_options
from think_twice.evaluation.datasets.sources import Dataset
from think_twice.evaluation.folder import Command, RunFolder
from think_twice.evaluation.grading import Grading
from think_twice.evaluation.results import Result, chain_id
from think_twice.evaluation.runner import Runner
from think_twice.models import PAPER_SAMPLING
from think_twice.models.chunked import PAPER_MAX_TOKENS
from think_twice.settings import NO_MODEL, Settings

_LOG_EVERY_SECONDS = 30


def fill(
    folder: RunFolder,
    command: Command,
    datasets: list[Dataset],
    arguments: Namespace,
    *,
    rounds: int,
    samples: dict[str, int],
) -> list[str]:
    """Ask for every round that the locked folder lacks. Returns what went wrong.

    `rounds` and `samples` are defaults, which give way to a flag or to what the run has already.
    """
    settings = Settings.read(vars(arguments))
    if not settings.model:
        raise ValueError(NO_MODEL)
    if folder.exists():
        rounds = folder.plan["rounds"]
        samples = {name: folder.plan["samples"].get(name, count) for name, count in samples.items()}
    rounds = arguments.rounds or rounds
    check_options({"max_rounds": rounds})
    flags = {
        name: getattr(arguments, name) for name in PAPER_SAMPLING if getattr(arguments, name) is not None
    }
    is_ours = settings.base_url or settings.model.startswith("local:")
    sent = (PAPER_SAMPLING | {"max_tokens": PAPER_MAX_TOKENS} if is_ours else {}) | flags
    sent |= {"max_tokens": settings.max_tokens} if settings.max_tokens else {}

    model = settings.load_model(**flags)  # First, as it refuses a base URL with a secret in it.
    folder.prepare(
        command,
        {"model": settings.model, "base_url": settings.base_url, "sampling": sent, "limit": arguments.limit},
        rounds,
        {name: arguments.samples or count for name, count in samples.items()},
        chain.from_iterable(dataset.questions(arguments.limit) for dataset in datasets),
    )
    with Grading(folder, sandboxed=not arguments.no_sandbox) as grading:
        grading.catch_up()
        runner = Runner(folder, model, grading, arguments.concurrency)
        with _Meter(runner) as meter:
            try:
                asyncio.run(runner.run(meter.count))
            except KeyboardInterrupt:
                meter.console.print(
                    f"Finished rounds are in {printable(str(folder.path))}. The same command resumes."
                )
                raise
    failures = [f"{count} × {message}" for message, count in runner.failures.most_common(3)]
    total = [f"{runner.failures.total()} model calls failed, and were not scored:"] if failures else []
    return [*total, *failures, *filter(None, [runner.halted])]


def exit_status(problems: list[str]) -> int:
    for line in [*problems, "Run the same command again to finish."] if problems else []:
        console(stderr=True).print(printable(line), soft_wrap=True)
    return 1 if problems else 0


class _Meter(Progress):
    """A bar on a terminal, and a line now and then in a log."""

    def __init__(self, runner: Runner) -> None:
        stderr = console(stderr=True)
        super().__init__(BarColumn(12), TextColumn("{task.description}", markup=False), console=stderr)
        self.runner = runner
        self.seen, self.right = Counter[int](), Counter[int]()
        for result in chain.from_iterable(runner.chains.values()):
            self._tally(result)
        self.resumed_at, self.started = self.seen.total(), time.monotonic()
        self.logged = self.started
        self.planned = self.resumed_at + sum(map(runner.rounds_left, runner.chains))
        self.bar = self.add_task(self._status(), total=self.planned, completed=self.resumed_at)

    def count(self, result: Result) -> None:
        self._tally(result)
        if not self.runner.rounds_left(chain_id(result)):
            self.planned -= self.runner.folder.plan["rounds"] - result["round"]
        self.update(self.bar, total=self.planned, completed=self.seen.total(), description=self._status())
        if not self.console.is_terminal and time.monotonic() - self.logged > _LOG_EVERY_SECONDS:
            self.logged = time.monotonic()
            self.console.print(self._status(), soft_wrap=True)

    def _tally(self, result: Result) -> None:
        self.seen[result["round"]] += 1
        self.right[result["round"]] += result["correct"]

    def _status(self) -> str:
        done = self.seen.total()
        parts = [f"{done:,}/{self.planned:,} rounds"]
        if done:
            parts.append(
                "right: " + " → ".join(f"{self.right[n] / self.seen[n]:.0%}" for n in sorted(self.seen))
            )
        if self.resumed_at < done < self.planned:
            pace = (time.monotonic() - self.started) / (done - self.resumed_at)
            parts.append(f"{timedelta(seconds=round(pace * (self.planned - done)))} left")
        return ", ".join(parts)
