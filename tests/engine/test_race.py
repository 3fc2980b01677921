"""`parallel=N`, and the vote in every entry point. Chains are held back by events, never by the clock."""

import asyncio
import sys
import threading
from collections import Counter

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core import exceptions
from langchain_core.messages import ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from pydantic import BaseModel

import callers
from callers import ensemble
from helpers import Crash, Mode, calls, chain_of, reply, round_of, thread, wait_until
from think_twice import (
    ThinkTwiceContext,
    ThinkTwiceMiddleware,
    create_think_twice,
    create_think_twice_ensemble,
)
from think_twice.testing import ScriptedModel

ASK = {"messages": "Q"}
SYNC = Mode(is_async=False)
SLOW = object()


class Field(ScriptedModel):
    """One line for each chain, or a list of one for each round. `SLOW` ends only when it is called off."""

    open_requests: Counter
    lines: list

    def __init__(self, *lines):
        super().__init__(self._line, lines=list(lines), open_requests=Counter())

    def _line(self, prompt):
        line = self.lines[chain_of(prompt) - 1]
        line = line[round_of(prompt) - 1] if isinstance(line, list) else line
        return line() if callable(line) else line

    def _is_slow(self, prompt):
        line = self.lines[chain_of(prompt) - 1]
        return (line[round_of(prompt) - 1] if isinstance(line, list) else line) is SLOW

    def _stream(self, messages, *args, **kwargs):
        if not self._is_slow(messages):
            yield from super()._stream(messages, *args, **kwargs)
            return
        self.open_requests[chain_of(messages)] += 1
        try:
            for _ in range(3000):
                threading.Event().wait(0.01)
                yield next(ScriptedModel(["."])._stream(messages))
        finally:
            self.open_requests[chain_of(messages)] -= 1

    async def _agenerate(self, messages, *args, **kwargs):
        if not self._is_slow(messages):
            line = await asyncio.to_thread(self._reply, messages, {})
            return ChatResult(generations=[ChatGeneration(message=line)])
        self.open_requests[chain_of(messages)] += 1
        try:
            await asyncio.sleep(30)
        finally:
            self.open_requests[chain_of(messages)] -= 1

    def __repr__(self):
        return "Field()"


def after(condition, line):
    return lambda: wait_until(condition, 10) or line


def per_chain(*lines):
    return ScriptedModel(lambda prompt: lines[chain_of(prompt) - 1])


@pytest.mark.parametrize("entry_point", callers.VOTERS)
def test_a_race_returns_at_the_lead_and_closes_the_losers(mode, entry_point):
    threads = set(threading.enumerate())
    fast = after(lambda: model.open_requests.total() == 2, "7")
    model = Field(SLOW, fast, SLOW, fast)
    text, record = entry_point(mode, model, max_chains=4, parallel=4, max_rounds=1)
    assert (text, record["cancelled"], record["votes"][0]["chains"]) == ("7", 2, [2, 4])
    assert [chain["stop_reason"] == "cancelled" for chain in record["chains"]] == [True, False, True, False]
    wait_until(lambda: not model.open_requests.total() and set(threading.enumerate()) <= threads, 10)


def test_a_sync_caller_does_not_wait_for_a_silent_loser():
    released, losers = threading.Event(), []

    def silent():
        losers.append(threading.current_thread())
        released.wait(30)
        return "9"

    model = Field(silent, *[after(lambda: losers, "7")] * 2)
    assert ensemble(SYNC, model, max_chains=3, parallel=3)[0] == "7"
    assert (losers[0].is_alive(), losers[0].daemon) == (True, True)
    released.set()
    losers[0].join(10)
    assert [round_of(prompt) for prompt in model.prompts if chain_of(prompt) == 1] == [1]


def test_a_finished_chain_is_replaced_at_once(mode):
    model = Field(SLOW, "1", "2", "2", "2", "unused")
    _, record = ensemble(mode, model, max_chains=6, parallel=2, max_rounds=1)
    assert [chain["answer"] for chain in record["chains"]] == [None, "1", "2", "2", "2"]


def test_the_rounds_of_a_cancelled_chain_are_counted(mode):
    winner = after(lambda: model.open_requests[1], reply("7", 1))
    model = Field([reply("1", 100), SLOW], winner, winner)
    text, record = ensemble(mode, model, max_chains=3, parallel=3, max_rounds=4)
    assert (text, record["usage"]["output_tokens"], record["cancelled"]) == ("7", 104, 1)


def test_the_first_verified_answer_ends_the_race(mode):
    model = Field(SLOW, "1", "1", after(lambda: len(model.prompts) >= 3, "2"))
    text, record = ensemble(mode, model, max_chains=4, parallel=4, max_rounds=1, verify=lambda a, _: a == "2")
    assert (text, record["stop_reason"]) == ("2", "verified")


def in_a_parent(graph, saver):
    return StateGraph(MessagesState).add_node("vote", graph).add_edge(START, "vote").compile(saver)


@pytest.mark.parametrize(
    "build",
    [
        lambda model, saver, **options: create_think_twice_ensemble(model, checkpointer=saver, **options),
        lambda model, saver, **options: in_a_parent(create_think_twice_ensemble(model, **options), saver),
        lambda model, saver, **options: create_agent(
            model, middleware=[ThinkTwiceMiddleware(**options)], checkpointer=saver
        ),
    ],
    ids=["root", "subgraph", "middleware"],
)
def test_a_resumed_race_keeps_its_order_and_repeats_no_finished_chain(mode, build):
    """Chain 4 had finished first. In the order of their numbers, chains 1 and 2 would win at once."""
    saver = InMemorySaver()

    def finished(count):
        return lambda: repr(saver.writes).count("finisher/") >= count

    model = Field(after(finished(1), "7"), after(finished(2), "7"), after(finished(3), Crash()), "9")
    program = build(model, saver, max_chains=4, parallel=4, max_rounds=1)
    with pytest.raises(Crash):
        mode.invoke(program, ASK, thread())
    model.lines[2] = reply("9", tokens=0)
    assert mode.invoke(program, None, thread())["messages"][-1].text == "9"
    assert sorted(map(chain_of, model.prompts)) == [1, 2, 3, 3, 4]


def test_resuming_after_a_race_starts_no_loser_again(mode):
    crashes, saver = [Crash()], InMemorySaver()
    model = Field(SLOW, *[after(lambda: model.open_requests[1], "7")] * 2)
    voter = create_think_twice_ensemble(model, max_chains=3, parallel=3, max_rounds=1)

    def node(state):
        record = voter.invoke(state)["think_twice"]
        if crashes:
            raise crashes.pop()
        return {"messages": [("ai", f"{record['answer']}, {record['cancelled']} cancelled")]}

    parent = in_a_parent(node, saver)
    with pytest.raises(Crash):
        mode.invoke(parent, ASK, thread())
    model.lines[:] = [AssertionError("asked again")] * 3
    assert mode.invoke(parent, None, thread())["messages"][-1].text == "7, 1 cancelled"


def test_the_reviews_of_a_vote_come_one_at_a_time_and_each_reaches_its_own_chain(mode):
    model = per_chain("1", "2")
    graph = create_think_twice_ensemble(model, max_chains=2, review=True, checkpointer=InMemorySaver())
    output = mode.invoke(graph, ASK, thread())
    for _ in range(2):
        [pause] = output["__interrupt__"]
        decision = {"action": "accept", "answer": pause.value["answer"] + "0"}
        output = mode.invoke(graph, Command(resume=decision), thread())
    assert [chain["answer"] for chain in output["think_twice"]["chains"]] == ["10", "20"]
    assert len(model.prompts) == 2


@pytest.mark.parametrize("entry_point", callers.VOTERS)
@pytest.mark.parametrize("kind", [exceptions.ModelAuthenticationError, exceptions.ModelNotFoundError])
def test_a_hopeless_failure_ends_the_vote_at_once(mode, entry_point, kind):
    model = ScriptedModel(lambda _: kind("no"))
    with pytest.raises(kind):
        entry_point(mode, model, max_chains=8)
    assert len(model.prompts) <= 2


@pytest.mark.parametrize("parallel", [None, 2])
@pytest.mark.parametrize("entry_point", callers.VOTERS)
def test_a_passing_failure_does_not(mode, entry_point, parallel):
    model = per_chain(exceptions.ModelRateLimitError("later"), "1", "1")
    assert entry_point(mode, model, max_chains=3, parallel=parallel, max_rounds=1)[0] == "1"


def test_an_agents_vote_on_an_object_outlasts_a_bad_reply_and_a_retrys_notice(mode):
    class Total(BaseModel):
        value: int

    model = per_chain(
        calls("Total", value="many"), OSError(), calls("Total", value=1), calls("Total", value="1")
    )
    middleware = [ThinkTwiceMiddleware(max_chains=4, max_rounds=1), ModelRetryMiddleware(max_retries=0)]
    output = mode.invoke(create_agent(model, middleware=middleware, response_format=ToolStrategy(Total)), ASK)
    assert output["structured_response"] == Total(value=1)
    assert output["messages"][-1].response_metadata["think_twice"]["calls"] == 4


def test_chains_that_want_a_tool_outvote_a_lone_answer():
    output = create_think_twice_ensemble(per_chain("1", *[calls("search")] * 3), max_rounds=1).invoke(ASK)
    assert (output["think_twice"]["stop_reason"], bool(output["messages"][-1].tool_calls)) == (
        "tool_call",
        True,
    )


def test_a_fallbacks_chains_cannot_outvote_the_main_model():
    model = per_chain("1", OSError(), OSError(), "1").with_fallbacks([ScriptedModel(lambda _: "2")])
    assert ensemble(SYNC, model, max_chains=4, max_rounds=1)[0] == "1"


def test_one_amount_in_three_spellings_wins():
    model = per_chain("Answer: $1,200", "900", "1200", "900", "\\boxed{\\$1200}")
    assert ensemble(SYNC, model, max_chains=5, max_rounds=1)[1]["votes"][0]["chains"] == [1, 3, 5]


@pytest.mark.parametrize("reader", [False, ScriptedModel([], reading=lambda _: "Canberra")])
def test_sentences_vote_by_their_readings_or_else_the_most_typical_wins(reader):
    sentences = [
        "Sydney.",
        "The capital of Australia is Canberra, in the south-east.",
        "Canberra is the capital of Australia.",
        "Australia's capital city is called Canberra today.",
        "That would be Canberra, the seat of its parliament.",
    ]
    assert "Canberra" in ensemble(SYNC, per_chain(*sentences), max_chains=5, max_rounds=1, reader=reader)[0]


def test_a_context_may_only_lower_the_vote():
    voter = create_think_twice_ensemble(per_chain(*"1234"), max_chains=4, parallel=2, max_rounds=1)
    assert len(voter.invoke(ASK, context=ThinkTwiceContext(max_chains=3))["think_twice"]["chains"]) == 3
    assert len(voter.invoke(ASK, context={"lead": 1, "parallel": 1})["think_twice"]["chains"]) == 1
    for name in ("max_chains", "lead", "parallel"):
        with pytest.raises(ValueError, match=f"{name}=5 is above"):
            voter.invoke(ASK, context={name: 5})


def test_parallel_alone_asks_for_a_vote_of_that_many_and_the_plain_graph_points_to_the_ensemble():
    assert len(callers.runnable(SYNC, per_chain(*"123"), parallel=3, max_rounds=1)[1]["chains"]) == 3
    with pytest.raises(TypeError, match="create_think_twice_ensemble"):
        create_think_twice(ScriptedModel([]), parallel=3)


def test_a_fallbacks_tool_calls_cannot_outvote_the_main_model():
    model = per_chain("1", OSError(), OSError()).with_fallbacks([ScriptedModel(lambda _: calls("search"))])
    assert ensemble(SYNC, model, max_chains=3, max_rounds=1)[0] == "1"


def test_one_quick_tool_call_does_not_end_a_race(mode):
    answered = threading.Event()
    slower = after(answered.is_set, "7")
    model = Field(lambda: threading.Timer(0.05, answered.set).start() or calls("search"), *[slower] * 3)
    assert ensemble(mode, model, max_chains=4, parallel=4, max_rounds=1)[0] == "7"


def test_one_silent_chain_does_not_wipe_out_an_agents_answer():
    history = [("user", "Q"), calls("search"), ToolMessage("found", tool_call_id="call-1")]
    ours = ThinkTwiceMiddleware(max_chains=3, max_rounds=1)
    output = create_agent(per_chain("24", "", "24"), middleware=[ours]).invoke({"messages": history})
    assert output["messages"][-1].text == "24"


@pytest.mark.parametrize("caller", callers.VOTERS)
@pytest.mark.parametrize(
    ("options", "is_interactive", "streams"),
    [
        ({}, False, False),
        ({}, True, True),
        ({"parallel": 2}, False, True),
        ({"on_error": "raise"}, False, True),
    ],
)
def test_a_sync_vote_streams_only_if_it_may_have_to_close_a_request(
    wire, monkeypatch, caller, options, is_interactive, streams
):
    if is_interactive:
        monkeypatch.setattr(sys, "ps1", ">>> ", raising=False)
    model = ChatOpenAI(model="scripted", base_url=wire.play(["7", "7"]).url, api_key="none")
    text, record = caller(Mode(False), model, max_chains=2, max_rounds=1, **options)
    assert (text, record["agreement"]) == ("7", "unanimous")
    assert [request["stream"] for request in wire.requests] == [streams, streams]
