"""The programs whose half-done runs are in stored/checkpoints-*, and the replies that those runs hold."""

import asyncio
import json
import re
import shutil
import sqlite3
from contextlib import closing, suppress

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, AgentState, ExtendedModelResponse
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from pydantic import BaseModel

from helpers import ROOT, boxed, calls, round_of, thread, wait_until
from think_twice import (
    AnswerRejected,
    ThinkTwiceMiddleware,
    create_think_twice,
    create_think_twice_ensemble,
    create_think_twice_tool,
    with_think_twice,
)
from think_twice.testing import ScriptedModel
from wire import Wire

ACCEPT = {"action": "accept"}
ONE_CHAIN = ["graph", "middleware", "runnable", "tool"]
LABELS = ["billing", "shipping"]

WORKED = f"The parcel left on Monday and takes four days, so it comes on Friday. The fee is {boxed(2)}"
REWORKED = f"The parcel left on Monday and takes five days, so it comes on Saturday. The fee is {boxed(3)}"
REMARK = "Yes, I have checked it again, and that is right."
LYON = "The parcel is waiting for you in Lyon, at the depot."
LYON_AGAIN = "You will find the parcel in Lyon, where the depot is."
PARIS = "The parcel has gone on to Paris, by the night train."
PARIS_AGAIN = "It is in Paris by now, as the night train took it there."
ESSAYS = [
    f"Dear customer, {opening} Your parcel left our warehouse on Monday, and it should reach you by the end "
    f"of the week. If it does not, write to us, and we will send another at no cost to you. {closing}"
    for opening, closing in [
        ("we are sorry for the delay.", "Yours faithfully"),
        ("thank you for your patience.", "Kind regards"),
        ("we have good news for you.", "Warm regards"),
    ]
]


def parcels_left(number, wording=0):
    return [
        f"Once the night train has gone, the depot is left with {number}.",
        f"I counted the parcels on the shelves once more, and found {number}.",
        f"Taking away those that were sent on leaves us with {number}.",
    ][wording]


class Total(BaseModel):
    value: int


class Script:
    """Hides a script from a runnable, which finds its saved calls by its model's fields."""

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


class Judge:
    """An `agree` that goes by the last word, and keeps the pairs that it was shown."""

    def __init__(self):
        self.seen = []

    def __call__(self, first, second):
        self.seen.append((first, second))
        return first.split()[-1] == second.split()[-1]


class Readings:
    """Reads the replies above rightly, and keeps those that it was shown."""

    def __init__(self):
        self.seen = []

    def __call__(self, reply):
        self.seen.append(reply)
        if reply == REMARK:
            return None
        answers = re.findall(r"Lyon|Paris|\d+", reply)
        return answers[-1] if answers else reply


class WireAtItsOldAddress(Wire):
    """An unnamed runnable finds its saved calls by its model's fields, and those hold the address."""

    def server_bind(self):
        self.server_address = ("127.0.0.1", 28549)
        wait_until(self._binds)

    def _binds(self):
        with suppress(OSError):  # Another test has the port for a moment.
            super().server_bind()
            return True
        return False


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


def parser(model, saver, **options):
    def solve(state):
        total = with_think_twice(model, **options).with_structured_output(Total).invoke(state["messages"])
        return {"messages": [AIMessage(repr(total))]}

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


def copy_folders(name, folder, wire):
    """Copy stored run folders, as if their server had been at the address of `wire`."""
    shutil.copytree(ROOT / "tests/stored" / name, folder, dirs_exist_ok=True)
    for path in folder.glob("*/run.json"):
        plan = json.loads(path.read_text())
        plan["settings"]["base_url"] = wire.url
        path.write_text(json.dumps(plan))


def by_id(decision):
    return lambda pauses: Command(resume={pause.id: decision for pause in pauses})


def scripted(script):
    return ScriptedModel(Script(script), reading=Readings())


def texts(output):
    assert "__interrupt__" not in output
    return [each.text for each in output["messages"]]


def rounds(model):
    return list(map(round_of, model.prompts))


def reply_to_read(prompt):
    """What a reader's call quotes, as a server sees it. For any other call, `None`."""
    quoted = re.search("<reply>(.*)</reply>", prompt[-1].text, re.S)
    return quoted and quoted[1]
