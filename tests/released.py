"""The programs whose half-done runs are in stored/checkpoints-*, each built from a model and a saver."""

import asyncio
import sqlite3
from contextlib import closing

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, AgentState, ExtendedModelResponse
from langchain.agents.structured_output import ToolStrategy
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from pydantic import BaseModel

from helpers import ROOT, boxed, calls, thread
from think_twice import (
    AnswerRejected,
    ThinkTwiceMiddleware,
    create_think_twice,
    create_think_twice_ensemble,
    create_think_twice_tool,
    with_think_twice,
)
from think_twice.testing import ScriptedModel


class Total(BaseModel):
    value: int


class Script:
    """Hides a script from release 0.2, which finds a runnable's saved calls by its model's fields."""

    def __init__(self, lines):
        self.lines = lines if callable(lines) else list(lines)

    def __call__(self, prompt):
        return self.lines(prompt) if callable(self.lines) else self.lines.pop(0)


class Verifier:
    """Accepts only 3, and keeps what it was shown."""

    def __init__(self):
        self.seen = []

    def __call__(self, answer, messages):
        self.seen.append(answer)
        if answer != boxed(3):
            raise AnswerRejected("Too small.")
        return True


class NotedState(AgentState):
    noted: str


class Noting(AgentMiddleware):
    state_schema = NotedState

    def wrap_model_call(self, request, handler):
        return self.noted(handler(request))

    async def awrap_model_call(self, request, handler):
        return self.noted(await handler(request))

    def noted(self, response):
        return ExtendedModelResponse(response, Command(update={"noted": response.result[0].text}))


def graph(model, saver, **options):
    return create_think_twice(model, checkpointer=saver, **options)


def ensemble(model, saver, **options):
    return create_think_twice_ensemble(model, checkpointer=saver, **options)


def middleware(model, saver, response_format=None, **options):
    ours = ThinkTwiceMiddleware(**options)
    return create_agent(model, middleware=[ours], response_format=response_format, checkpointer=saver)


def structured(model, saver, **options):
    return middleware(model, saver, ToolStrategy(Total), **options)


def noting(model, saver, **options):
    return create_agent(model, middleware=[ThinkTwiceMiddleware(**options), Noting()], checkpointer=saver)


def confirm(model, saver, pay, before=(), **options):
    def refund(order: int, amount: int) -> str:
        """Pay money back."""
        pay((order, amount))
        return "Refunded."

    ours = ThinkTwiceMiddleware(confirm_tools=["refund"], **options)
    return create_agent(model, [refund], middleware=[*before, ours], checkpointer=saver)


def runnable(model, saver, **options):
    def solve(state):
        solver = with_think_twice(model, **options)
        return {"messages": [solver.invoke(each.text) for each in state["messages"]]}

    return StateGraph(MessagesState).add_node(solve).add_edge(START, "solve").compile(saver)


def tool(model, saver, **options):
    def delegate(prompt):
        return prompt[-1].text if prompt[-1].type == "tool" else calls("think_twice", question="Q")

    tools = [create_think_twice_tool(model, **options)]
    return create_agent(ScriptedModel(delegate), tools, checkpointer=saver)


def reopened(release, name, model, mode, folder, /, **options):
    """Load a stored thread, and give a function that sends its program one input.

    The name's first word is the program. An input that is a function is given the pending interrupts.
    """
    path, build = folder / "thread.sqlite", globals()[name.partition("-")[0]]
    with closing(sqlite3.connect(path)) as database:
        database.executescript((ROOT / f"tests/stored/checkpoints-{release}/{name}.sql").read_text())

    async def awaiting(value):
        async with AsyncSqliteSaver.from_conn_string(str(path)) as saver:
            return await build(model, saver, **options).ainvoke(value, thread())

    def send(value=None):
        with SqliteSaver.from_conn_string(str(path)) as saver:
            program = build(model, saver, **options)
            value = value(program.get_state(thread()).interrupts) if callable(value) else value
            return asyncio.run(awaiting(value)) if mode.is_async else program.invoke(value, thread())

    return send


def by_id(decision):
    return lambda pauses: Command(resume={pause.id: decision for pause in pauses})
