"""Requests that the real tests' OpenAI client would not send."""

import json

import pytest
from langchain_core.messages import convert_to_messages

from think_twice.server.errors import ApiError
from think_twice.server.requests import read_request

USER = {"role": "user", "content": "Q"}


def read(*messages, **fields):
    return read_request(json.dumps({"model": "m", "messages": [*messages] or [USER], **fields}).encode())


def called(arguments):
    return {
        "role": "assistant",
        "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": arguments}}],
    }


@pytest.mark.parametrize(
    ("arguments", "args"),
    [("", {}), ({"x": 1}, {"x": 1}), ("[1]", {"arguments": [1]}), ("{x", {"arguments": "{x"})],
)
def test_an_old_call_may_have_any_arguments(arguments, args):
    request = read(USER, called(arguments), {"role": "tool", "tool_call_id": "c", "content": ""})
    assert request.run_input()["messages"][1]["tool_calls"][0]["args"] == args


@pytest.mark.parametrize("turn", [{"refusal": "No."}, {"content": [{"type": "refusal", "refusal": "No."}]}])
def test_an_old_refusal_is_that_turns_text(turn):
    assert read(USER, {"role": "assistant", **turn}, USER).run_input()["messages"][1]["content"] == "No."


def test_a_speakers_name_is_passed_on():
    messages = read(
        USER | {"name": "Ida"}, {"role": "assistant", "name": "Bot", "content": "A"}, USER
    ).run_input()
    assert [each.name for each in convert_to_messages(messages["messages"])] == ["Ida", "Bot", None]


def test_the_fields_of_a_literal_extra_body_count():
    asked = read(
        extra_body={"max_rounds": 2, "top_p": 0.5}, max_tokens=9, max_completion_tokens=7
    ).configurable()
    assert asked == {
        "think_twice_limits": {"max_rounds": 2},
        "think_twice_sampling": {"top_p": 0.5, "max_tokens": 7},
    }


@pytest.mark.parametrize(
    ("messages", "fields", "why"),
    [
        ([USER, called("{}")], {}, "no results"),
        ([USER, {"role": "tool", "content": "1"}], {}, "tool_call_id"),
        ([{"role": "user"}, USER], {}, "needs content"),
        ([USER, {"role": "assistant"}], {}, "is empty"),
        ([], {"extra_body": {"base_url": "x"}}, "'base_url' is not supported"),
        ([], {"maxRounds": 1}, "Did you mean 'max_rounds'"),
        ([], {"max_rounds": 0}, "max_rounds"),
        ([], {"max_tokens": 10**30}, "max_tokens.*64 bits"),
        ([], {"token_budget": 2**63}, "token_budget.*64 bits"),
        ([], {"response_format": {"type": "json_object", "n": [2**70]}}, "response_format.*64 bits"),
        ([called({"n": -(2**70)}), USER], {}, "arguments.*64 bits"),
        ([called(f'{{"n": [{2**70}]}}'), USER], {}, "messages.0.tool_calls.0.function.arguments.*64 bits"),
        ([called('{"\\ud800": 1}'), USER], {}, "arguments.*surrogate"),
        ([called('["\\ud800"]'), USER], {}, "arguments.*surrogate"),
        ([called("[" * 300 + "]" * 300), USER], {}, "arguments.*levels deep"),
        ([called("[" * 50_000 + "]" * 50_000), USER], {}, "arguments.*levels deep"),
        ([], {"reasoning_effort": "lots"}, "reasoning_effort"),
        ([], {"response_format": {"type": "json_schema"}}, "with a schema"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(messages, fields, why):
    with pytest.raises(ApiError, match=why) as raised:
        read(*messages, **fields)
    assert raised.value.status == 400
