"""What the graph asks, when it stops, and what it returns."""

import asyncio
import json
import pickle
import time

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.output_parsers import StrOutputParser
from langgraph.errors import GraphRecursionError

from helpers import SECRET_THOUGHT, boxed, calls, cut, re_ask, reply, round_of, thought
from think_twice import AnswerRejected, NoAnswerError, ThinkTwiceContext, create_think_twice
from think_twice.testing import ScriptedModel

PROSE = (
    "Cats sleep a lot because hunting in short bursts takes a great deal of energy, and because they are "
    "most active at dawn and at dusk, in %d ways that vets have described."
)
REFUSAL = reply("", additional_kwargs={"refusal": "I cannot."})


@pytest.fixture
def ask(mode):
    def run(script, messages="Q", context=None, **options):
        model = ScriptedModel(script)
        output = mode.invoke(create_think_twice(model, **options), {"messages": messages}, context=context)
        return output["think_twice"], output["messages"][-1], model

    return run


def test_each_round_sees_the_question_and_only_the_last_answer(ask):
    record, message, model = ask([thought(1), thought(2), thought(2)])
    assert [[each.content for each in prompt] for prompt in model.prompts] == [
        ["Q"],
        ["Q" + re_ask(boxed(1))],
        ["Q" + re_ask(boxed(2))],
    ]
    assert (message.content, record["stop_reason"]) == (boxed(2), "converged")
    assert SECRET_THOUGHT not in repr((record, message))


def test_the_record_and_the_message(ask):
    record, message, _ = ask([reply(thought(1), 30), reply(thought(1), 20)])
    assert json.loads(json.dumps(record)) == record == message.response_metadata["think_twice"]
    assert record["usage"] == {"input_tokens": 10, "output_tokens": 50, "total_tokens": 60}
    assert message.usage_metadata["output_tokens"] == 30
    assert record["verified"] is None
    assert {**record["rounds"][1], "seconds": 0} == {
        "round": 2,
        "status": "complete",
        "answer": boxed(1),
        "key": "1",
        "verified": None,
        "model": "scripted",
        "input_tokens": 5,
        "output_tokens": 20,
        "seconds": 0,
    }


def test_reasoning_in_fields_and_metadata_stays_out_of_the_message(ask):
    raw = AIMessage(
        [{"type": "thinking", "thinking": SECRET_THOUGHT}, {"type": "text", "text": "4"}],
        additional_kwargs={"reasoning_content": SECRET_THOUGHT},
        response_metadata={"id": "resp_1", "logprobs": {"content": [SECRET_THOUGHT]}, "model_name": "m"},
    )
    _, message, _ = ask([raw, raw])
    assert SECRET_THOUGHT not in repr(message)
    assert message.response_metadata.keys() == {"model_name", "think_twice"}


def test_keep_reasoning_reaches_the_record_only(ask):
    record, message, model = ask([thought(1)] * 2, keep_reasoning=True)
    assert record["rounds"][0]["reasoning"] == SECRET_THOUGHT
    assert SECRET_THOUGHT not in repr((model.prompts, message.content))


def test_the_re_ask_joins_a_message_of_blocks(ask):
    blocks = [{"type": "text", "text": "Q"}, {"type": "image", "base64": "AA==", "mime_type": "image/png"}]
    _, _, model = ask(["4", "4"], [SystemMessage("S"), HumanMessage(blocks)])
    assert model.prompts[1][0] == model.prompts[0][0]
    assert model.prompts[1][1].content == [*blocks, {"type": "text", "text": re_ask("4")}]


def test_a_template_is_filled_once(ask):
    answer = "{key} \\1 " + boxed("0.5")
    _, _, model = ask([answer, answer], template=" {other} {answer}|{key}")
    assert model.prompts[1][0].content == f"Q {{other}} {answer}|1/2"


@pytest.mark.parametrize(
    ("script", "options", "reason"),
    [
        ([thought(n) for n in range(4)], {}, "max_rounds"),
        ([thought(1)] * 5, {"max_rounds": 5, "converge_after": None}, "max_rounds"),
        ([thought(1)], {"max_rounds": 1}, "max_rounds"),
        ([thought(n) for n in (1, 1, 2, 2, 2)], {"max_rounds": 9, "converge_after": 3}, "converged"),
        ([reply(thought(1), 4000)] * 2, {}, "converged"),
        ([reply(thought(1), 4001)] * 3, {}, "converged"),
        ([AIMessage("hmm " * 5000 + "</think>1")] * 3, {}, "converged"),
        ([PROSE % 1], {}, "incomparable"),
        (["1", PROSE % 2], {"reader": False}, "incomparable"),
        ([PROSE % n for n in range(3)], {"max_rounds": 3}, "max_rounds"),
        ([PROSE % n for n in range(4)], {"agree": lambda a, b: False}, "max_rounds"),
        ([PROSE % 1, PROSE % 2], {"agree": lambda a, b: a[:4] == b[:4]}, "converged"),
        ([thought(1), cut(), "", thought(1)], {}, "converged"),
        ([reply(thought(n), 50) for n in range(2)], {"token_budget": 100}, "budget"),
        ([AIMessage("x" * 400 + "</think>1")], {"token_budget": 100}, "budget"),
        ([thought(1), REFUSAL], {}, "refused"),
        ([thought(1), calls("search")], {}, "tool_call"),
        ([thought(1), RuntimeError("down")], {}, "error"),
    ],
)
def test_the_loop_stops_exactly_at_the_end_of_these_scripts(ask, script, options, reason):
    record, message, model = ask(script, **options)
    assert (record["stop_reason"], len(model.prompts)) == (reason, len(script))
    assert message.content == record["answer"] is not None
    assert not message.tool_calls


def test_time_budget(ask):
    record, _, _ = ask(lambda _: time.sleep(0.02) or thought(1), time_budget=0.01)
    assert (record["stop_reason"], len(record["rounds"])) == ("budget", 1)


def test_a_broken_round_is_neither_carried_nor_returned(ask):
    record, message, model = ask([cut(), thought(1), cut("</think>partial"), ""], max_rounds=4)
    assert [prompt[0].content for prompt in model.prompts] == ["Q", "Q"] + ["Q" + re_ask(boxed(1))] * 2
    assert [each["status"] for each in record["rounds"]] == ["truncated", "complete", "truncated", "empty"]
    assert message.content == boxed(1)


def test_no_answer_names_the_remedy_and_keeps_the_partial_text(ask):
    with pytest.raises(NoAnswerError, match=r"2 rounds.*max_tokens") as raised:
        ask([cut(), cut("</think>partial")])
    assert pickle.loads(pickle.dumps(raised.value)).record["rounds"][1]["answer"] == "partial"


def test_a_first_refusal_is_returned_without_reasoning(ask):
    record, message, _ = ask([reply(f"<think>{SECRET_THOUGHT}</think>No.", finish="refusal")])
    assert (record["answer"], record["stop_reason"], message.content) == (None, "refused", "No.")


def test_a_first_tool_call_is_returned_as_it_came(ask):
    record, message, _ = ask([calls("search", text=thought(1), query="x")])
    assert (record["stop_reason"], message.content) == ("tool_call", thought(1))
    assert message.tool_calls[0]["args"] == {"query": "x"}


@pytest.mark.parametrize(("question", "text"), [("Q", "4"), ("Use <answer> tags.", "<answer>4</answer>")])
def test_answer_tags_stay_only_where_the_caller_asked_for_them(ask, question, text):
    _, message, model = ask(["<think>.</think><answer>4</answer>"] * 2, question)
    assert message.content == text
    assert model.prompts[1][0].content == question + re_ask("4")


@pytest.mark.parametrize("is_async", [False, True])
def test_a_verifier_outranks_agreement_and_gives_feedback(ask, is_async):
    def verify(answer, messages):
        assert [message.content for message in messages] == ["Q"]
        if answer == "2":
            raise AnswerRejected("too small")
        return answer == "3"

    async def averify(answer, messages):
        await asyncio.sleep(0)
        return verify(answer, messages)

    record, _, model = ask(["1", "1", "2", "3"], verify=averify if is_async else verify)
    assert (record["stop_reason"], record["verified"]) == ("verified", True)
    assert [each["verified"] for each in record["rounds"]] == [False, False, False, True]
    assert model.prompts[3][0].content == "Q" + re_ask("2") + "\nThat answer was rejected: too small"


def test_errors_that_propagate(ask):
    with pytest.raises(OSError, match="down"):
        ask([OSError("down")])
    with pytest.raises(OSError, match="down"):
        ask(["1", OSError("down")], on_error="raise")
    with pytest.raises(ZeroDivisionError):
        ask(["1", "2"], agree=lambda a, b: 1 / 0)


def test_a_kept_error_is_logged_and_recorded(ask, caplog):
    record, _, _ = ask(["1", OSError("down")])
    assert record["rounds"][1]["error"] == "down"
    assert "down" in caplog.text


def test_a_draft_is_round_one_and_unpaid(ask):
    record, _, model = ask([thought(1)], [HumanMessage("Q"), reply(thought(1), 500)], draft=True)
    assert [each.content for each in model.prompts[0]] == ["Q" + re_ask(boxed(1))]
    assert (record["stop_reason"], record["rounds"][0]["output_tokens"]) == ("converged", 0)
    with pytest.raises(ValueError, match="draft=True needs"):
        ask([], draft=True)


def test_a_model_per_round(mode):
    first, rest = ScriptedModel(["1"]), ScriptedModel(["2", "2"])
    mode.invoke(create_think_twice([first, rest]), {"messages": "Q"})
    assert (len(first.prompts), len(rest.prompts)) == (1, 2)


def test_output_that_is_no_message_points_to_structured_output(mode):
    with pytest.raises(TypeError, match="with_structured_output"):
        create_think_twice(ScriptedModel(["1"]) | StrOutputParser())
    graph = create_think_twice([ScriptedModel(["1"]), ScriptedModel(["1"]) | (lambda message: message.text)])
    with pytest.raises(TypeError, match="with_structured_output"):
        mode.invoke(graph, {"messages": "Q"})


def test_a_cache_fakes_no_agreement_but_still_serves_a_repeated_run(mode):
    model = ScriptedModel(["1", "1", "2", "3"], cache=InMemoryCache())
    graph = create_think_twice(model, converge_after=3)
    assert [mode.invoke(graph, {"messages": "Q"})["think_twice"]["answer"] for _ in range(2)] == ["3", "3"]


@pytest.mark.parametrize("messages", [[], "", "  \n"])
def test_empty_input(ask, messages):
    with pytest.raises(ValueError, match="no question"):
        ask([], messages)


@pytest.mark.parametrize(
    "options",
    [
        {"max_rounds": 0},
        {"max_rounds": 33},
        {"max_rounds": True},
        {"max_rounds": "3"},
        {"converge_after": 1},
        {"token_budget": -1},
        {"time_budget": float("nan")},
        {"template": "again"},
        {"verify": "yes"},
        {"on_error": "ignore"},
        {"review": 1},
        {"max_round": 2},
    ],
)
def test_a_bad_option_is_named_with_its_value(options):
    [(name, value)] = options.items()
    with pytest.raises((TypeError, ValueError)) as raised:
        create_think_twice(ScriptedModel([]), **options)
    assert name in str(raised.value)
    assert repr(value) in str(raised.value)


def test_a_context_lowers_limits_and_cannot_raise_them(ask):
    assert len(ask(["1"], context=ThinkTwiceContext(max_rounds=1))[0]["rounds"]) == 1
    assert len(ask(["1"] * 4, context={"converge_after": None})[0]["rounds"]) == 4
    assert ask(["1"], context={"token_budget": None}, token_budget=1)[0]["stop_reason"] == "budget"
    with pytest.raises(ValueError, match="max_rounds=5 is above"):
        ask([], context={"max_rounds": 5})
    with pytest.raises(ValueError, match="token_budget=11 is above"):
        ask([], context={"token_budget": 11}, token_budget=10)


def test_eight_rounds_fit_a_batch_and_nine_are_refused_unpaid():
    model = ScriptedModel(lambda _: "1")
    with pytest.raises(GraphRecursionError, match="'recursion_limit': 28"):
        create_think_twice(model, max_rounds=9, converge_after=None).batch([{"messages": "Q"}])
    assert not model.prompts
    [output] = create_think_twice(model, max_rounds=8, converge_after=None).batch([{"messages": "Q"}])
    assert len(output["think_twice"]["rounds"]) == 8


@pytest.mark.parametrize("limit", range(4, 9))
def test_a_recursion_limit_never_strikes_after_a_paid_call(limit):
    model = ScriptedModel(["1", "2"])
    try:
        create_think_twice(model, max_rounds=2).invoke({"messages": "Q"}, {"recursion_limit": limit})
    except GraphRecursionError:
        assert (model.prompts, limit < 7) == ([], True)
    else:
        assert len(model.prompts) == 2


@settings(max_examples=80, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from([thought(1), thought(2), PROSE % 1, "", cut(), REFUSAL, calls("t")]),
        min_size=6,
        max_size=6,
    ),
    st.integers(1, 6),
    st.sampled_from([None, "auto", 2, 3]),
    st.sampled_from([None, 1, 25]),
)
def test_the_loop_ends_within_its_limits_on_a_complete_answer(script, rounds, converge_after, budget):
    model = ScriptedModel(script)
    graph = create_think_twice(model, max_rounds=rounds, converge_after=converge_after, token_budget=budget)
    try:
        record = graph.invoke({"messages": "Q"})["think_twice"]
    except NoAnswerError as error:
        record = error.record
    assert len(record["rounds"]) == len(model.prompts) <= rounds
    assert sum(each["output_tokens"] for each in record["rounds"][:-1]) < (budget or 1e9)
    answers = [each["answer"] for each in record["rounds"] if each["status"] == "complete"]
    values = [answer for answer in answers if answer != PROSE % 1]
    assert record["answer"] in answers or record["answer"] is None is next(iter(answers), None)
    if answers == values:
        assert record["answer"] == [None, *answers][-1]
    assert SECRET_THOUGHT not in repr(model.prompts)


def test_a_connection_error_without_a_request_keeps_the_answer(ask):
    record, message, _ = ask(["1", httpx.ConnectError("refused")])
    assert (message.text, "refused" in record["rounds"][1]["error"]) == ("1", True)


def test_runs_that_share_a_graph_never_see_each_others_rounds():
    def script(prompt):
        return f"\\boxed{{{prompt[0].text.split()[0]}{round_of(prompt)}}}"

    graph = create_think_twice(ScriptedModel(script), max_rounds=3)
    runs = [graph.stream({"messages": f"{n} ?"}, stream_mode="updates") for n in (1, 2)]
    finished = []
    for _ in range(9):  # Node by node, in turn.
        finished = [next(run) for run in runs]
    records = [update["strip-reasoning"]["think_twice"] for update in finished]
    assert [[each["key"] for each in record["rounds"]] for record in records] == [
        ["11", "12", "13"],
        ["21", "22", "23"],
    ]
