import asyncio
import sys

import pytest
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import HumanMessage, ToolMessage

from helpers import calls, reply
from think_twice import create_think_twice, load_model, strip_reasoning
from think_twice.testing import ScriptedModel
from wire import Status


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_a_compatible_server_gets_the_papers_settings_and_its_reasoning_is_kept(mode, wire, field):
    model = load_model("org/name:7b", base_url=wire.url)
    wire.play([reply("4", 30, additional_kwargs={field: "musing"})] * 2)
    first, *rest = mode.stream(model, "Q")
    for message in (mode.invoke(model, "Q"), first + rest):
        assert (message.text, strip_reasoning(message).reasoning) == ("4", "musing")
        assert message.usage_metadata["output_tokens"] == 30
    sent = {"model": "org/name:7b", "temperature": 0.6, "top_p": 0.95, "max_tokens": 32768}
    assert sent.items() <= wire.requests[0].items()


@pytest.mark.parametrize("key", [None, "own-key"])
def test_no_providers_key_goes_to_a_base_url(mode, wire, monkeypatch, key):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "provider-secret")
    monkeypatch.setenv(
        "OPENAI_CUSTOM_HEADERS", "Authorization: Bearer provider-secret\nX-Key: provider-secret"
    )
    model = load_model("m", base_url=wire.play(["4"]).url, api_key=key)
    mode.invoke(model, "Q")
    assert "provider-secret" not in str(wire.headers)
    assert wire.headers[0]["Authorization"] == f"Bearer {key or 'none'}"
    assert "own-key" not in repr(model)


def test_the_default_limit_gives_way_to_a_small_context_but_a_chosen_one_does_not(mode, wire):
    too_large = Status(400, "This model's maximum context length is 8192 tokens; 32768 in the completion")
    wire.play([too_large, "4", too_large])
    assert mode.invoke(load_model("m", base_url=wire.url), "Q").text == "4"
    assert "max_tokens" not in wire.requests[1]
    with pytest.raises(ContextOverflowError, match="lower max_tokens"):
        mode.invoke(load_model("m", base_url=wire.url, max_tokens=32768), "Q")


def test_tools_and_their_reasoning_make_the_round_trip(mode, wire):
    def add(a: int) -> int:
        """Add."""

    call = calls("add", a=1)
    call.additional_kwargs["reasoning_content"] = "musing"
    model = load_model("m", base_url=wire.play([call, "2"]).url).bind_tools([add], tool_choice="any")
    message = mode.invoke(model, "Q")
    assert message.tool_calls[0]["args"] == {"a": 1}
    mode.invoke(model, [HumanMessage("Q"), message, ToolMessage("2", tool_call_id="call-1")])
    assert wire.requests[1]["tool_choice"] == "required"
    assert wire.requests[1]["messages"][1]["reasoning_content"] == "musing"


def test_one_model_serves_many_event_loops(wire):
    model = load_model("m", base_url=wire.play(["1", "2"]).url, max_retries=0)
    assert [asyncio.run(model.ainvoke("Q")).text for _ in range(2)] == ["1", "2"]


def test_a_hosted_model_keeps_its_own_sampling():
    model = load_model("openai:gpt-4o", api_key="none")
    assert (model.model_name, model.temperature, model.top_p, model.max_tokens) == (
        "gpt-4o",
        None,
        None,
        None,
    )


@pytest.mark.parametrize(
    ("spec", "settings", "fix"),
    [
        ("openai:gpt-4o", {}, "OPENAI_API_KEY"),
        ("upstage:solar", {}, "pip install langchain-upstage"),
        ("mystery", {}, "provider:name"),
        ("huggingface:org/name", {}, "local:org/name"),
        ("", {}, "provider:name"),
        ("local:x", {"base_url": "http://127.0.0.1:1/v1"}, "one or the other"),
        ("m", {"base_url": "localhost:8000"}, "http://"),
        ("m", {"base_url": "http://me:secret@127.0.0.1/v1"}, "as the API key"),
        ("m", {"base_url": "http://127.0.0.1:1/v1", "api_key": "a\nb"}, "line break"),
    ],
)
def test_a_model_that_cannot_load_names_the_fix(monkeypatch, spec, settings, fix):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises((ValueError, ImportError), match=fix):
        load_model(spec, **settings)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "think_twice.models.embedded", raising=False)
    monkeypatch.setitem(sys.modules, "mistralrs", None)
    with pytest.raises(ImportError, match=r"\.\[local\]"):
        load_model("local:x")


def test_a_missing_provider_package_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "think_twice.models.ollama", raising=False)
    monkeypatch.setitem(sys.modules, "langchain_ollama", None)
    with pytest.raises(ImportError, match="pip install langchain-ollama"):
        load_model("ollama:qwen3")


def test_a_folder_without_weights(tmp_path):
    with pytest.raises(FileNotFoundError, match="safetensors"):
        load_model(f"local:{tmp_path}")


def test_a_scripted_model_streams_what_it_would_return(mode):
    line = calls("add", text="a b ", a=1)
    first, *rest = mode.stream(ScriptedModel([line]), "Q")
    whole = first + rest
    assert len(rest) > 2
    assert (whole.text, whole.tool_calls, whole.usage_metadata) == (
        "a b ",
        line.tool_calls,
        line.usage_metadata,
    )


def test_a_script_that_runs_out_is_never_hidden(mode):

    with pytest.raises(AssertionError, match="Call 2 has no reply"):
        mode.invoke(create_think_twice(ScriptedModel(["1"])), {"messages": "Q"})
