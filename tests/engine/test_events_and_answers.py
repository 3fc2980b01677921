"""Every round that starts is seen to end, and a person's invalid answer can be given again."""

import asyncio
import threading
from collections import Counter
from contextlib import suppress

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel, ValidationError

from helpers import calls, chain_of, thread
from think_twice import (
    ThinkTwiceMiddleware,
    create_think_twice,
    create_think_twice_ensemble,
    with_think_twice,
)
from think_twice.testing import ScriptedModel

ASK = {"messages": "Q"}


def graph(model, saver=None, **options):
    return create_think_twice(model, checkpointer=saver, **options)


def agent(model, saver=None, tools=(), after=(), **options):
    return create_agent(
        model, tools, middleware=[ThinkTwiceMiddleware(**options), *after], checkpointer=saver
    )


def in_a_node(model, saver=None, **options):
    solver = with_think_twice(model, **options)
    parent = StateGraph(MessagesState).add_node(
        "n", lambda state: {"messages": solver.invoke(state["messages"])}
    )
    return parent.add_edge(START, "n").compile(saver)


def endings(mode, program):
    """The status of each `round_end`, once it is seen that each `round_start` has one."""
    events, settings = [], {"config": thread(), "stream_mode": "custom", "subgraphs": True}

    async def collect():
        async for _, event in program.astream(ASK, **settings):
            events.append(event)

    with suppress(OSError):
        if mode.is_async:
            asyncio.run(collect())
        else:
            for _, event in program.stream(ASK, **settings):
                events.append(event)

    def rounds(kind):
        return Counter((e["round"], e.get("role"), e.get("chain")) for e in events if e["event"] == kind)

    assert rounds("round_start") == rounds("round_end")
    return [each["status"] for each in events if each["event"] == "round_end"]


def refund(euros: int) -> str:
    """Pay money back."""
    return "Refunded."


@pytest.mark.parametrize("when", [False, None])
def test_looks_and_the_turn_after_them_end(mode, when):
    model = ScriptedModel([calls("refund", euros=5), OSError(), calls("refund", euros=5), "Done.", "Done."])
    statuses = endings(mode, agent(model, tools=[refund], confirm_tools=["refund"], when=when))
    assert statuses[:4] == ["tool_call", "error", "tool_call", "complete"]


def test_an_agents_silence_after_a_tool_ends(mode):
    assert len(endings(mode, agent(ScriptedModel([calls("refund", euros=5), ""]), tools=[refund]))) == 2


@pytest.mark.parametrize("build", [graph, agent, in_a_node])
def test_a_call_whose_error_is_raised_ends(mode, build):
    assert endings(mode, build(ScriptedModel(["1", OSError()]), on_error="raise")) == ["complete", "error"]


@pytest.mark.parametrize("build", [graph, agent])
def test_a_round_whose_verifier_fails_or_pauses_ends(mode, build):
    def fails(answer, messages):
        raise OSError

    assert endings(mode, build(ScriptedModel(["1"]), verify=fails)) == ["error"]
    pausing = build(ScriptedModel(["1"]), InMemorySaver(), verify=lambda answer, _: interrupt(answer))
    assert endings(mode, pausing) == ["cancelled"]


def test_the_loser_of_a_race_ends_before_the_stream_does(mode):
    def model(prompt):
        if chain_of(prompt) == 3:
            has_started.set()
            is_over.wait(10)
        has_started.wait(10)
        return AIMessage("1")

    async def awaiting(prompt):
        await asyncio.sleep(10 if chain_of(prompt) == 3 else 0.01)
        return AIMessage("1")

    has_started, is_over = threading.Event(), threading.Event()
    race = create_think_twice_ensemble(
        RunnableLambda(model, awaiting), max_chains=3, parallel=3, max_rounds=1
    )
    assert endings(mode, race) == ["complete", "complete", "cancelled"]
    is_over.set()


class Verdict(BaseModel):
    ok: bool


@pytest.fixture(params=["memory", "sqlite"])
def saver(request):
    with SqliteSaver.from_conn_string(":memory:") as in_sqlite:
        yield in_sqlite if request.param == "sqlite" else InMemorySaver()


def answer_wrongly_then_rightly(program, pause, ok, by_id):
    def resume(value):
        return program.invoke(Command(resume={pause.id: value} if by_id else value), thread())

    with pytest.raises(ValidationError):
        resume({"ok": "perhaps"})
    return resume({"ok": ok})


@pytest.mark.parametrize("by_id", [False, True])
@pytest.mark.parametrize("build", [graph, agent, in_a_node])
def test_a_verifiers_question_can_be_answered_again(saver, build, by_id):
    model = ScriptedModel(["1", "2"])
    program = build(model, saver, verify=lambda answer, _: interrupt(answer, response_schema=Verdict).ok)
    output = program.invoke(ASK, thread())
    for answer, ok in [("1", False), ("2", True)]:
        [pause] = output["__interrupt__"]
        assert (pause.value, pause.response_schema["title"]) == (answer, "Verdict")
        output = answer_wrongly_then_rightly(program, pause, ok, by_id)
    assert (output["messages"][-1].text, len(model.prompts)) == ("2", 2)


def test_so_can_a_later_middlewares(saver):
    asking = wrap_model_call(
        lambda request, handler: interrupt("Go on?", response_schema=Verdict) and handler(request)
    )
    program = agent(ScriptedModel(["1", "1"]), saver, after=[asking])
    output = program.invoke(ASK, thread())
    for _ in range(2):
        output = answer_wrongly_then_rightly(program, output["__interrupt__"][0], True, by_id=False)
    assert output["messages"][-1].response_metadata["think_twice"]["stop_reason"] == "converged"


@pytest.mark.parametrize("build", [graph, agent])
def test_a_review_tells_a_client_what_form_its_answer_takes(build):
    [pause] = build(ScriptedModel(["1"]), InMemorySaver(), review=True).invoke(ASK, thread())["__interrupt__"]
    assert pause.response_schema["properties"]["action"]["enum"] == ["accept", "continue"]
