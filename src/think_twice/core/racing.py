"""Run several pieces of work at once, take them as they finish, and call off the rest."""

import asyncio
import threading
from collections.abc import Mapping, Sequence
from concurrent import futures
from contextvars import copy_context
from typing import Any, Generic

from langchain_core.exceptions import ExpectedCancellation
from langgraph.errors import GraphBubbleUp

from think_twice.core.cancelling import CalledOff, called_off
from think_twice.core.waiting import T, Waiting, arun, run, wait


class Race(Generic[T]):
    """Async work runs as tasks, which are cancelled. Sync work runs on threads, which must ask."""

    def __init__(self) -> None:
        self._is_over = threading.Event()
        self._running: dict[int, Any] = {}

    def next_finisher(self, entrants: Mapping[int, Waiting[T]]) -> Waiting[tuple[int, T]]:
        """Start `entrants`, then wait for any of the running work. Its exception is raised here."""
        if len(entrants) == 1 and not self._running:
            ((number, work),) = entrants.items()
            return number, (yield from work)
        yield from wait(self._run_threads, self._run_tasks, entrants)
        number = min(number for number, work in self._running.items() if work.done())
        try:
            return number, self._running.pop(number).result()
        except GraphBubbleUp:  # A pause. The others are being paid for, and a resume would repeat them.
            if self._running:
                yield from wait(futures.wait, asyncio.wait, self._running.values())
            raise

    def call_off(self) -> Waiting[None]:
        self._is_over.set()
        if self._running:
            yield from wait(lambda: None, self._cancel_tasks)

    def _run_threads(self, entrants: Mapping[int, Waiting[T]]) -> None:
        for number, work in entrants.items():
            self._running[number] = result = futures.Future[T]()
            # Not an executor's thread: the interpreter waits for those on exit.
            threading.Thread(target=copy_context().run, args=(self._run, work, result), daemon=True).start()
        futures.wait(self._running.values(), return_when=futures.FIRST_COMPLETED)

    def _run(self, work: Waiting[T], result: futures.Future[T]) -> None:
        called_off.set(self._is_over)
        try:
            result.set_result(run(work))
        except CalledOff:
            result.set_exception(CalledOff())  # A new one: its frames would hold the request open.
        except BaseException as error:
            result.set_exception(error)

    async def _run_tasks(self, entrants: Mapping[int, Waiting[T]]) -> None:
        self._running |= {number: asyncio.create_task(arun(work)) for number, work in entrants.items()}
        await asyncio.wait(self._running.values(), return_when=asyncio.FIRST_COMPLETED)

    async def _cancel_tasks(self) -> None:
        for task in self._running.values():
            task.cancel(ExpectedCancellation("The answer is no longer needed."))
        await asyncio.gather(*self._running.values(), return_exceptions=True)


def at_once(works: Sequence[Waiting[T]]) -> Waiting[list[T]]:
    """Every result, in the order of `works`."""
    race, results = Race[T](), dict[int, T]()
    try:
        while len(results) < len(works):
            number, result = yield from race.next_finisher({} if results else dict(enumerate(works)))
            results[number] = result
    finally:
        yield from race.call_off()
    return [results[number] for number in range(len(works))]
