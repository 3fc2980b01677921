"""Run several pieces of work at once, take them as they finish, and call off the rest."""

import asyncio
import threading
from collections.abc import Mapping
from concurrent import futures
from contextvars import copy_context
from functools import partial
from typing import Any, Generic, TypeVar

from langchain_core.exceptions import ExpectedCancellation
from langgraph.errors import GraphBubbleUp

from think_twice.core.waiting import CalledOff, T, Waiting, arun, called_off, run, wait

R = TypeVar("R")


class Race(Generic[T]):
    """Async work runs as tasks, which are cancelled. Sync work runs on threads, which stop themselves."""

    def __init__(self) -> None:
        self._is_over = threading.Event()
        self._running: dict[int, Any] = {}

    def run(self, coordinator: Waiting[R]) -> Waiting[R]:
        """Run the code that starts work and waits for it. However that ends, no work is left running."""
        try:
            return (yield from coordinator)
        except GraphBubbleUp:  # A pause. The others are being paid for, and a resume would repeat them.
            if self._running:
                yield from wait(futures.wait, asyncio.wait, self._running.values())
            raise
        finally:
            self._is_over.set()
            if self._running:
                yield from wait(lambda: None, self._cancel_tasks)

    def start(self, entrants: Mapping[int, Waiting[T]]) -> Waiting[None]:
        return wait(self._start_threads, self._start_tasks, entrants)

    def next_finisher(self, entrants: Mapping[int, Waiting[T]]) -> Waiting[tuple[int, T]]:
        """Start `entrants`, then wait for any of the running work. Its exception is raised here."""
        if len(entrants) == 1 and not self._running:
            ((number, work),) = entrants.items()
            return number, (yield from work)
        yield from self.start(entrants)
        yield from wait(
            partial(futures.wait, return_when=futures.FIRST_COMPLETED),
            partial(asyncio.wait, return_when=asyncio.FIRST_COMPLETED),
            self._running.values(),
        )
        number = min(number for number, work in self._running.items() if work.done())
        return number, self._running.pop(number).result()

    def _start_threads(self, entrants: Mapping[int, Waiting[T]]) -> None:
        for number, work in entrants.items():
            self._running[number] = result = futures.Future[T]()
            # Not an executor's thread: the interpreter waits for those on exit.
            threading.Thread(target=copy_context().run, args=(self._run, work, result), daemon=True).start()

    def _run(self, work: Waiting[T], result: futures.Future[T]) -> None:
        called_off.set(self._is_over)
        try:
            result.set_result(run(work))
        except CalledOff:
            result.set_exception(CalledOff())  # A new one: its frames would hold the request open.
        except BaseException as error:
            result.set_exception(error)

    async def _start_tasks(self, entrants: Mapping[int, Waiting[T]]) -> None:
        self._running |= {number: asyncio.create_task(arun(work)) for number, work in entrants.items()}

    async def _cancel_tasks(self) -> None:
        for task in self._running.values():
            task.cancel(ExpectedCancellation("The answer is no longer needed."))
        await asyncio.gather(*self._running.values(), return_exceptions=True)


def both(own: Waiting[T], other: Waiting[T]) -> Waiting[tuple[T, T]]:
    """Two results at once. `own` runs just as it would alone."""
    race = Race[T]()

    def coordinator() -> Waiting[tuple[T, T]]:
        yield from race.start({0: other})
        own_result = yield from own
        _, other_result = yield from race.next_finisher({})
        return own_result, other_result

    return race.run(coordinator())
