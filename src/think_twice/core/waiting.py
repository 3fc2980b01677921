"""Write a function once, and run it natively both sync and async.

The function is a generator. Wherever it would wait, it says `yield from invoke(...)`, `call(...)` or
`wait(...)`, which reads like `await`. `run` or `arun` then does the waiting.
"""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Generator
from contextvars import ContextVar
from types import GeneratorType
from typing import Any, NamedTuple, TypeVar, cast

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import ContextThreadPoolExecutor, run_in_executor

T = TypeVar("T")

called_off: ContextVar[threading.Event | None] = ContextVar("think_twice_called_off", default=None)
"""Set once the current thread's work is no longer wanted. A thread cannot be cancelled, so it checks this."""


class CalledOff(BaseException):
    """Ends a thread whose race is over. Not an `Exception`, which a retry would catch."""

    ls_run_status = "cancelled"
    """Makes LangChain's tracer show a cancellation, and not an error."""


def stop_if_called_off() -> None:
    event = called_off.get()
    if event and event.is_set():
        raise CalledOff


class _Wait(NamedTuple):
    blocking: Callable[..., Any]
    awaitable: Callable[..., Awaitable[Any]]
    args: tuple[Any, ...]


Waiting = Generator[_Wait, Any, T]
"""What such a function returns: work that waits now and then, and ends with a `T`."""


def wait(blocking: Callable[..., T], awaitable: Callable[..., Awaitable[T]], *args: Any) -> Waiting[T]:
    """Call whichever of two twin functions suits the caller."""
    result: T = yield _Wait(blocking, awaitable, args)
    return result


def at_hand(value: T) -> Waiting[T]:
    """Work that need not wait."""
    yield from ()
    return value


def invoke(runnable: Runnable[Any, T], value: Any, config: RunnableConfig) -> Waiting[T]:
    return wait(runnable.invoke, runnable.ainvoke, value, config)


def call(function: Callable[..., T | Awaitable[T]], *args: Any) -> Waiting[T]:
    """Call one of the user's functions, sync or async, without blocking an event loop."""

    async def settled(result: Any) -> Any:
        return await result if inspect.isawaitable(result) else result

    def blocking() -> Any:
        result = function(*args)
        if not inspect.isawaitable(result):
            return result
        with ContextThreadPoolExecutor(1) as thread:  # This thread may have a loop, as in a notebook.
            return thread.submit(asyncio.run, settled(result)).result()

    async def awaitable() -> Any:
        if inspect.iscoroutinefunction(function):
            return await function(*args)
        # `asyncio.to_thread` would wait for ever on a function that raises `StopIteration`.
        return await settled(await run_in_executor(None, function, *args))

    return wait(blocking, awaitable)


def run(work: Waiting[T]) -> T:
    try:
        pending = next(work)
        while True:
            try:
                result = pending.blocking(*pending.args)
            except BaseException as error:  # Also Ctrl-C, so that a `finally` may still wait.
                pending = work.throw(error)
            else:
                pending = work.send(result)
    except StopIteration as finished:
        return cast(T, finished.value)


async def arun(work: Waiting[T]) -> T:
    try:
        pending = next(work)
        while True:
            try:
                result = await pending.awaitable(*pending.args)
            except BaseException as error:
                pending = work.throw(error)
            else:
                pending = work.send(result)
    except StopIteration as finished:
        return cast(T, finished.value)


class Node(Runnable[Any, Any]):
    """A graph node or router made of `function(state, config)`, which may wait or return at once.

    Unlike `RunnableLambda`, it adds no traced run of its own and no thread hop.
    """

    def __init__(self, function: Callable[[Any, RunnableConfig], Any]) -> None:
        self.function = function
        self.name = function.__name__

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        result = self.function(input, config or {})
        return run(result) if isinstance(result, GeneratorType) else result

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        result = self.function(input, config or {})
        return await arun(result) if isinstance(result, GeneratorType) else result
