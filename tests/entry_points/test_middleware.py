"""The middleware, always through the real `create_agent`."""

import json
from dataclasses import dataclass

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    SummarizationMiddleware,
)
from langchain.agents.structured_output import ProviderStrategy, StructuredOutputError, ToolStrategy
from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from helpers import SECRET_THOUGHT, Crash, boxed, calls, cut, re_ask, reply, thought, thread
from think_twice import NoAnswerError, ThinkTwiceMiddleware
from think_twice.testing import ScriptedModel

ASK = {"messages": "Q"}


class Total(BaseModel):
    value: int
    unit: str = "kg"


@pytest.fixture
def lookup():
    @tool
    def lookup(item: str) -> str:
        """Look up a price."""
        lookup.metadata["runs"].append(item)
        return "17 euros"

    lookup.metadata = {"runs": []}
    return lookup


@pytest.fixture(params=["ours first", "ours last"])
def beside(request):
    return lambda other: [ThinkTwiceMiddleware(full_record=True), other][
        :: 1 if request.param == "ours first" else -1
    ]


def agent_of(model, *tools, options=None, **kwargs):
    kwargs.setdefault("middleware", [ThinkTwiceMiddleware(full_record=True, **options or {})])
    return create_agent(model, tools, **kwargs)


def record_of(output):
    last = next(each for each in reversed(output["messages"]) if each.type == "ai")
    return last.response_metadata["think_twice"]


def statuses(output):
    return [each["status"] for each in record_of(output)["rounds"]]


def total(strategy, **args):
    return calls("Total", **args) if strategy is ToolStrategy else reply(json.dumps(args))


def test_tool_calls_pass_through_and_only_the_final_answer_is_rethought(mode, lookup):
    call = calls("lookup", text="<think>needed back</think>", item="ticket")
    call.additional_kwargs["reasoning_content"] = "signed"
    model = ScriptedModel([call, thought(1), thought(2), thought(2)])
    output = mode.invoke(agent_of(model, lookup, system_prompt="Be exact."), ASK)
    assert [each.content for each in output["messages"]] == ["Q", call.content, "17 euros", boxed(2)]
    assert output["messages"][1].model_dump(exclude={"id"}) == call.model_dump(exclude={"id"})
    assert lookup.metadata["runs"] == ["ticket"]
    seen = [each.content for each in model.prompts[-1]]
    assert seen == [
        "Be exact.",
        "Q",
        call.content,
        "17 euros",
        "I have the tool results.",
        "Q" + re_ask(boxed(2)),
    ]
    assert SECRET_THOUGHT not in repr((output, model.prompts))


def test_a_tool_call_that_was_cut_off_is_asked_for_again(mode, lookup):
    half = reply("", finish="length", tool_calls=calls("lookup", item="tick").tool_calls)
    mode.invoke(agent_of(ScriptedModel([half, calls("lookup", item="ticket"), "1", "1"]), lookup), ASK)
    assert lookup.metadata["runs"] == ["ticket"]


def test_a_tool_call_after_an_answer_never_runs(mode, lookup):
    model = ScriptedModel([thought(1), calls("lookup", item="late")])
    output = mode.invoke(agent_of(model, lookup), ASK)
    assert [each.content for each in output["messages"]] == ["Q", boxed(1)]
    assert (record_of(output)["stop_reason"], lookup.metadata["runs"]) == ("tool_call", [])


@pytest.mark.parametrize("subgraphs", [False, True])
@pytest.mark.parametrize("with_tools", [False, True])
def test_drafts_stay_out_of_the_messages_stream(mode, lookup, with_tools, subgraphs):
    agent = agent_of(ScriptedModel([thought(1), thought(2), thought(2)]), *[lookup][:with_tools])
    assert [each.content for each in mode.messages(agent, ASK, subgraphs=subgraphs)] == [boxed(2)]


def test_a_tool_call_reaches_the_messages_stream_once(mode, lookup):
    agent = agent_of(ScriptedModel([calls("lookup", item="x"), "1", "1"]), lookup)
    streamed = mode.messages(agent, ASK, subgraphs=True)
    assert [(each.type, each.content) for each in streamed] == [("ai", ""), ("tool", "17 euros"), ("ai", "1")]


def test_usage_counts_each_round_once(mode):
    usage = UsageMetadataCallbackHandler()
    output = mode.invoke(
        agent_of(ScriptedModel([reply("1", 100), reply("1", 30)])), ASK, {"callbacks": [usage]}
    )
    assert usage.usage_metadata["scripted"]["output_tokens"] == 130
    assert output["messages"][-1].usage_metadata["output_tokens"] == 100


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
def test_a_structured_answer_is_rethought_and_compared_by_value(mode, strategy):
    script = [
        total(strategy, value=1),
        total(strategy, value=2, unit="g"),
        total(strategy, unit="g", value=2),
    ]
    model = ScriptedModel(script)
    output = mode.invoke(agent_of(model, response_format=strategy(Total)), ASK)
    assert output["structured_response"] == Total(value=2, unit="g")
    assert model.prompts[1][-1].content == "Q" + re_ask('{"value": 1}')
    assert record_of(output)["stop_reason"] == "converged"
    answer, *rest = output["messages"][1:]
    assert [call["id"] for call in answer.tool_calls] == [each.tool_call_id for each in rest]
    assert len(rest) == (strategy is ToolStrategy)


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy, "strict"])
def test_an_invalid_later_round_keeps_the_valid_one(mode, strategy):
    response_format = ToolStrategy(Total, handle_errors=False) if strategy == "strict" else strategy(Total)
    kind = type(response_format)
    model = ScriptedModel([total(kind, value=1), total(kind, value="many"), "plain text", cut()])
    output = mode.invoke(agent_of(model, response_format=response_format), ASK)
    assert output["structured_response"] == Total(value=1)
    assert statuses(output) == ["complete", "empty", "empty", "truncated"]


def test_an_invalid_first_round_is_left_to_the_agent(mode):
    model = ScriptedModel([calls("Total", "bad", value="many"), *[calls("Total", value=1)] * 2])
    output = mode.invoke(agent_of(model, response_format=ToolStrategy(Total)), ASK)
    assert output["structured_response"] == Total(value=1)
    assert "Failed to parse" in model.prompts[1][-1].content
    with pytest.raises(StructuredOutputError):
        mode.invoke(agent_of(ScriptedModel(["no JSON"]), response_format=ProviderStrategy(Total)), ASK)


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
def test_a_structured_answer_loses_its_inline_reasoning(mode, strategy):
    line = total(strategy, value=3)
    line.content = f"<think>{SECRET_THOUGHT}</think>{line.content}"
    model = ScriptedModel([cut(), line, line])
    output = mode.invoke(agent_of(model, response_format=strategy(Total)), ASK)
    assert output["structured_response"] == Total(value=3)
    assert SECRET_THOUGHT not in repr((output, model.prompts))


def test_variants_with_equal_fields_do_not_agree(mode):
    @dataclass
    class Approve:
        why: str

    @dataclass
    class Reject:
        why: str

    model = ScriptedModel([calls("Approve", why="x"), *[calls("Reject", why="x")] * 2])
    output = mode.invoke(agent_of(model, response_format=ToolStrategy(Approve | Reject)), ASK)
    assert (output["structured_response"], len(model.prompts)) == (Reject("x"), 3)
    assert output["messages"][1].tool_calls[0]["args"] == {"why": "x"}


@pytest.mark.parametrize("strategy", [None, ToolStrategy, ProviderStrategy])
def test_a_crash_in_round_three_resumes_at_round_three(mode, strategy):
    model = ScriptedModel([total(strategy, value=1), total(strategy, value=2), Crash(), cut()])
    agent = agent_of(
        model,
        options={"max_rounds": 3},
        response_format=strategy and strategy(Total),
        checkpointer=InMemorySaver(),
    )
    with pytest.raises(Crash):
        mode.invoke(agent, ASK, thread())
    output = mode.invoke(agent, None, thread())
    assert statuses(output) == ["complete", "complete", "truncated"]
    assert output.get("structured_response") == (strategy and Total(value=2))


def test_a_second_turn_starts_afresh(mode):
    model = ScriptedModel(["1", "1", "2", "2"])
    agent = agent_of(model, checkpointer=InMemorySaver())
    mode.invoke(agent, ASK, thread())
    output = mode.invoke(agent, {"messages": "R"}, thread())
    assert [each.content for each in output["messages"]] == ["Q", "1", "R", "2"]
    assert "think_twice" not in repr(model.prompts)


def test_when_decides_from_the_request(mode):
    async def is_hard(request):
        return "hard" in request.messages[-1].text

    model = ScriptedModel(lambda _: "1")
    agent = agent_of(model, options={"when": is_hard})
    assert "".join(each.text for each in mode.messages(agent, {"messages": "easy"})) == "1"
    assert len(model.prompts) == 1
    mode.invoke(agent, {"messages": "hard"})
    assert len(model.prompts) == 3


def test_review_and_many_rounds_inside_an_agent(mode):
    agent = agent_of(ScriptedModel(["1"]), options={"review": True}, checkpointer=InMemorySaver())
    assert mode.invoke(agent, ASK, thread())["__interrupt__"][0].value == {"round": 1, "answer": "1"}
    output = mode.invoke(agent, Command(resume={"action": "accept", "answer": "9"}), thread())
    assert output["messages"][-1].content == "9"
    agent = agent_of(ScriptedModel(list(map(str, range(12)))), options={"max_rounds": 12})
    assert mode.invoke(agent, ASK, {"recursion_limit": 25})["messages"][-1].content == "11"


def test_beside_human_approval(mode, beside, lookup):
    model = ScriptedModel([calls("lookup", item="x"), "1", calls("lookup", "late", item="y")])
    middleware = beside(HumanInTheLoopMiddleware({"lookup": True}))
    agent = agent_of(model, lookup, middleware=middleware, checkpointer=InMemorySaver())
    assert "__interrupt__" in mode.invoke(agent, ASK, thread())
    output = mode.invoke(agent, Command(resume={"decisions": [{"type": "approve"}]}), thread())
    assert ("__interrupt__" in output, output["messages"][-1].content) == (False, "1")
    assert lookup.metadata["runs"] == ["x"]


@pytest.mark.parametrize("on_failure", ["continue", "error", lambda error: "Sorry."])
def test_retry_never_replaces_a_good_answer_or_repeats_a_round(mode, beside, on_failure):
    model = ScriptedModel([OSError("down"), thought(1), *[OSError("down")] * 3])
    agent = agent_of(model, middleware=beside(ModelRetryMiddleware(initial_delay=0, on_failure=on_failure)))
    output = mode.invoke(agent, ASK)
    assert (output["messages"][-1].content, statuses(output)) == (boxed(1), ["complete", "error"])
    assert {prompt[-1].content for prompt in model.prompts[2:]} == {"Q" + re_ask(boxed(1))}


def test_the_retry_notice_is_never_carried_forward(mode, beside):
    model = ScriptedModel(lambda _: OSError("down"))
    output = mode.invoke(agent_of(model, middleware=beside(ModelRetryMiddleware(initial_delay=0))), ASK)
    assert output["messages"][-1].content.startswith("Model call failed")
    assert [prompt[-1].content for prompt in model.prompts] == ["Q"] * 3


def test_beside_fallback(mode, beside):
    fallback = ScriptedModel([thought(2), thought(2)])
    agent = agent_of(ScriptedModel(lambda _: OSError()), middleware=beside(ModelFallbackMiddleware(fallback)))
    assert [each.content for each in mode.messages(agent, ASK, subgraphs=True)] == [boxed(2)]
    assert len(fallback.prompts) == 2


def test_a_call_limit_counts_answers_and_not_rounds(mode, beside):
    model = ScriptedModel(["1", "1"])
    middleware = beside(ModelCallLimitMiddleware(thread_limit=1))
    agent = agent_of(model, middleware=middleware, checkpointer=InMemorySaver())
    assert mode.invoke(agent, ASK, thread())["messages"][-1].content == "1"
    assert "limit" in mode.invoke(agent, ASK, thread())["messages"][-1].content


@pytest.mark.parametrize(("trigger", "summaries"), [(8000, 0), (5000, 1)])
def test_summarisation_sees_the_size_of_one_round(mode, beside, trigger, summaries):
    line = reply("1", 100, read=5000)
    line.response_metadata["model_provider"] = "scriptedmodel"
    summariser = ScriptedModel(["A summary."])
    other = SummarizationMiddleware(summariser, trigger=("tokens", trigger), keep=("messages", 1))
    agent = agent_of(ScriptedModel([line] * 4), middleware=beside(other), checkpointer=InMemorySaver())
    for _ in range(2):
        assert mode.invoke(agent, ASK, thread())["messages"][-1].content == "1"
    assert len(summariser.prompts) == summaries


@pytest.mark.parametrize("options", [{"draft": True}, {"when": "always"}, {"max_rounds": 0}])
def test_a_bad_option_is_named_at_construction(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ThinkTwiceMiddleware(**options)


def test_a_review_after_a_retry_accepts_the_answer_that_was_shown(mode):
    middleware = [ModelRetryMiddleware(initial_delay=0), ThinkTwiceMiddleware(review=True)]
    model = ScriptedModel([OSError(), "seen", "unseen"])
    agent = agent_of(model, middleware=middleware, checkpointer=InMemorySaver())
    assert mode.invoke(agent, ASK, thread())["__interrupt__"][0].value["answer"] == "seen"
    assert mode.invoke(agent, Command(resume={"action": "accept"}), thread())["messages"][-1].text == "seen"


def test_a_crash_after_a_retry_resumes_at_its_round(mode, beside):
    model = ScriptedModel([OSError(), "1", "2", Crash(), "2"])
    middleware = beside(ModelRetryMiddleware(initial_delay=0))
    agent = agent_of(model, middleware=middleware, checkpointer=InMemorySaver())
    with pytest.raises(Crash):
        mode.invoke(agent, ASK, thread())
    assert statuses(mode.invoke(agent, None, thread())) == ["complete"] * 3


@pytest.mark.parametrize(("script", "error"), [([OSError()], OSError), ([cut(), cut()], NoAnswerError)])
def test_a_run_without_an_answer_raises_and_can_be_resumed(mode, script, error):
    agent = agent_of(ScriptedModel([*script, "1", "1"]), checkpointer=InMemorySaver())
    with pytest.raises(error):
        mode.invoke(agent, ASK, thread())
    assert mode.invoke(agent, None, thread())["messages"][-1].text == "1"


def test_inline_reasoning_in_native_json_beside_retry(mode, beside):
    model = ScriptedModel(lambda _: '<think>Hmm.</think>{"value": 3}')
    middleware = beside(ModelRetryMiddleware(initial_delay=0))
    output = mode.invoke(agent_of(model, middleware=middleware, response_format=ProviderStrategy(Total)), ASK)
    assert output["structured_response"] == Total(value=3)


def test_a_reviewers_edit_must_fit_the_schema(mode):
    agent = agent_of(
        ScriptedModel([calls("Total", value=1)]),
        options={"review": True},
        response_format=ToolStrategy(Total),
        checkpointer=InMemorySaver(),
    )
    mode.invoke(agent, ASK, thread())
    for edit in ["nine", '{"value": "nine"}', '{"value": 9}']:
        output = mode.invoke(agent, Command(resume={"action": "accept", "answer": edit}), thread())
        assert ("__interrupt__" in output) == ("nine" in edit)
    assert output["structured_response"] == Total(value=9)
    assert "value=9" in output["messages"][-1].text


def test_an_agent_may_end_its_turn_in_silence_after_a_tool(mode, lookup):
    output = mode.invoke(
        agent_of(ScriptedModel([calls("lookup", item="x"), "<think>Done.</think>"]), lookup), ASK
    )
    assert [each.content for each in output["messages"]] == ["Q", "", "17 euros", ""]


def test_an_opinion_that_waits_for_round_1_counts_towards_the_time_budget(mode, lookup, monkeypatch):
    monkeypatch.setattr("think_twice.engine.chain.seconds_since", lambda _: 10)
    options = {"second_opinion": True, "time_budget": 15}
    record = record_of(
        mode.invoke(agent_of(ScriptedModel(["1", "2"]), lookup, options=options), {"messages": "Q"})
    )
    assert (record["stop_reason"], len(record["rounds"])) == ("budget", 2)
