"""SmolLM2 proves the plumbing. It is too small to be right, so nothing here depends on what it says."""

import json
import re

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI

from helpers import REASONS_THEN_ANSWERS, SMOLLM2, cli, on_terminal, re_ask
from think_twice import (
    ThinkTwiceMiddleware,
    create_think_twice,
    load_model,
    strip_reasoning,
    with_think_twice,
)
from think_twice.models.sampling import Sampling, with_sampling

pytestmark = pytest.mark.real
# Long, because llama.cpp reuses a cache only where it covers a tenth of the new prompt.
QUESTION = (
    "I am planning a trip through Europe by train next spring, and I want to begin it in a capital city "
    "with many museums and good food. A ticket costs 17 euros, and I need 6 of them. "
    "What is 17 times 6? Show the steps."
)
FORMATS = ["deepseek", "none", "deepseek-legacy"]
TWO_ROUNDS = {"max_rounds": 2, "keep_reasoning": True}


class Calls(BaseCallbackHandler):
    def __init__(self):
        self.prompts, self.replies = [], []

    def on_chat_model_start(self, serialized, messages, **kwargs):
        self.prompts.append(messages[0][-1].text)

    def on_llm_end(self, response, **kwargs):
        self.replies.append(response.generations[0][0].message)


def check_two_rounds(record, calls, reasoning_format):
    assert calls.prompts == [QUESTION, QUESTION + re_ask(record["rounds"][0]["answer"])]
    for round_, raw in zip(record["rounds"], calls.replies, strict=True):
        inline, _, answer = raw.text.rpartition("</think>")
        sent = inline if reasoning_format == "none" else raw.additional_kwargs["reasoning_content"]
        assert re.fullmatch(r"The answer is \d+\.", round_["answer"])
        assert round_["answer"] == answer.strip()
        assert round_["reasoning"] == sent.removeprefix("<think>").strip() != ""
        assert "estimated" not in round_


@pytest.mark.parametrize("reasoning_format", FORMATS)
def test_llama_cpp_reasoning_is_never_carried_and_the_prefix_is_cached(llama, reasoning_format):
    model, calls = load_model("smollm2", base_url=llama(reasoning_format), **REASONS_THEN_ANSWERS), Calls()
    state = create_think_twice(model, **TWO_ROUNDS).invoke({"messages": QUESTION}, {"callbacks": [calls]})
    check_two_rounds(state["think_twice"], calls, reasoning_format)
    assert state["think_twice"]["rounds"][1]["cached_tokens"]


@pytest.mark.parametrize("reasoning_format", FORMATS)
def test_ask_shows_llama_cpps_reasoning(llama, reasoning_format):
    flags = ["--model", "smollm2", "--base-url", llama(reasoning_format), "--max-rounds", 2]
    flags += ["--model-option", f"grammar={REASONS_THEN_ANSWERS['grammar']}"]
    stdout, shown = on_terminal("ask", QUESTION, "--json", *flags)
    assert re.search(r"\x1b\[2m\s*\w", shown.partition("Round 1: ")[0])
    assert "Round 2: " in shown
    assert len(json.loads(stdout)["rounds"]) == 2


def test_ask_on_the_embedded_engine():
    flags = ["--model", SMOLLM2, "--max-rounds", 2, "--max-tokens", 100, "--model-option", "temperature=0"]
    result = cli("ask", QUESTION, "--json", *flags)
    rounds = json.loads(result.stdout)["rounds"]
    assert len(rounds) == 2
    assert all(each["output_tokens"] and "estimated" not in each for each in rounds)


async def test_the_embedded_engine_takes_concurrent_calls_and_reports_a_cut():
    replies = await load_model(SMOLLM2, max_tokens=4, temperature=0).abatch(["Tell me a long story."] * 4)
    assert [strip_reasoning(reply).truncated for reply in replies] == [True] * 4


def test_cached_weights_show_no_download_bar():
    load_model(SMOLLM2)
    _, shown = on_terminal("ask", "Hi", "--model", SMOLLM2, "--max-rounds", 1, "--max-tokens", 20)
    assert "Round 1" in shown
    assert not re.search(r"Fetching|Download|\d%\|", shown)


def test_the_embedded_engine_takes_a_runs_sampling():
    schema = {"type": "object", "properties": {"n": {"enum": [7]}}, "required": ["n"]}
    shape = {"type": "json_schema", "json_schema": {"schema": schema | {"additionalProperties": False}}}
    sampling = Sampling(top_p=0, max_tokens=60, reasoning_effort="max", response_format=shape)
    assert json.loads(with_sampling(load_model(SMOLLM2), sampling).invoke("Hi").text) == {"n": 7}


def test_a_model_that_does_not_exist():
    result = cli("ask", "Q", "--model", "local:./no/such/folder")
    assert result.returncode == 1
    assert "neither a folder nor a model" in result.stderr


@pytest.mark.parametrize("entry_point", ["middleware", "pipe"])
def test_chat_openai_against_llama_cpp(llama, mode, entry_point):
    model = ChatOpenAI(
        model="smollm2", base_url=llama("none"), api_key="none", extra_body=REASONS_THEN_ANSWERS
    )
    if entry_point == "middleware":
        agent = create_agent(model, middleware=[ThinkTwiceMiddleware(full_record=True, **TWO_ROUNDS)])
        runnable = (lambda question: {"messages": question}) | agent | (lambda state: state["messages"][-1])
    else:
        runnable = ChatPromptTemplate(["{question}"]) | with_think_twice(model, **TWO_ROUNDS)
    message = mode.invoke(runnable, QUESTION, {"callbacks": [calls := Calls()]})
    record = message.response_metadata["think_twice"]
    check_two_rounds(record, calls, "none")
    assert message.text == record["rounds"][1]["answer"]
