"""The graph among others: threads, parents, streams, review and resume."""

from dataclasses import dataclass

import pytest
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send

from helpers import SECRET_THOUGHT, Crash, boxed, re_ask, thought, thread
from think_twice import ThinkTwiceContext, create_think_twice
from think_twice.testing import ScriptedModel


def pipeline(*nodes, state=MessagesState, checkpointer=None, **kwargs):
    graph = StateGraph(state, **kwargs).add_sequence([(f"n{i}", node) for i, node in enumerate(nodes)])
    return graph.add_edge(START, "n0").compile(checkpointer)


def texts(messages):
    return [message.content for message in messages]


def test_each_turn_starts_afresh_even_after_a_failed_one(mode):
    model = ScriptedModel([thought(1), thought(1), "2", OSError(), "3", "3"])
    graph = create_think_twice(model, checkpointer=InMemorySaver(), keep_reasoning=True, on_error="raise")
    mode.invoke(graph, {"messages": "A"}, thread())
    with pytest.raises(OSError):
        mode.invoke(graph, {"messages": "B"}, thread())
    output = mode.invoke(graph, {"messages": "C"}, thread())
    assert texts(model.prompts[4]) == ["A", boxed(1), "B", "C"]
    assert [each["answer"] for each in output["think_twice"]["rounds"]] == ["3", "3"]
    assert "think_twice" not in repr(model.prompts)
    assert SECRET_THOUGHT not in repr(model.prompts)


def test_a_parent_gains_one_message_and_keeps_its_own_keys_and_context(mode):
    class Parent(MessagesState):
        rounds: int
        limits: str

    @dataclass
    class Context:
        max_rounds: int

    parent = pipeline(create_think_twice(ScriptedModel(["1", "1"])), state=Parent, context_schema=Context)
    output = mode.invoke(parent, {"messages": "Q", "rounds": 7, "limits": "x"}, context=Context(99))
    assert {**output, "messages": texts(output["messages"])} == {
        "messages": ["Q", "1"],
        "rounds": 7,
        "limits": "x",
    }


def test_twice_in_one_parent_and_after_an_ai_message(mode):
    model = ScriptedModel(["1", "1", "2", "2"])
    graph = create_think_twice(model)
    parent = pipeline(lambda _: {"messages": AIMessage("note")}, graph, graph)
    assert texts(mode.invoke(parent, {"messages": "Q"})["messages"]) == ["Q", "note", "1", "2"]
    assert texts(model.prompts[3]) == ["Q", "note", "1", re_ask("2")]
    assert model.prompts[3][-1].type == "human"


def test_fan_out(mode):
    parent = StateGraph(MessagesState)
    parent.add_node("solve", create_think_twice(ScriptedModel(lambda prompt: prompt[0].text[0].upper())))
    parent.add_conditional_edges(START, lambda _: [Send("solve", {"messages": [("user", q)]}) for q in "xyz"])
    messages = mode.invoke(parent.compile(), {"messages": []})["messages"]
    assert sorted(message.content for message in messages if message.type == "ai") == ["X", "Y", "Z"]


@pytest.mark.parametrize("nested", [False, True])
def test_a_crash_repeats_only_its_round_and_keeps_the_context(mode, nested):
    model, saver = ScriptedModel(["1", "2", Crash(), "3"]), InMemorySaver()
    graph = create_think_twice(model, checkpointer=None if nested else saver)
    graph = pipeline(graph, checkpointer=saver) if nested else graph

    with pytest.raises(Crash):
        mode.invoke(graph, {"messages": "Q"}, thread(), context=ThinkTwiceContext(max_rounds=3))
    assert texts(mode.invoke(graph, None, thread())["messages"]) == ["Q", "3"]
    assert texts(model.prompts[3]) == ["Q" + re_ask("2")]


def test_a_failing_verifier_loses_no_paid_round(mode):
    verdicts = iter([None, True])
    model = ScriptedModel(["1"])
    graph = create_think_twice(model, checkpointer=InMemorySaver(), verify=lambda *_: next(verdicts) > 0)
    with pytest.raises(TypeError):
        mode.invoke(graph, {"messages": "Q"}, thread())
    assert mode.invoke(graph, None, thread())["think_twice"]["verified"]


def test_edited_state_cannot_raise_a_limit():
    model = ScriptedModel(["1", "2"])
    graph = create_think_twice(model, checkpointer=InMemorySaver(), max_rounds=2, review=True)
    graph.invoke({"messages": "Q"}, thread())
    resume = Command(resume={"action": "continue"}, update={"limits": {"max_rounds": 30}})
    assert graph.invoke(resume, thread())["think_twice"]["stop_reason"] == "max_rounds"


def test_review_can_continue_edit_and_accept(mode):
    model = ScriptedModel(["1", "2"])
    parent = pipeline(create_think_twice(model, review=True), checkpointer=InMemorySaver())

    def resume(value):
        return mode.invoke(parent, Command(resume=value), thread())

    [pause] = mode.invoke(parent, {"messages": "Q"}, thread())["__interrupt__"]
    assert pause.value == {"round": 1, "answer": "1"}
    assert "Resume with" in resume("yes")["__interrupt__"][0].value["error"]
    assert resume({"action": "continue", "answer": "5"})["__interrupt__"][0].value == {
        "round": 2,
        "answer": "2",
    }
    assert texts(model.prompts[1]) == ["Q" + re_ask("5")]
    message = resume({"action": "accept", "answer": "6"})["messages"][-1]
    record = message.response_metadata["think_twice"]
    assert (message.content, record["answer"], record["stop_reason"]) == ("6", "6", "accepted")
    assert [each["replaced"] for each in record["rounds"]] == ["1", "2"]


def test_review_without_a_checkpointer_costs_nothing(mode):
    with pytest.raises(ValueError, match="needs a checkpointer"):
        mode.invoke(create_think_twice(ScriptedModel([]), review=True), {"messages": "Q"}, thread())


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("subgraphs", [False, True])
def test_the_messages_stream_holds_the_answer_once(mode, nested, subgraphs):
    graph = create_think_twice(ScriptedModel([thought(1), thought(2), thought(2)]))
    messages = mode.messages(pipeline(graph) if nested else graph, {"messages": "Q"}, subgraphs=subgraphs)
    assert texts(messages) == [boxed(2)]


def test_round_events(mode):
    events = mode.stream(
        create_think_twice(ScriptedModel(["1", "1"])), {"messages": "Q"}, stream_mode="custom"
    )
    assert [(each["event"], each["round"], each.get("answer")) for each in events] == [
        ("round_start", 1, None),
        ("round_end", 1, "1"),
        ("round_start", 2, None),
        ("round_end", 2, "1"),
    ]


def test_streamed_drafts_are_marked_with_their_round(mode):
    graph = create_think_twice(ScriptedModel(["a b", "c d"]), stream_drafts=True, max_rounds=2)
    streamed = {}
    for chunk, metadata in mode.stream(graph, {"messages": "Q"}, stream_mode="messages"):
        number = metadata.get("think_twice_round")
        streamed[number] = streamed.get(number, "") + chunk.text
    assert streamed == {1: "a b", 2: "c d", None: "c d"}


def test_the_stream_mode_does_not_change_the_request(mode, wire):
    model = ChatOpenAI(model="scripted", base_url=wire.play([thought(1)] * 2).url, api_key="none")
    [message] = mode.messages(create_think_twice(model), {"messages": "Q"})
    assert not any(request["stream"] for request in wire.requests)
    assert message.usage_metadata["output_tokens"] == 2
    assert wire.requests[1]["messages"] == [{"role": "user", "content": "Q" + re_ask(boxed(1))}]


async def test_astream_events_streams_no_draft():
    graph = create_think_twice(ScriptedModel([thought(1)] * 2))
    events = {event["event"] async for event in graph.astream_events({"messages": "Q"})}
    assert "on_chain_end" in events
    assert "on_chat_model_stream" not in events


def test_history_holds_the_rounds_of_its_own_turn_and_branch():
    model = ScriptedModel(["1", "1", "2", "3", "3", "4", "4", "5", "5"])
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = create_think_twice(model, checkpointer=saver)
        for question in "AB":
            graph.invoke({"messages": question}, thread())
        *_, before_round_two = (
            each
            for each in graph.get_state_history(thread())
            if each.next == ("think",) and "> 2 <" in (each.values["re_ask"] or "")
        )
        for answer in "45":
            rounds = graph.invoke(None, before_round_two.config)["think_twice"]["rounds"]
            assert [each["answer"] for each in rounds] == ["2", answer, answer]
            assert len(graph.get_state(thread()).values["rounds"]) == 3
