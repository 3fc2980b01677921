"""SmolLM2 proves the plumbing. It is too small to be right, so nothing here depends on what it says."""

import json
import re

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI

from helpers import SMOLLM2, cli, on_terminal, re_ask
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
TRIES = 8  # Now and then the model stops before any closing tag, and such a run has nothing to strip.


class Calls(BaseCallbackHandler):
    def __init__(self):
        self.prompts, self.replies = [], []

    def on_chat_model_start(self, serialized, messages, **kwargs):
        self.prompts.append(messages[0][-1].text)

    def on_llm_end(self, response, **kwargs):
        self.replies.append(response.generations[0][0].message)


def reasoning_left_behind(model, reasoning_format):
    """Check one run, and return the reasoning of the reply whose answer it carried forward."""
    calls = Calls()
    # The model often says nothing after its reasoning, so ask until two rounds are complete.
    graph = create_think_twice(model, max_rounds=32, converge_after=2, agree=lambda a, b: True)
    rounds = graph.invoke({"messages": QUESTION}, {"callbacks": [calls]})["think_twice"]["rounds"]
    first = next(each for each in rounds if each["status"] == "complete")
    assert calls.prompts[first["round"]] == QUESTION + re_ask(first["answer"])
    raw = calls.replies[first["round"] - 1]
    inline, _, after = raw.text.removesuffix("</think>").rpartition("</think>")
    assert first["answer"] == after.strip()
    assert not any(each.get("estimated") for each in rounds)
    assert all(reply.usage_metadata["input_token_details"]["cache_read"] for reply in calls.replies[1:])
    reasoning = inline if reasoning_format == "none" else raw.additional_kwargs.get("reasoning_content", "")
    reasoning = reasoning.removeprefix("<think>").strip()
    assert bool(strip_reasoning(raw).reasoning) == bool(reasoning)
    return reasoning


@pytest.mark.parametrize("reasoning_format", FORMATS)
def test_llama_cpp_reasoning_is_never_carried_and_the_prefix_is_cached(llama, reasoning_format):
    model = load_model("smollm2", base_url=llama(reasoning_format), max_tokens=200)
    assert any(reasoning_left_behind(model, reasoning_format) for _ in range(TRIES))


@pytest.mark.parametrize("reasoning_format", FORMATS)
def test_ask_shows_llama_cpps_reasoning(llama, reasoning_format):
    flags = ["--model", "smollm2", "--base-url", llama(reasoning_format), "--max-tokens", 120]
    stdout, shown = on_terminal("ask", QUESTION, "--json", "--max-rounds", 2, *flags)
    assert re.search(r"\x1b\[2m\s*\w", shown.partition("Round 1: ")[0])
    assert "Round 2: " in shown
    assert len(json.loads(stdout)["rounds"]) == 2


def test_ask_on_the_embedded_engine():
    result = cli("ask", QUESTION, "--model", SMOLLM2, "--json", "--max-rounds", 2, "--max-tokens", 100)
    rounds = json.loads(result.stdout)["rounds"]
    assert len(rounds) == 2
    assert all(each["output_tokens"] and "estimated" not in each for each in rounds)


async def test_the_embedded_engine_takes_concurrent_calls_and_reports_a_cut():
    replies = await load_model(SMOLLM2, max_tokens=4).abatch(["Tell me a long story."] * 4)
    assert [strip_reasoning(reply).truncated for reply in replies] == [True] * 4


def test_cached_weights_show_no_download_bar():
    load_model(SMOLLM2)
    _, shown = on_terminal("ask", "Hi", "--model", SMOLLM2, "--max-rounds", 1, "--max-tokens", 200)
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
    model = ChatOpenAI(model="smollm2", base_url=llama("none"), api_key="none", max_tokens=200)
    options = {"max_rounds": 32, "converge_after": 2, "agree": lambda a, b: True}
    if entry_point == "middleware":
        agent = create_agent(model, middleware=[ThinkTwiceMiddleware(full_record=True, **options)])
        runnable = (lambda question: {"messages": question}) | agent | (lambda state: state["messages"][-1])
    else:
        runnable = ChatPromptTemplate(["{question}"]) | with_think_twice(model, **options)

    def checked_run_had_reasoning():
        calls = Calls()
        message = mode.invoke(runnable, QUESTION, {"callbacks": [calls]})
        rounds = message.response_metadata["think_twice"]["rounds"]
        first = next(each for each in rounds if each["status"] == "complete")
        assert calls.prompts[first["round"]] == QUESTION + re_ask(first["answer"])
        assert message.text == first["answer"] == strip_reasoning(calls.replies[first["round"] - 1]).answer
        return any("</think>" in reply.text for reply in calls.replies)

    assert any(checked_run_had_reasoning() for _ in range(TRIES))
