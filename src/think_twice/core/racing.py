"""Run several pieces of work at once, take them as they finish, and call off the rest."""

import asyncio
import threading
from collections.abc import Mapping
from concurrent import futures
from contextvars import copy_context
from typing import Any, Generic

from think_twice.core.cancelling import CalledOff
from think_twice.core.waiting import T, Waiting, arun, run, wait


class Race(Generic[T]):
    """Async work runs as tasks, which are cancelled. Sync work runs on threads, which watch `is_over`."""

    def __init__(self) -> None:
        self.is_over = threading.Event()
        self._running: dict[int, Any] = {}

    def __len__(self) -> int:
        return len(self._running)

    def next_finisher(self, entrants: Mapping[int, Waiting[T]]) -> Waiting[tuple[int, T]]:
        """Start `entrants`, then wait for any of the running work. Its exception is raised here."""
        yield from wait(self._run_threads, self._run_tasks, entrants)
        number = min(number for number, work in self._running.items() if work.done())
        return number, self._running.pop(number).result()

    def call_off(self) -> Waiting[None]:
        self.is_over.set()
        yield from wait(lambda: None, self._cancel_tasks)

    def _run_threads(self, entrants: Mapping[int, Waiting[T]]) -> None:
        for number, work in entrants.items():
            self._running[number] = outcome = futures.Future[T]()
            # Not an executor's thread: the interpreter waits for those on exit.
            threading.Thread(target=copy_context().run, args=(_finish, work, outcome), daemon=True).start()
        futures.wait(self._running.values(), return_when=futures.FIRST_COMPLETED)

    async def _run_tasks(self, entrants: Mapping[int, Waiting[T]]) -> None:
        self._running |= {number: asyncio.create_task(arun(work)) for number, work in entrants.items()}
        await asyncio.wait(self._running.values(), return_when=asyncio.FIRST_COMPLETED)

    async def _cancel_tasks(self) -> None:
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)


def _finish(work: Waiting[T], outcome: futures.Future[T]) -> None:
    try:
        outcome.set_result(run(work))
    except CalledOff:
        outcome.set_exception(CalledOff())  # A new one: its frames would hold the request open.
    except BaseException as error:
        outcome.set_exception(error)
