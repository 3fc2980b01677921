"""Write a node once, and run it natively in both sync and async graphs.

A node is a generator. Wherever it would wait, it says `yield from invoke(...)` or
`yield from call(...)`, and `run` or `arun` does the waiting.
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Generator
from typing import Any, NamedTuple, TypeVar, cast

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import ContextThreadPoolExecutor

T = TypeVar("T")


class Wait(NamedTuple):
    blocking: Callable[[], Any]
    awaitable: Callable[[], Awaitable[Any]]


Waiting = Generator[Wait, Any, T]


def invoke(runnable: Runnable[Any, T], value: Any, config: RunnableConfig, **kwargs: Any) -> Waiting[T]:
    result: T = yield Wait(
        lambda: runnable.invoke(value, config, **kwargs), lambda: runnable.ainvoke(value, config, **kwargs)
    )
    return result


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
        return await settled(await asyncio.to_thread(function, *args))

    result: T = yield Wait(blocking, awaitable)
    return result


def run(steps: Waiting[T]) -> T:
    try:
        wait = next(steps)
        while True:
            try:
                result = wait.blocking()
            except Exception as error:
                wait = steps.throw(error)
            else:
                wait = steps.send(result)
    except StopIteration as finished:
        return cast(T, finished.value)


async def arun(steps: Waiting[T]) -> T:
    try:
        wait = next(steps)
        while True:
            try:
                result = await wait.awaitable()
            except Exception as error:
                wait = steps.throw(error)
            else:
                wait = steps.send(result)
    except StopIteration as finished:
        return cast(T, finished.value)


class Node(Runnable[Any, Any]):
    """A graph node or router made of `function(state, config)`, which returns steps or a plain value.

    Unlike `RunnableLambda`, it adds no traced run of its own and no thread hop.
    """

    def __init__(self, function: Callable[[Any, RunnableConfig], Any]) -> None:
        self.function = function
        self.name = function.__name__

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        result = self.function(input, config or {})
        return run(result) if isinstance(result, Generator) else result

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        result = self.function(input, config or {})
        return await arun(result) if isinstance(result, Generator) else result
