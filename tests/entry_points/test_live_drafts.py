"""`stream_drafts="reasoning"`: the drafts as reasoning blocks, and then the answer as text."""

import operator
import threading
from functools import reduce

import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

from helpers import calls, reply, round_of
from think_twice import (
    ThinkTwiceMiddleware,
    create_think_twice,
    create_think_twice_ensemble,
    create_think_twice_tool,
    with_think_twice,
)
from think_twice.testing import ScriptedModel

LIVE = {"stream_drafts": "reasoning"}
SCRIPT = [reply("So \\boxed{1}", additional_kwargs={"reasoning_content": "Hmm. "}), "Surely \\boxed{1}"]
ANSWER = "So \\boxed{1}"
DRAFTS = ["Hmm. So \\boxed{1}", "Surely \\boxed{1}"]


def in_a_node(model):
    solver = with_think_twice(model, **LIVE)
    graph = StateGraph(MessagesState).add_node(
        "n", lambda state: {"messages": solver.invoke(state["messages"])}
    )
    return graph.add_edge(START, "n").compile()


def drafts_in(chunks):
    merged = reduce(operator.add, [each for each in chunks if isinstance(each.content, list)])
    return [block["reasoning"] for block in merged.content_blocks if block["type"] == "reasoning"]


@pytest.mark.parametrize(
    "build",
    [
        lambda model: create_think_twice(model, **LIVE),
        lambda model: create_think_twice_ensemble(model, max_chains=1, **LIVE),
        lambda model: create_agent(model, middleware=[ThinkTwiceMiddleware(**LIVE)]),
        in_a_node,
    ],
    ids=["graph", "ensemble", "middleware", "runnable"],
)
def test_the_stream_has_the_drafts_as_reasoning_and_the_answer_as_its_only_text(mode, build):
    *chunks, last = mode.messages(build(ScriptedModel(SCRIPT)), {"messages": "Q"})
    assert (drafts_in(chunks), len(chunks) > 2) == (DRAFTS, True)
    assert ("".join(each.text for each in chunks), last.content) == ("", ANSWER)
    assert len({each.id for each in chunks}) == 1
    assert last.id != chunks[0].id


def test_the_tool_streams_its_drafts_to_the_agents_stream(mode):
    cheap = ScriptedModel([calls("think_twice", question="Q"), "done"])
    agent = create_agent(cheap, [create_think_twice_tool(ScriptedModel(SCRIPT), **LIVE)])
    assert drafts_in(mode.messages(agent, {"messages": "Q"})) == DRAFTS


def test_the_runnables_own_stream(mode):
    chunks = mode.stream(with_think_twice(ScriptedModel(SCRIPT), **LIVE), "Q")
    whole = reduce(operator.add, chunks)
    assert (drafts_in(chunks), whole.text) == (DRAFTS, ANSWER)
    assert whole.response_metadata["think_twice"]["agreement"] == "repeated"


def test_a_model_that_cannot_stream_shows_each_draft_whole(mode):
    graph = create_think_twice(ScriptedModel(SCRIPT, disable_streaming=True), **LIVE)
    assert drafts_in(mode.messages(graph, {"messages": "Q"})) == DRAFTS


def test_streaming_the_drafts_loses_no_usage(mode, wire):
    model = ChatOpenAI(model="scripted", base_url=wire.play([reply("1", 300)] * 2).url, api_key="none")
    last = mode.messages(create_think_twice(model, **LIVE), {"messages": "Q"})[-1]
    assert all(request["stream"] for request in wire.requests)
    assert last.response_metadata["think_twice"]["usage"]["output_tokens"] == 600


def test_a_reader_who_leaves_pays_for_no_further_round():
    def script(prompt):
        assert round_of(prompt) == 1 or has_left.wait(10)
        return str(round_of(prompt))

    has_left, model = threading.Event(), ScriptedModel(script)
    chunks = with_think_twice(model, **LIVE).stream("Q")
    next(chunks)
    threading.Timer(0.05, has_left.set).start()
    chunks.close()
    assert len(model.prompts) <= 2
