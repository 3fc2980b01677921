"""A second opinion that agrees must take about as long as the slower of its two calls."""

import asyncio
import sys
import time
from statistics import median

from langchain.agents import create_agent

from benchmarks.tools import judge
from think_twice import ThinkTwiceMiddleware, create_think_twice, load_model, with_think_twice

RUNS = 5
QUESTION = "What is 19 plus 23?"
main, slower = (load_model(f"{seconds}:50:8", base_url=sys.argv[1]) for seconds in (0.8, 1))


async def timed(runnable, task, is_async: bool):
    """The median seconds, and the last output."""
    times = []
    for _ in range(RUNS):
        started = time.monotonic()
        output = await runnable.ainvoke(task) if is_async else runnable.invoke(task)
        times.append(time.monotonic() - started)
    return median(times), output


async def measure(is_async: bool) -> list[tuple[str, float, float]]:
    state = {"messages": QUESTION}
    contenders = {
        "runnable": (with_think_twice(main, second_opinion=slower), QUESTION),
        "graph": (create_think_twice(main, second_opinion=slower), state),
        "agent": (create_agent(main, middleware=[ThinkTwiceMiddleware(second_opinion=slower)]), state),
    }
    (one_call, _), figures = await timed(slower, QUESTION, is_async), []
    for name, (contender, task) in contenders.items():
        seconds, output = await timed(contender, task, is_async)
        message = output if name == "runnable" else output["messages"][-1]
        record = output["think_twice"] if name == "graph" else message.response_metadata["think_twice"]
        assert record["agreement"] == "unanimous"
        mode = "async" if is_async else "sync"
        figures.append(
            (f"{mode} {name} with a second opinion, over the slower call", seconds / one_call, 1.1)
        )
    return figures


judge(*asyncio.run(measure(False)), *asyncio.run(measure(True)))
