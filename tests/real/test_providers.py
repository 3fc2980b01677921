"""Each provider's real LangChain package, against a loopback server that speaks its protocol."""

import json
import threading
import time
from contextvars import copy_context
from typing import get_args

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain.chat_models import init_chat_model
from langchain_core import exceptions
from langchain_core.messages import HumanMessage, ToolMessage
from pydantic import BaseModel

from helpers import boxed, free_port
from real.providers import MODELS, SIGNATURE, SILENCE, THOUGHT, Refuse, Say
from think_twice import NoAnswerError, ThinkTwiceMiddleware, create_think_twice, load_model, strip_reasoning
from think_twice.core.endings import cause_of
from think_twice.core.errors import failure_kind
from think_twice.core.waiting import CalledOff, called_off
from think_twice.models.sampling import (
    Sampling,
    as_reader,
    as_sample,
    cache_unit,
    model_name,
    portable_history,
    returns_objects,
    stoppable,
    with_sampling,
    with_usage_in_stream,
    with_whole_arguments,
)
from think_twice.rules.conversation import build_prompt
from think_twice.settings import Settings

pytestmark = pytest.mark.real
every_provider = pytest.mark.parametrize("spec", MODELS.values(), ids=MODELS)
ABSENT = object()


def only(*names):
    return pytest.mark.parametrize("spec", [MODELS[name] for name in names], ids=names)


def assert_sent(request, expected):
    """`expected` maps dotted paths in the request to their values."""

    def at(path):
        value = request
        for key in path.split("."):
            value = value.get(key, ABSENT) if isinstance(value, dict) else ABSENT
        return value

    assert {path: at(path) for path in expected} == expected


class Total(BaseModel):
    total: int


def stock(item: str) -> int:
    """Count an item."""
    return 4


ADAPTIVE, OFF = {"type": "adaptive"}, {"reasoning_effort": "none"}
BUDGET = {"type": "enabled", "budget_tokens": 24_000}
AWS, GEMINI = "additionalModelRequestFields", "generationConfig.thinkingConfig"
SETUPS = [
    (MODELS["anthropic"], {}, {"thinking": ADAPTIVE, "max_tokens": 128_000, "stream": True}),
    (MODELS["anthropic"], OFF, {"thinking": ABSENT}),
    (MODELS["anthropic"], {"reasoning_effort": None}, {"thinking": ABSENT, "output_config": ABSENT}),
    ("claude-sonnet-4-6", {"model_provider": "anthropic"}, {"thinking": ADAPTIVE}),
    (MODELS["anthropic"], {"temperature": 0}, {"thinking": ABSENT, "temperature": 0}),
    (MODELS["anthropic"], {"thinking": BUDGET}, {"thinking": BUDGET}),
    (
        MODELS["anthropic"],
        {"reasoning_effort": "minimal"},
        {"thinking": ADAPTIVE, "output_config.effort": "low"},
    ),
    ("anthropic:claude-fable-5", OFF, {"thinking": ABSENT, "output_config.effort": "low"}),
    ("claude-haiku-4-5", {"max_tokens": 32_000}, {"thinking": BUDGET}),
    ("anthropic:claude-sonnet-4-5", {}, {"thinking": ABSENT}),
    ("anthropic:claude-sonnet-4-5", {"reasoning_effort": "minimal"}, {"thinking.budget_tokens": 1024}),
    ("anthropic:claude-mythos-5-1", {}, {"thinking": ADAPTIVE, "max_tokens": 32_000}),
    ("anthropic:claude-mythos-5-2", {"temperature": 0}, {"thinking": ADAPTIVE, "temperature": ABSENT}),
    ("anthropic:claude-opus-9", {"reasoning_effort": "max"}, {"output_config.effort": "max"}),
    (MODELS["anthropic"], {"metadata": {"reason": "audit", "max_tokens": 1}}, {"thinking": ADAPTIVE}),
    ("anthropic:claude-opus-9", {}, {"thinking": ADAPTIVE, "max_tokens": 32_000}),
    ("anthropic:claude-haiku-4-5", {"max_tokens": 4000}, {"thinking.budget_tokens": 3000}),
    ("anthropic:claude-haiku-4-5", {"max_tokens": 500}, {"thinking": ABSENT, "max_tokens": 500}),
    ("anthropic:claude-3-haiku-20240307", {}, {"thinking": ABSENT, "max_tokens": 4096}),
    (MODELS["bedrock"], {}, {f"{AWS}.thinking": ADAPTIVE, "inferenceConfig.maxTokens": 32_768}),
    (MODELS["bedrock"], OFF, {f"{AWS}.thinking": ABSENT}),
    ("anthropic.claude-haiku-4-5-20251001-v1:0", {}, {f"{AWS}.thinking.type": "enabled"}),
    ("bedrock_converse:us.amazon.nova-2-lite-v1:0", {}, {f"{AWS}.reasoningConfig.type": "enabled"}),
    ("bedrock_converse:us.amazon.nova-2-lite-v1:0", OFF, {AWS: ABSENT}),
    ("bedrock_converse:openai.gpt-5.4", {}, {f"{AWS}.reasoning.effort": "medium"}),
    ("bedrock_converse:meta.llama3-3-70b-instruct-v1:0", {}, {AWS: ABSENT}),
    (MODELS["deepseek"], OFF, {"thinking.type": "disabled", "reasoning_effort": ABSENT}),
    ("google_genai:gemini-3.5-flash-lite", {}, {f"{GEMINI}.thinking_level": "MEDIUM"}),
    ("google_genai:gemini-2.5-flash-lite", {}, {f"{GEMINI}.thinking_budget": 8192}),
    ("google_genai:gemini-2.0-flash-lite", {}, {GEMINI: ABSENT}),
    (MODELS["gemini"], OFF, {f"{GEMINI}.thinking_level": "MINIMAL"}),
    (MODELS["groq"], OFF, {"reasoning_effort": "low"}),
    (MODELS["mistral"], {}, {"reasoning_effort": "high", "stream": True}),
    ("mistralai:ministral-8b-latest", {}, {"reasoning_effort": ABSENT}),
    (MODELS["ollama"], {}, {"think": True, "options.num_ctx": 32_768, "truncate": False, "shift": False}),
    (MODELS["ollama"], OFF | {"max_tokens": 9}, {"think": False, "options.num_predict": 9}),
    (MODELS["openai"], {"top_p": 0.9, "temperature": 0.6}, OFF | {"top_p": 0.9, "temperature": 0.6}),
    ("openai:gpt-5.4-mini", {"temperature": 0}, OFF | {"temperature": 0}),
    ("openai:gpt-5.5", OFF | {"temperature": 0}, OFF | {"temperature": 0}),
    ("openai:gpt-5.5", {"temperature": 0}, {"reasoning.effort": "medium", "temperature": ABSENT}),
    ("openai:gpt-5.6", {"seed": 7, "max_tokens": 1}, {"seed": ABSENT, "max_output_tokens": 16}),
    (MODELS["openai"], OFF, {"reasoning_effort": "none"}),
    ("openai:gpt-6-astra", OFF, {"reasoning_effort": "low"}),
    ("openai:gpt-5-mini", {}, {"reasoning_effort": "medium"}),
    ("openai:gpt-7", {"reasoning_effort": "max", "top_p": 0.9}, {"reasoning.effort": "max", "top_p": ABSENT}),
    ("openai:my-own-model", {"top_p": 0.9}, {"top_p": 0.9, "reasoning_effort": ABSENT}),
    ("azure_openai:gpt-5.6", {}, {"reasoning.effort": "medium", "store": False}),
    ("azure_openai:gpt-5.6", {"api_version": "2024-10-21"}, {"reasoning_effort": "medium"}),
    ("openai:o3", {"top_p": 0.9, "temperature": 0.6}, {"top_p": ABSENT, "temperature": ABSENT}),
    ("azure_openai:gpt-5.2", {"top_p": 0.9}, OFF | {"top_p": 0.9}),
    ("openai:gpt-4o", {"top_p": 0.9}, {"top_p": 0.9, "reasoning_effort": ABSENT}),
    ("openai:gpt-5.1", {}, {"reasoning_effort": "medium"}),
    (MODELS["responses"], {}, {"reasoning.effort": "medium", "store": False}),
    (MODELS["responses"], OFF | {"top_p": 0.9}, {"reasoning_effort": "none", "top_p": 0.9}),
    (MODELS["openrouter"], {}, {"reasoning.effort": "medium"}),
    (MODELS["openrouter"], OFF, {"reasoning.effort": "none"}),
]


@pytest.mark.parametrize(("spec", "settings", "expected"), SETUPS, ids=[f"{a} {b}" for a, b, _ in SETUPS])
def test_what_a_model_string_sends(api, spec, settings, expected):
    assert strip_reasoning(load_model(spec, **settings).invoke("Q")).answer == boxed(4)
    assert_sent(api.requests[0], expected)


@every_provider
def test_the_loop_runs_and_no_reasoning_comes_back(api, mode, spec):
    output = mode.invoke(create_think_twice(spec), {"messages": "Q"})
    message = output["messages"][-1]
    assert (message.content, len(api.requests)) == (boxed(4), 2)
    assert "previous answer" in json.dumps(api.requests[1])
    assert THOUGHT not in json.dumps(api.requests[1]) + repr(message)


def test_ollama_gives_its_reasoning_and_a_model_without_any_still_answers(api, mode):
    assert strip_reasoning(mode.invoke(load_model("ollama:qwen3"), "Q")).reasoning == THOUGHT
    api.play([lambda body: Refuse(400, "does not support thinking") if body.get("think") else Say()])
    assert mode.invoke(load_model("ollama:llama3.2"), "Q").text == boxed(4)


@only("anthropic", "bedrock", "deepseek", "gemini", "groq", "mistral", "ollama")
def test_a_cut_stream_is_an_error(api, mode, spec):
    api.play([Say(is_cut=True)])
    with pytest.raises((exceptions.IncompleteStreamError, ConnectionError)):
        mode.invoke(load_model(spec), "Q")


@every_provider
def test_the_timeout_is_in_seconds_and_the_call_is_sent_once(api, mode, spec):
    model = Settings(model=spec, timeout=1).load_model()
    api.play([SILENCE])
    started = time.monotonic()
    with pytest.raises(Exception) as raised:
        mode.invoke(model, "Q")
    assert 0.9 < time.monotonic() - started < 7
    assert failure_kind(raised.value) is exceptions.ModelTimeoutError
    assert len(api.requests) == 1


def test_bedrock_waits_for_long_thinking(api):
    for spec in (MODELS["bedrock"], "bedrock:meta.llama3-3-70b-instruct-v1:0"):
        assert load_model(spec).client.meta.config.read_timeout == 3600


@only("anthropic", "bedrock", "deepseek", "gemini", "groq", "openai")
def test_throttling_is_still_retried(api, spec):
    api.play([Refuse(429, code="ThrottlingException"), Say()])
    assert load_model(spec).invoke("Q").text == boxed(4)


FAILURES = {
    exceptions.ModelAuthenticationError: Refuse(401, code="UnrecognizedClientException"),
    exceptions.ModelNotFoundError: Refuse(404, code="ResourceNotFoundException"),
    exceptions.ModelRateLimitError: Refuse(429, "Too many tokens, please wait.", "ThrottlingException"),
    exceptions.ContextOverflowError: Refuse(400, "The input exceeds the context length."),
    exceptions.ModelInvalidRequestError: Refuse(400),
    exceptions.ModelAPIError: Refuse(500, code="InternalServerException"),
}


@every_provider
def test_every_failure_has_its_kind(api, spec):
    model = load_model(spec, max_retries=0)
    for kind, refusal in FAILURES.items():
        api.play([refusal])
        with pytest.raises(Exception) as raised:
            model.invoke("Q")
        assert failure_kind(raised.value) is kind


@pytest.mark.parametrize(
    ("name", "refusal", "kind"),
    [
        ("gemini", Refuse(400, "API key not valid."), exceptions.ModelAuthenticationError),
        ("bedrock", Refuse(403, code="UnrecognizedClientException"), exceptions.ModelAuthenticationError),
        ("bedrock", Refuse(400, "The provided model identifier is invalid."), exceptions.ModelNotFoundError),
        ("bedrock", Refuse(400, "Input is too long for requested model."), exceptions.ContextOverflowError),
        ("mistral", Refuse(400, "Invalid model: x"), exceptions.ModelNotFoundError),
    ],
)
def test_a_misleading_status(api, name, refusal, kind):
    api.play([refusal])
    with pytest.raises(Exception) as raised:
        load_model(MODELS[name]).invoke("Q")
    assert failure_kind(raised.value) is kind


@every_provider
def test_a_server_that_is_down(api, monkeypatch, spec):
    down = f"http://127.0.0.1:{free_port()}"
    for name in [name for name, value in api.env.items() if value.startswith("http")]:
        monkeypatch.setenv(name, down)
    with pytest.raises(Exception) as raised:
        load_model(spec, max_retries=0).invoke("Q")
    assert failure_kind(raised.value) is exceptions.ModelConnectionError


@pytest.mark.filterwarnings("ignore:MODEL_ARMOR")
@pytest.mark.parametrize(
    ("name", "ending", "truncated", "refused"),
    [
        ("anthropic", "pause_turn", True, False),
        ("anthropic", "schema_enforcement_failed", True, False),
        ("anthropic", "brand_new", False, False),
        ("bedrock", "malformed_model_output", True, False),
        ("bedrock", "guardrail_intervened", False, True),
        ("deepseek", "insufficient_system_resource", True, False),
        ("gemini", "OTHER", True, False),
        ("gemini", "MODEL_ARMOR", False, True),
        ("mistral", "model_length", True, False),
        ("ollama", "length", True, False),
        ("openai", "repetition", True, False),
        ("openai", "brand_new", False, False),
        ("responses", "reasoning_deadline_exceeded", True, False),
        ("openrouter", "error", True, False),
    ],
)
def test_endings(api, name, ending, truncated, refused):
    api.play([Say(ending=ending)])
    reply = strip_reasoning(load_model(MODELS[name]).invoke("Q"))
    assert (reply.truncated, reply.refused) == (truncated, refused)
    assert reply.ending == ending


def test_every_ending_in_the_sdks_is_classed(api):
    from anthropic.types.beta import BetaStopReason
    from google.genai.types import FinishReason
    from openai.types.responses import ResponseStatus

    bedrock = load_model(MODELS["bedrock"]).client.meta.service_model.shape_for("StopReason").enum
    endings = [*get_args(BetaStopReason), *get_args(ResponseStatus), *FinishReason.__members__, *bedrock]
    assert [ending for ending in endings if cause_of(ending) is None] == []


def test_a_paused_turn_is_no_answer(api):
    api.play([Say(ending="pause_turn")])
    with pytest.raises(NoAnswerError):
        create_think_twice(MODELS["anthropic"], max_rounds=1).invoke({"messages": "Q"})


@every_provider
def test_an_agent_is_asked_again_after_a_tool(api, spec):
    api.play([Say(call=("stock", {"item": "nuts"})), Say()])
    agent = create_agent(load_model(spec), [stock], middleware=[ThinkTwiceMiddleware()])
    assert agent.invoke({"messages": "Q"})["messages"][-1].text == boxed(4)
    last = api.requests[2]
    *_, before, re_ask = last.get("messages") or last.get("contents") or last["input"]
    assert before["role"] in ("assistant", "model")
    assert re_ask["role"] == "user"
    assert "previous answer" in json.dumps(re_ask)


@pytest.mark.filterwarnings("error:tool_choice")
@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
@every_provider
def test_structured_output(api, spec, strategy):
    api.play([Say(call=("Total", {"total": 4})) if strategy is ToolStrategy else Say('{"total": 4}')])
    agent = create_agent(
        load_model(spec), response_format=strategy(Total), middleware=[ThinkTwiceMiddleware()]
    )
    assert agent.invoke({"messages": "Q"})["structured_response"] == Total(total=4)
    assert len(api.requests) == 2
    for request in api.requests if "claude" in spec else ():
        thinks = "thinking" in request.get(AWS, request)
        is_forced = "tool_choice" in request or "any" in request.get("toolConfig", {}).get("toolChoice", {})
        assert (thinks, is_forced) == (strategy is ProviderStrategy, strategy is ToolStrategy)


def test_with_structured_output_still_forces_claude(api):
    api.play([Say(call=("Total", {"total": 4}))])
    assert load_model(MODELS["anthropic"]).with_structured_output(Total).invoke("Q") == Total(total=4)
    assert_sent(api.requests[0], {"thinking": ABSENT, "tool_choice.name": "Total"})


@only("anthropic", "bedrock")
def test_the_re_ask_leaves_the_cached_block_as_it_was(api, spec):
    model = load_model(spec)
    for re_ask in (None, "\nAgain."):
        prompt = build_prompt([HumanMessage("Q")], re_ask, cache_unit(model))
        model.invoke(prompt, cache_control={"type": "ephemeral"})
    assert [block.get("text") for block in api.requests[1]["messages"][0]["content"][:2]] == ["Q", "\nAgain."]
    assert cache_unit(load_model(MODELS["ollama"])) == "prefix"


@pytest.mark.parametrize("order", [1, -1], ids=["before ours", "after ours"])
def test_the_caching_middleware_sees_the_same_first_block_in_each_round(api, order):
    from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware

    middleware = [AnthropicPromptCachingMiddleware(), ThinkTwiceMiddleware()][::order]
    create_agent(load_model(MODELS["anthropic"]), middleware=middleware).invoke({"messages": "Q"})
    first, second = api.requests
    assert first["cache_control"] == second["cache_control"]
    assert second["messages"][0]["content"][0] == {"type": "text", "text": first["messages"][0]["content"]}


URL = "https://example.com/lima"
FOUND = {"type": "web_search_result", "url": URL, "title": "Lima", "encrypted_content": "page"}
CITED = {"type": "web_search_result_location", "url": URL, "title": "Lima", "cited_text": "Lima"}
NOTE = {"type": "url_citation", "url": URL, "title": "Lima", "start_index": 0, "end_index": 4}


def spoken(text, *notes):
    content = [{"type": "output_text", "text": text, "annotations": list(notes)}]
    return {"type": "message", "id": f"msg_{len(text)}", "role": "assistant", "content": content}


CITING = {
    "anthropic": [
        {"type": "text", "text": "Let me look that up."},
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "Peru"}},
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [FOUND]},
        {"type": "text", "text": "Lima", "citations": [CITED | {"encrypted_index": "place"}]},
        {"type": "text", "text": "."},
    ],
    "responses": [
        spoken("Let me look that up."),
        {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search"}},
        spoken("Lima.", NOTE),
    ],
    "bedrock": [
        {"text": "Lima."},
        {"citation": {"title": URL, "sourceContent": [{"text": "Lima"}], "location": {"documentChar": {}}}},
    ],
    "gemini": [
        {"text": "Let me look that up."},
        {"executableCode": {"language": "PYTHON", "code": f"print('{URL}')"}},
        {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": URL}},
        {"text": "Lima.", "thoughtSignature": SIGNATURE},
    ],
    "mistral": [
        {"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]},
        {"type": "text", "text": "Lima."},
        {"type": "reference", "reference_ids": [URL]},
    ],
}


@pytest.mark.filterwarnings("ignore:(?s).*Output may vary")
@pytest.mark.parametrize("output_version", [None, "v1"])
@pytest.mark.parametrize("name", CITING)
def test_the_final_message_keeps_its_sources_and_goes_back_as_history(api, name, output_version):
    api.play([Say(blocks=CITING[name])])
    model = load_model(MODELS[name], output_version=output_version)
    message = create_think_twice(model, max_rounds=1).invoke({"messages": "Q"})["messages"][-1]
    assert message.text == "Lima."
    assert URL in repr(message.content_blocks)
    model.invoke([HumanMessage("Q"), message, HumanMessage("Thanks")])
    history = json.dumps(api.requests[1])
    assert "Lima" in history
    for private in (THOUGHT, SIGNATURE, "look that up", "rs_1", "ws_1", "msg_", "resp_"):
        assert private not in history + repr(message.content)
    if name == "anthropic":
        kinds = [block["type"] for block in api.requests[1]["messages"][1]["content"]]
        assert kinds == ["server_tool_use", "web_search_tool_result", "text", "text"]


SCHEMA = {"type": "object", "properties": {"total": {"type": "integer"}}}
FORMAT = {"type": "json_schema", "json_schema": {"name": "Total", "schema": SCHEMA}}
CHAT = {"max_tokens": 2000, "temperature": 0.5, "top_p": 0, "response_format.type": "json_schema"}
SAMPLED = {
    "anthropic": {
        "max_tokens": 2000,
        "top_p": 0,
        "thinking": ABSENT,
        "output_config.format.type": "json_schema",
    },
    "bedrock": {
        "inferenceConfig": {"maxTokens": 2000, "temperature": 0.5, "topP": 0},
        "outputConfig.textFormat.type": "json_schema",
    },
    "deepseek": CHAT | {"response_format.type": "json_object"},
    "gemini": {
        "generationConfig.maxOutputTokens": 2000,
        "generationConfig.topP": 0,
        "generationConfig.responseJsonSchema": SCHEMA,
    },
    "groq": CHAT,
    "mistral": CHAT | {"reasoning_effort": "none"},
    "ollama": {"options.num_predict": 2000, "options.top_p": 0, "think": False, "format": SCHEMA},
    "openai": {"max_completion_tokens": 2000, "top_p": 0, "response_format.type": "json_schema"},
    "responses": {"max_output_tokens": 2000, "top_p": 0, "text.format.type": "json_schema"},
    "openrouter": CHAT | {"reasoning.effort": "none"},
}


@pytest.mark.parametrize("name", MODELS)
def test_sampling_reaches_every_provider_under_its_own_names(api, name):
    api.play([Say('{"total": 4}')])
    model = load_model(MODELS[name], max_tokens=3000)
    model.invoke("Q")
    sampling = Sampling(temperature=0.5, top_p=0, max_tokens=2000, response_format=FORMAT, **OFF)
    with_sampling(model, sampling).bind_tools([stock]).invoke("Q")
    assert_sent(api.requests[1], SAMPLED[name])
    assert "stock" in json.dumps(api.requests[1])
    with_sampling(model, Sampling(max_tokens=9000)).invoke("Q")
    assert api.requests[2] == api.requests[0]


def test_sampling_fits_a_thinking_claude_that_the_user_built(api):
    from langchain_anthropic import ChatAnthropic

    model = ChatAnthropic(model="claude-haiku-4-5", thinking=BUDGET)
    with_sampling(model, Sampling(max_tokens=4000, temperature=0.2)).invoke("Q")
    assert_sent(api.requests[0], {"max_tokens": 4000, "thinking.budget_tokens": 3000, "temperature": ABSENT})
    with pytest.raises(exceptions.ModelInvalidRequestError, match="json_schema"):
        with_sampling(model, Sampling(response_format={"type": "json_object"}))


@pytest.mark.parametrize(
    ("spec", "unit"),
    [
        ("openai:gpt-5.5", "prefix"),
        ("openai:gpt-5.6", "message"),
        ("azure_openai:gpt-6-luna", "message"),
        ("openai:gpt-7", "message"),
        (MODELS["gemini"], "prefix"),
        (MODELS["anthropic"], "block"),
    ],
)
def test_where_the_prompt_cache_matches(api, spec, unit):
    model = load_model(spec).bind_tools([stock]).with_retry()
    assert (cache_unit(model), model_name(model)) == (unit, spec.partition(":")[2])


@pytest.mark.parametrize(
    ("name", "setting", "path"),
    [
        ("gemini", "seed", "generationConfig.{}"),
        ("mistral", "random_seed", "{}"),
        ("ollama", "seed", "options.{}"),
        ("openrouter", "seed", "{}"),
    ],
)
def test_a_later_sample_has_its_own_seed_and_is_not_greedy(api, name, setting, path):
    as_sample(load_model(MODELS[name], temperature=0, **{setting: 7}), 2).invoke("Q")
    assert_sent(api.requests[0], {path.format(setting): 1_000_010, path.format("temperature"): 0.6})


READERS = {
    MODELS["anthropic"]: {"thinking": ABSENT, "max_tokens": 32, "temperature": 0},
    "anthropic:claude-haiku-4-5": {"thinking": ABSENT, "max_tokens": 32},
    "anthropic:claude-opus-5-6": {"output_config.effort": "low", "max_tokens": 4096, "temperature": ABSENT},
    MODELS["bedrock"]: {f"{AWS}.thinking": ABSENT, "inferenceConfig": {"maxTokens": 32, "temperature": 0}},
    MODELS["deepseek"]: {"thinking.type": "disabled", "temperature": 0},
    MODELS["gemini"]: {f"{GEMINI}.thinking_level": "MINIMAL", "generationConfig.maxOutputTokens": 4096},
    MODELS["groq"]: {"reasoning_effort": "low", "max_tokens": 4096},
    MODELS["mistral"]: {"reasoning_effort": "none", "temperature": 0},
    MODELS["ollama"]: {"think": False, "options.temperature": 0, "options.num_ctx": 32_768},
    "openai:gpt-6-luna": {"reasoning_effort": "none", "max_completion_tokens": 32, "temperature": 0},
    "openai:gpt-7": {"reasoning.effort": "low", "max_output_tokens": 4096, "temperature": ABSENT},
    "openai:my-own-model": {"reasoning_effort": ABSENT, "max_completion_tokens": 4096},
    MODELS["responses"]: {"reasoning.effort": "none", "max_output_tokens": 32},
    MODELS["openrouter"]: {"reasoning.effort": "none", "temperature": 0},
}


@pytest.mark.parametrize("spec", READERS)
def test_a_reader_thinks_little_and_has_no_tools(api, spec):
    as_reader(load_model(spec).bind_tools([stock]).bind(stop=["halt"])).invoke("Q")
    assert_sent(api.requests[0], READERS[spec])
    assert not any(word in json.dumps(api.requests[0]) for word in ("stock", "halt"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", MODELS)
def test_a_model_that_returns_objects_is_known(api, name):
    model = load_model(MODELS[name])
    assert not returns_objects(model.bind_tools([stock]))
    for schema in (Total, Total.model_json_schema()):
        for how in ({}, {"include_raw": True}, {"method": "json_schema"}):
            assert returns_objects(model.with_structured_output(schema, **how).with_retry())


def test_a_wrapped_model_reports_its_usage_in_a_stream(api):
    list(with_usage_in_stream(init_chat_model(MODELS["openai"]).bind_tools([stock])).stream("Q"))
    assert api.requests[0]["stream_options"] == {"include_usage": True}


SPEAKERS = ("anthropic", "bedrock", "gemini", "mistral", "openai", "responses", "compatible")


@pytest.mark.filterwarnings("ignore:(?s).*Output may vary")
@pytest.mark.parametrize("author", SPEAKERS)
def test_one_providers_history_suits_every_other(api, author):
    models = {name: load_model(MODELS[name]) for name in SPEAKERS if name in MODELS}
    models["compatible"] = load_model("m", base_url=api.url)
    api.play([Say(call=("stock", {"item": "nuts"})), Say("Lima.", blocks=CITING.get(author))])
    call, answer = (models[author].invoke("Q") for _ in range(2))
    result = ToolMessage("4", tool_call_id=call.tool_calls[0]["id"])
    history = [HumanMessage("Q"), call, result, answer, HumanMessage("Thanks")]
    assert portable_history(history, models[author]) == history
    for name in models.keys() - ({"openai", "responses"} if author in ("openai", "responses") else {author}):
        api.play([Say()])
        models[name].bind_tools([stock]).invoke(portable_history(history, models[name]))
        sent = json.dumps(api.requests[0])
        assert "nuts" in sent, name
        assert "Lima" in sent, name
        for private in (THOUGHT, SIGNATURE, URL, "rs_1", "srvtoolu_1"):
            assert private not in sent, name


def test_a_provider_without_a_row_is_left_as_langchain_built_it(api, monkeypatch):
    from langchain_openai.chat_models.base import BaseChatOpenAI

    built = BaseChatOpenAI(model="grok", reasoning_effort="high")
    monkeypatch.setattr("langchain.chat_models.init_chat_model", lambda *args, **kwargs: built)
    assert load_model("xai:grok") is built


def test_deepseek_gets_a_tool_turns_reasoning_back(api):
    api.play([Say(call=("stock", {"item": "nuts"})), Say()])
    create_agent(load_model(MODELS["deepseek"]), [stock]).invoke({"messages": "Q"})
    assert api.requests[1]["messages"][1]["reasoning_content"] == THOUGHT


@pytest.mark.parametrize(
    ("build", "name"),
    [(load_model, name) for name in ("anthropic", "bedrock", "deepseek", "gemini", "groq", "openai")]
    + [(init_chat_model, name) for name in ("anthropic", "openai", "responses")],
)
def test_a_call_that_was_called_off_is_not_retried(api, build, name):
    model, is_over, context = build(MODELS[name]), threading.Event(), copy_context()
    api.play([lambda _: is_over.set() or Refuse(429, code="ThrottlingException"), Say()])
    context.run(called_off.set, is_over)
    with pytest.raises(CalledOff):
        context.run(stoppable(model).invoke, "Q")
    assert len(api.requests) == 1
    assert model.invoke("Q").text == boxed(4)


@pytest.mark.filterwarnings("ignore:Received unexpected tool")
@only("anthropic", "bedrock", "deepseek", "groq", "mistral", "openai", "openrouter")
def test_a_streamed_call_whose_arguments_were_cut_is_invalid(api, mode, spec):
    api.play([Say(call=("stock", '{"item": "nu'))])
    for model in (
        load_model(spec),
        with_whole_arguments(init_chat_model(spec.replace("bedrock", "bedrock_converse"))),
    ):
        reply = mode.invoke(model.bind(stream=True), "Q")
        assert (reply.tool_calls, [call["name"] for call in reply.invalid_tool_calls]) == ([], ["stock"])
