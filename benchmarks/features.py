"""The CPU of each feature through each entry point, over that of the same model calls made plainly.

A run's calls are recorded, and sent again straight to the same `ChatOpenAI`. So a figure of 1 would mean that
we, and any graph or agent round us, cost nothing. The server answers at once.
"""

import asyncio
import random
import time
from collections.abc import Callable, Iterator
from functools import cache
from itertools import cycle
from statistics import median
from typing import NamedTuple

from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import Runnable
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

from benchmarks import workloads
from benchmarks.tools import judge, model_server
from think_twice import (
    ThinkTwiceMiddleware,
    create_think_twice,
    create_think_twice_ensemble,
    create_think_twice_tool,
    with_think_twice,
)

RUNS = 7
BOUND_SETTINGS = {"tools", "response_format"}
ENTRY_POINTS = ("graph", "ensemble", "runnable", "tool", "middleware")
# These limits catch a slowdown. Each stands a little above today's worst figure, to leave room for noise.
LIMIT = 3.7
# Each field of an object is validated and compared in Python, and the large ones have 900.
OBJECT_LIMITS = {"Schema": 5.3, "`confirm_tools`": 3.8}
# Threads on several cores cost more CPU than one event loop, even in LangChain's own `batch`.
SYNC_VOTE_LIMIT = 1.5


class Line(BaseModel):
    item: str
    euros: float


class Invoice(BaseModel):
    customer: str
    lines: list[Line]


def refund(customer: str, lines: list[Line]) -> str:
    """Pay money back."""
    return "Refunded."


class Feature(NamedTuple):
    kind: str
    """Of the main model's replies."""
    options: dict
    stop_reason: str = "converged"
    """Checked, so that a run which fails early cannot pass for a quick one."""
    entry_points: tuple[str, ...] = ENTRY_POINTS
    has_history: bool = False


class Figures(NamedTuple):
    sync: float
    """Over the plain calls, as is the next."""
    awaited: float
    sync_over_async: float


class Calls(BaseCallbackHandler):
    """Each call of a run, as a plain model and its prompt."""

    raise_error = True

    def __init__(self) -> None:
        self.made: list[tuple[Runnable, list[BaseMessage]]] = []

    def on_chat_model_start(self, serialized, messages, *, invocation_params, **kwargs) -> None:
        model = model_named(invocation_params["model"])
        bound = {name: invocation_params[name] for name in invocation_params.keys() & BOUND_SETTINGS}
        self.made.append((model.bind(**bound) if bound else model, messages[0]))


@cache
def model_named(name: str) -> ChatOpenAI:
    return ChatOpenAI(model=name, base_url=url, api_key="none")


def features(size: str) -> dict[str, Feature]:
    every_second_answer = cycle([False, True])
    rivals = {"second_opinion": model_named(f"other box:{size}"), "escalate_to": model_named(f"box:{size}")}
    return {
        "Plain loop": Feature("box", {}),
        "Reader": Feature("words", {}),
        "Second opinion": Feature("box", {"second_opinion": True}),
        "Escalation": Feature("box", rivals, "escalated"),
        "Labels": Feature("label", {"labels": workloads.labels(workloads.SIZES[size])}),
        "Schema": Feature("object", {}, entry_points=("graph", "ensemble", "runnable", "middleware")),
        "Vote": Feature("box", {"max_chains": 8, "lead": 4}, entry_points=ENTRY_POINTS[1:]),
        "`verify`": Feature("box", {"verify": lambda *_: next(every_second_answer)}, "verified"),
        "`confirm_tools`": Feature("call", {"confirm_tools": ["refund"]}, entry_points=("middleware",)),
        "Long conversation": Feature(
            "box", {}, entry_points=("graph", "ensemble", "runnable", "middleware"), has_history=True
        ),
    }


def conversation(size: workloads.Size, has_history: bool) -> list[BaseMessage]:
    chance = random.Random(0)
    messages: list[BaseMessage] = []
    for turn in range(size.turns if has_history else 0):
        record = {"think_twice": {"stop_reason": "converged"}}
        messages.append(HumanMessage(workloads.prose(50, chance), id=f"question {turn}"))
        messages.append(AIMessage(workloads.prose(150, chance), id=f"reply {turn}", response_metadata=record))
    return [*messages, HumanMessage(workloads.prose(size.question, chance), id="question")]


def contender(
    entry_point: str, feature: Feature, size: str
) -> tuple[Runnable, object, Callable[[object], dict]]:
    """What to run, its input, and how to find the record in its output."""
    model = model_named(f"{feature.kind}:{size}")
    messages = conversation(workloads.SIZES[size], feature.has_history)
    schema = Invoice if feature.kind == "object" else None
    options = feature.options
    if entry_point == "graph":
        graph = create_think_twice(model, response_format=schema, **options)
        return graph, {"messages": messages}, lambda output: output["think_twice"]
    if entry_point == "ensemble":
        chains = {"max_chains": 2} if "escalate_to" in options else {}  # More would only split again.
        graph = create_think_twice_ensemble(model, response_format=schema, **options, **chains)
        return graph, {"messages": messages}, lambda output: output["think_twice"]
    if entry_point == "runnable" and schema:
        runnable = with_think_twice(model, **options).with_structured_output(schema, include_raw=True)
        return runnable, messages, lambda output: record_on(output["raw"])
    if entry_point == "runnable":
        return with_think_twice(model, **options), messages, record_on
    if entry_point == "tool":
        call = {"type": "tool_call", "id": "1", "name": "think_twice", "args": {"question": messages[0].text}}
        return create_think_twice_tool(model, **options), call, lambda output: output.artifact
    agent = create_agent(
        model,
        [refund] if feature.kind == "call" else [],
        response_format=ProviderStrategy(schema) if schema else None,
        middleware=[ThinkTwiceMiddleware(**options)],
    )
    return agent, {"messages": messages}, lambda output: record_on(output["messages"][-1])


def record_on(message: AIMessage) -> dict:
    return message.response_metadata["think_twice"]


async def seconds_of(calls: list[tuple[Runnable, object]], is_async: bool) -> float:
    started = time.process_time()
    for runnable, task in calls:
        await runnable.ainvoke(task) if is_async else runnable.invoke(task)
    return time.process_time() - started


async def figures_of(entry_point: str, feature: Feature, size: str) -> Figures:
    runnable, task, record_in = contender(entry_point, feature, size)
    calls = Calls()
    record = record_in(runnable.invoke(task, {"callbacks": [calls]}))
    assert record["stop_reason"] == feature.stop_reason, (entry_point, feature.kind, record["stop_reason"])

    runs = []
    for _ in range(RUNS):  # Interleaved, so that a busy moment costs all of them alike.
        sync = await seconds_of([(runnable, task)], is_async=False)
        plain_sync = await seconds_of(calls.made, is_async=False)
        awaited = await seconds_of([(runnable, task)], is_async=True)
        plain_awaited = await seconds_of(calls.made, is_async=True)
        runs.append(Figures(sync / plain_sync, awaited / plain_awaited, sync / awaited))
    return Figures(*map(median, zip(*runs, strict=True)))


async def measure() -> dict[tuple[str, str], dict[str, Figures]]:
    """For each feature and size, the figures of each entry point."""
    rows = {}
    for size in workloads.SIZES:
        for name, feature in features(size).items():
            rows[name, size] = {each: await figures_of(each, feature, size) for each in feature.entry_points}
    return rows


def table(rows: dict) -> Iterator[str]:
    yield "| CPU over the same plain calls, sync / async | " + " | ".join(map(str.title, ENTRY_POINTS)) + " |"
    yield "|---" * (1 + len(ENTRY_POINTS)) + "|"
    for (name, size), row in rows.items():
        cells = ["{:.1f} / {:.1f}".format(*row[each]) if each in row else "" for each in ENTRY_POINTS]
        yield f"| {name}, {size} | " + " | ".join(cells) + " |"


def worst(rows: dict) -> Iterator[tuple[str, float, float]]:
    for name in dict.fromkeys(name for name, _ in rows):
        cells = [each for size in workloads.SIZES for each in rows[name, size].values()]
        highest = max(max(each.sync, each.awaited) for each in cells)
        yield f"{name}, CPU over plain calls at worst", highest, OBJECT_LIMITS.get(name, LIMIT)
    gap = max(each.sync_over_async for size in workloads.SIZES for each in rows["Vote", size].values())
    yield "a sync vote's CPU over an async one's, at worst", gap, SYNC_VOTE_LIMIT


with model_server("benchmarks.feature_server") as url:
    rows = asyncio.run(measure())
print(*table(rows), sep="\n")
judge(*worst(rows))
