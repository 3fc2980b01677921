"""Work through a run's jobs, a few at once, and stop when going on would waste calls or lose replies."""

import asyncio
import errno
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TypeVar

from langchain_core import exceptions

from think_twice.core.errors import describe, failure_kind
from think_twice.runs.journal import Journal

Job = TypeVar("Job")

_FATAL = (exceptions.ModelAuthenticationError, exceptions.ModelNotFoundError)
# Once any call has worked, these are about one prompt, and must not hold up the others.
_REJECTIONS = (
    exceptions.ContextOverflowError,
    exceptions.ModelInvalidRequestError,
    exceptions.ModelPermissionDeniedError,
)
_MOST_FAILURES_IN_A_ROW = 20
_RESERVE_PER_CALL = 2**19  # Bytes. Twice a reply of 32,768 tokens, with its answer.


class Runner:
    def __init__(self, folder: Path, concurrency: int, *, has_worked: bool, calls_per_job: int = 1) -> None:
        self.failures: Counter[str] = Counter()
        self.halted: str | None = None
        """Why no more calls start. Those in flight still finish."""
        self._folder = folder
        self._concurrency = concurrency
        self._calls_per_job = calls_per_job
        self._has_worked = defaultdict[str, bool](lambda: has_worked)
        self._failures_in_a_row = Counter[str]()
        """For each model, as one that works must not hide another that is down."""
        self._fatal: Exception | None = None
        self._reserve = folder / ".reserve"

    async def run(self, jobs: Sequence[Job], work: Callable[[Job], Awaitable[None]]) -> None:
        waiting = iter(jobs)
        workers = min(self._concurrency, len(jobs))

        async def worker() -> None:
            for job in waiting:
                if self.halted:
                    return
                await work(job)

        try:
            # Given up if the disk fills, which makes room for the replies that are already paid for.
            self._reserve.write_bytes(bytes(_RESERVE_PER_CALL * min(workers * self._calls_per_job, 256)))
            async with asyncio.TaskGroup() as group:
                for _ in range(workers):
                    group.create_task(worker())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            self._reserve.unlink(missing_ok=True)
        if self._fatal:
            raise self._fatal

    def call_worked(self, model: str = "") -> None:
        self._has_worked[model] = True
        self._failures_in_a_row[model] = 0

    def call_failed(self, error: Exception, model: str = "") -> None:
        kind = failure_kind(error)
        self.failures[describe(error)] += 1
        self._failures_in_a_row[model] += kind not in _REJECTIONS or not self._has_worked[model]
        if kind in _FATAL:
            self.stop(error)
        elif (count := self._failures_in_a_row[model]) >= max(_MOST_FAILURES_IN_A_ROW, 2 * self._concurrency):
            self.halted = f"{count} model calls failed in a row{model and f' ({model})'}."

    def stop(self, error: Exception) -> None:
        """Raise `error` once the calls in flight are saved."""
        self._fatal = self._fatal or error
        self.halted = describe(error)

    def save(self, journal: Journal, value: object) -> int:
        try:
            return journal.append(value)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            self.halted = f"The disk that holds {self._folder} is full. Free some space."
            self._reserve.unlink(missing_ok=True)
            return journal.append(value)


def most_common(failures: Counter[str]) -> list[str]:
    return [f"{count} × {message}" for message, count in failures.most_common(3)]
