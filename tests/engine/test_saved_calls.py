"""A saved call is plain JSON, and is found by its whole request."""

import asyncio
import inspect
import json
import pydoc
import subprocess
import sys
import threading
import time
from concurrent import futures
from itertools import count

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt, wrap_model_call
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.rate_limiters import BaseRateLimiter
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

import think_twice
from helpers import Crash, calls, chain_of, reply, round_of, thread, wait_until
from think_twice import (
    ThinkTwiceMiddleware,
    create_think_twice,
    create_think_twice_ensemble,
    create_think_twice_tool,
    with_think_twice,
)
from think_twice.testing import ScriptedModel

ACCEPT = {"action": "accept"}


class Verdict(BaseModel):
    label: str = "fine"


def one_node(node, saver):
    return StateGraph(MessagesState).add_node("n", node).add_edge(START, "n").compile(saver)


def in_a_node(model, saver, **options):
    solver = with_think_twice(model, **options)
    return one_node(lambda state: {"messages": solver.invoke(state["messages"])}, saver)


def agent(model, saver, **options):
    return create_agent(model, middleware=[ThinkTwiceMiddleware(**options)], checkpointer=saver)


def graph(model, saver, **options):
    return create_think_twice(model, checkpointer=saver, **options)


def ensemble(model, saver, **options):
    return create_think_twice_ensemble(model, max_chains=1, checkpointer=saver, **options)


def subgraph(model, saver, **options):
    return one_node(create_think_twice(model, **options), saver)


def test_histories_that_differ_only_in_a_tool_calls_arguments_keep_their_own_answers():
    def history(order):
        return [("user", "Q"), calls("find", order=order), ToolMessage("found", tool_call_id="call-1")]

    def node(_):
        answers = {order: solver.invoke(history(order)).text for order in orders}
        if crashes:
            raise crashes.pop()
        return {"messages": json.dumps(answers, sort_keys=True)}

    orders, crashes = [1, 2], [Crash()]
    solver = with_think_twice(ScriptedModel(lambda prompt: str(prompt[1].tool_calls[0]["args"]["order"])))
    program = one_node(node, InMemorySaver())
    with pytest.raises(Crash):
        program.invoke({"messages": "Q"}, thread())
    orders.reverse()
    assert program.invoke(None, thread())["messages"][-1].text == '{"1": "1", "2": "2"}'


@pytest.mark.parametrize("build", [graph, ensemble, agent, in_a_node])
@pytest.mark.parametrize("options", [{}, {"second_opinion": True}])
def test_answers_to_a_question_that_was_corrected_are_not_used(mode, build, options):
    def script(prompt):
        if (
            prompt[0].text.startswith("1")
            and (round_of(prompt), len(model.prompts) > 1) != (1, False)
            and crashes
        ):
            return crashes.pop()
        return prompt[0].text[0]

    crashes, model = [Crash()], ScriptedModel(script)
    program = build(model, InMemorySaver(), **options)
    with pytest.raises(Crash):
        mode.invoke(program, {"messages": HumanMessage("1?", id="q")}, thread())
    model.prompts.clear()
    output = mode.invoke(program, Command(update={"messages": [HumanMessage("2?", id="q")]}), thread())
    assert (output["messages"][-1].text, "> 1 <" in repr(model.prompts)) == ("2", False)
    assert output["messages"][-1].response_metadata["think_twice"]["agreement"] != "split"


@pytest.mark.parametrize("build", [graph, ensemble, agent, in_a_node])
def test_a_verdict_on_the_old_answer_is_not_one_on_the_corrected_questions(mode, build):
    program = build(ScriptedModel(lambda prompt: prompt[0].text[0]), InMemorySaver(), review=True)
    mode.invoke(program, {"messages": HumanMessage("1?", id="q")}, thread())
    output = mode.invoke(
        program, Command(resume=ACCEPT, update={"messages": [HumanMessage("2?", id="q")]}), thread()
    )
    assert output["__interrupt__"][0].value["answer"] == "2"
    assert mode.invoke(program, Command(resume=ACCEPT), thread())["messages"][-1].text == "2"


def test_a_system_prompt_that_holds_the_time_does_not_undo_a_review():
    middleware = [dynamic_prompt(lambda _: str(time.time_ns())), ThinkTwiceMiddleware(review=True)]
    program = create_agent(ScriptedModel(["1"]), middleware=middleware, checkpointer=InMemorySaver())
    program.invoke({"messages": "Q"}, thread())
    assert program.invoke(Command(resume=ACCEPT), thread())["messages"][-1].text == "1"


@pytest.mark.parametrize("build", [graph, agent, in_a_node])
def test_a_verifier_may_ask_a_person_in_every_round(mode, build):
    program = build(
        ScriptedModel(["1", "2"]), InMemorySaver(), verify=lambda answer, _: interrupt(answer) == "yes"
    )
    assert mode.invoke(program, {"messages": "Q"}, thread())["__interrupt__"][0].value == "1"
    assert mode.invoke(program, Command(resume="no"), thread())["__interrupt__"][0].value == "2"
    assert mode.invoke(program, Command(resume="yes"), thread())["messages"][-1].text == "2"


@pytest.mark.parametrize("is_set_later", [False, True])
def test_an_object_is_saved_as_text_and_comes_back_whole(is_set_later):
    @wrap_model_call
    def later(request, handler):
        return handler(
            request.override(response_format=ProviderStrategy(Verdict)) if is_set_later else request
        )

    saver, line = InMemorySaver(), '{"label": "fraud"}' if is_set_later else calls("Verdict", label="fraud")
    program = create_agent(
        ScriptedModel([line]),
        response_format=None if is_set_later else ToolStrategy(Verdict),
        middleware=[ThinkTwiceMiddleware(review=True), later],
        checkpointer=saver,
    )
    program.invoke({"messages": "Q"}, thread())
    [log] = (
        each for each in saver.list(None) if "think-twice" in each.config["configurable"]["checkpoint_ns"]
    )
    assert {type(value) for _, _, value in log.pending_writes} == {str}
    assert log.metadata["parents"] == {
        "": program.get_state(thread()).config["configurable"]["checkpoint_id"]
    }
    assert program.invoke(Command(resume=ACCEPT), thread())["structured_response"] == Verdict(label="fraud")


def test_a_store_that_takes_no_new_namespace_still_saves_the_calls(mode):
    saver, model = InMemorySaver(), ScriptedModel(["1"])
    saver.storage["t"] = {"": {}}
    program = agent(model, saver, review=True)
    mode.invoke(program, {"messages": "Q"}, thread())
    assert mode.invoke(program, Command(resume=ACCEPT), thread())["messages"][-1].text == "1"


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@pytest.mark.parametrize("build", [graph, ensemble, agent, in_a_node])
@pytest.mark.parametrize(
    "later",
    [
        AIMessage("2", response_metadata={"seed": 2**64}),
        AIMessage("2", additional_kwargs={"odd": [2**64, b"\xff", {1, 2}, object(), nested(300)]}),
        AIMessage("2", usage_metadata={"input_tokens": 2**64, "output_tokens": 1, "total_tokens": 2**64}),
        "[" * 100_000 + "]" * 100_000,
        json.dumps({"a": nested(400)}),
        "1" * 5000,
    ],
    ids=["metadata", "fields", "usage", "very deep", "deep", "long number"],
)
def test_no_oddity_of_a_later_round_loses_the_answer(build, later):
    program = build(
        ScriptedModel(lambda prompt: "1" if round_of(prompt) == 1 else later), InMemorySaver(), max_rounds=2
    )
    text = program.invoke({"messages": "Q"}, thread())["messages"][-1].text
    assert text in ("1", later if isinstance(later, str) else later.text)


def test_a_tool_call_passes_through_with_its_bytes_and_big_numbers():
    line = reply(
        [{"type": "reasoning_content", "redacted": b"\x00\xff"}], tool_calls=calls("f", n=2**70).tool_calls
    )
    message = with_think_twice(ScriptedModel([line])).invoke("Q")
    assert (message.content, message.tool_calls) == (line.content, line.tool_calls)


def test_a_pipe_that_starts_with_a_lambda_can_be_wrapped():
    piped = (lambda messages: messages) | ScriptedModel(lambda _: "1")
    assert in_a_node(piped, InMemorySaver()).invoke({"messages": "Q"}, thread())["messages"][-1].text == "1"
    assert create_think_twice_tool(RunnableLambda(lambda messages: messages) | piped).invoke("Q") == "1"


def test_a_sync_loser_that_waited_for_its_turn_sends_nothing():
    class ThirdWaits(BaseRateLimiter):
        def acquire(self, *, blocking=True):
            if next(tickets) < 2:
                return True
            waiting.append(threading.current_thread())
            return is_over.wait(10 if blocking else 0)

        async def aacquire(self, *, blocking=True):
            raise NotImplementedError

    tickets, waiting, is_over = count(), [], threading.Event()
    model = ScriptedModel(lambda _: wait_until(lambda: waiting, 10) or "1", rate_limiter=ThirdWaits())
    assert with_think_twice(model, parallel=3, max_rounds=1).invoke("Q").text == "1"
    is_over.set()
    waiting[0].join(10)
    assert len(model.prompts) == 2


@pytest.mark.parametrize("options", [{"max_chains": 4}, {"second_opinion": True}])
def test_ctrl_c_closes_the_requests_of_a_sync_caller(monkeypatch, options):
    class Endless(ScriptedModel):
        def _stream(self, messages, *args, **kwargs):
            if threading.current_thread() is threading.main_thread():
                interrupted()
            streaming.append(messages)
            try:
                while not threading.Event().wait(0.005):
                    yield next(ScriptedModel(["."])._stream(messages))
            finally:
                streaming.pop()

    def interrupted(*args, **kwargs):
        wait_until(lambda: len(streaming) == (2 if "max_chains" in options else 1), 10)
        raise KeyboardInterrupt

    streaming = []
    monkeypatch.setattr(futures, "wait", interrupted)
    with pytest.raises(KeyboardInterrupt):
        with_think_twice(Endless([]).bind(stream=True), **options).invoke("Q")
    wait_until(lambda: not streaming, 10)


async def test_a_loser_is_traced_as_cancelled_and_not_as_an_error():
    async def model(prompt):
        await asyncio.sleep(30 if chain_of(prompt) == 1 else 0.01)
        return AIMessage("1")

    runs = RunCollectorCallbackHandler()
    await with_think_twice(RunnableLambda(model), parallel=3, max_rounds=1).ainvoke(
        "Q", {"callbacks": [runs]}
    )
    [loser] = (each for each in runs.traced_runs[0].child_runs if each.error)
    assert "ExpectedCancellation" in loser.error


@pytest.mark.parametrize(
    "name", [name for name in think_twice.__all__ if "think_twice" in name] + ["ThinkTwiceMiddleware"]
)
def test_help_shows_each_option(name):
    entry_point = getattr(think_twice, name)
    shown, parameters = pydoc.render_doc(entry_point), inspect.signature(entry_point).parameters
    assert all(
        f"{option}: " in shown and option in parameters for option in think_twice.Options.__annotations__
    )


@pytest.mark.real
def test_a_misspelt_field_fails_mypy(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(
        "from think_twice import Agreement, Record, Round\n"
        "def last(record: Record) -> tuple[Agreement, Round]:\n"
        "    return record['agreement'], record['rounds'][-1]\n"
        "def misspelt(record: Record) -> object:\n"
        "    return record['agrement']\n"
    )
    checked = subprocess.run([sys.executable, "-m", "mypy", program], capture_output=True, text=True)
    assert [line.split(":")[1] for line in checked.stdout.splitlines() if ": error:" in line] == ["5"]


def as_a_subgraph(model, saver, **options):
    return one_node(create_think_twice(model, **options), saver)


@pytest.mark.parametrize("durability", ["async", "sync", "exit"])
@pytest.mark.parametrize("build", [in_a_node, agent, graph, as_a_subgraph])
def test_a_verdict_does_not_also_answer_the_next_review(mode, build, durability):
    model = ScriptedModel(["1", "2", "3"])
    paused = build(model, InMemorySaver(), review=True)
    for value in ({"messages": "Q"}, Command(resume={"action": "continue"}), None):
        output = mode.invoke(paused, value, thread(), durability=durability)
    assert (output["__interrupt__"][0].value, len(model.prompts)) == ({"round": 2, "answer": "2"}, 2)
    assert mode.invoke(paused, Command(resume=ACCEPT), thread())["messages"][-1].text == "2"
