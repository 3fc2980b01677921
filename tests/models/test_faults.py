"""Each provider fault, through the graph, the middleware and the command line."""

import asyncio
import json
import time
import traceback

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from helpers import Mode, boxed, reply, thought, thread
from think_twice import (
    ThinkTwiceMiddleware,
    create_think_twice,
    create_think_twice_ensemble,
    load_model,
    with_think_twice,
)
from wire import Broken, Status

KEY = "the-secret-key"
AT_ONCE = {"Retry-After": "0.001"}
FAULTS = {
    "429": (Status(429, headers=AT_ONCE), 3, "Wait and try again"),
    "500": (Status(500, f"Crashed on {KEY}", AT_ONCE), 3, "server's log"),
    "401": (Status(401, f"Unknown key {KEY}"), 1, "Check the API key"),
    "overflow": (Status(400, "This model's maximum context length is 8 tokens"), 1, "Shorten the prompt"),
    "no choices": (Broken("no_choices"), 1, "Try again"),
    "ends early": (Broken("ends"), 1, "Try again"),
    "drops": (Broken("drops"), 1, "running and reachable"),
    "error event": (Broken("error"), 1, "server's log"),
    "stalls": (Broken("stalls"), 1, "raise the timeout"),
}
every_fault = pytest.mark.parametrize(("fault", "requests", "remedy"), FAULTS.values(), ids=FAULTS)


@pytest.fixture(params=["graph", "middleware async", "ask"])
def ask(request, wire, command, monkeypatch, caplog):
    """Gives the run's record, or the error's text. Whatever was logged or saved must hold no key."""
    monkeypatch.setenv("THINK_TWICE_API_KEY", KEY)
    monkeypatch.setenv("THINK_TWICE_TIMEOUT", "1")
    saver = InMemorySaver()

    def run():
        if request.param == "ask":
            result = command("ask", "Q", "--json", *wire.flags)
            assert KEY not in result.stdout + result.stderr
            return json.loads(result.stdout) if result.stdout else result.stderr
        model = load_model("scripted", base_url=wire.url, api_key=KEY, timeout=1)
        if request.param.startswith("graph"):
            graph = create_think_twice(model, checkpointer=saver)
        else:
            graph = create_agent(
                model, middleware=[ThinkTwiceMiddleware(full_record=True)], checkpointer=saver
            )
        try:
            output = Mode("async" in request.param).invoke(graph, {"messages": "Q"}, thread())
        except Exception as error:
            assert KEY not in "".join(traceback.format_exception(error))
            return str(error)
        return output["messages"][-1].response_metadata["think_twice"]

    yield run
    assert KEY not in repr([record.getMessage() for record in caplog.get_records("call")]) + repr(vars(saver))


@every_fault
def test_a_fault_in_round_one_says_what_to_do(ask, wire, fault, requests, remedy):
    wire.play(lambda _: fault)
    assert remedy in ask()
    assert len(wire.requests) == requests


@every_fault
def test_a_fault_in_a_later_round_keeps_the_answer(ask, wire, fault, requests, remedy):
    wire.play([thought(1), *[fault] * requests])
    record = ask()
    assert (record["answer"], record["stop_reason"]) == (boxed(1), "error")
    assert remedy in record["rounds"][1]["error"]
    assert len(wire.requests) == 1 + requests


def test_retry_after_is_obeyed_and_costs_no_round(ask, wire):
    times = []

    def script(_):
        times.append(time.monotonic())
        return Status(429, headers={"Retry-After": "0.7"}) if len(times) == 2 else thought(1)

    wire.play(script)
    assert [each["status"] for each in ask()["rounds"]] == ["complete"] * 2
    assert times[2] - times[1] >= 0.7


@pytest.mark.parametrize(("earlier", "answer"), [([], None), ([thought(1)], boxed(1))])
def test_a_refusal_ends_the_run(ask, wire, earlier, answer):
    wire.play([*earlier, reply("", additional_kwargs={"refusal": "I cannot."})])
    record = ask()
    assert (record["answer"], record["stop_reason"]) == (answer, "refused")


@pytest.mark.parametrize("entry_point", ["graph", "middleware", "ensemble", "runnable"])
async def test_cancelling_closes_the_request_and_keeps_the_paid_round(wire, entry_point):
    model = load_model("scripted", base_url=wire.play([thought(1), Broken("stalls"), thought(1)]).url)
    saver, solver = InMemorySaver(), with_think_twice(model)

    async def solve(state):
        return {"messages": await solver.ainvoke(state["messages"])}

    graph = {
        "graph": create_think_twice(model, checkpointer=saver),
        "middleware": create_agent(
            model, middleware=[ThinkTwiceMiddleware(full_record=True)], checkpointer=saver
        ),
        "ensemble": create_think_twice_ensemble(model, max_chains=1, checkpointer=saver),
        "runnable": StateGraph(MessagesState).add_node(solve).add_edge(START, "solve").compile(saver),
    }[entry_point]
    running = asyncio.create_task(graph.ainvoke({"messages": "Q"}, thread()))
    assert await asyncio.to_thread(wire.stalling.wait, 30)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert await asyncio.to_thread(wire.hung_up.wait, 30)
    assert (await graph.ainvoke(None, thread()))["messages"][-1].text == boxed(1)
    assert len(wire.requests) == 3
