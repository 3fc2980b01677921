"""What real providers refuse, played to their real packages by a loopback server."""

import hashlib
import json
from itertools import cycle
from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from langchain_openai import AzureChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel

import real.providers
from helpers import boxed
from real.providers import MODELS, Refuse, Say
from think_twice import ThinkTwiceMiddleware, create_think_twice, load_model, with_think_twice
from think_twice.migrations.models_0_3 import as_loaded_by_0_3
from think_twice.migrations.run_names import fingerprint
from think_twice.models.sampling import Sampling, with_sampling

pytestmark = pytest.mark.real
UNSUPPORTED = Refuse(400, "This model does not support that value.")


def stock() -> int:
    """Count."""
    return 4


def record_of(message):
    return message.response_metadata["think_twice"]


@pytest.mark.parametrize(
    ("spec", "ours"),
    [
        ("anthropic:claude-opus-9", "adaptive"),
        (MODELS["bedrock"], "adaptive"),
        ("google_genai:gemini-3.5-flash-lite", "thinking_level"),
        ("mistralai:mistral-large-latest", "reasoning_effort"),
        ("openai:gpt-7", "effort"),
        (MODELS["openrouter"], "effort"),
    ],
)
def test_a_model_that_refuses_our_thinking_answers_without_it(api, mode, spec, ours):
    api.play([lambda body: UNSUPPORTED if ours in json.dumps(body) else Say()])
    model = load_model(spec)
    assert mode.invoke(model, "Q").text == model.invoke("Q").text == boxed(4)
    assert [ours in json.dumps(body) for body in api.requests] == [True, False, False]


def test_a_gateway_without_the_responses_api_still_thinks(api):
    api.play([lambda body: Refuse(404, "Not Found") if "input" in body else Say()])
    assert load_model("openai:gpt-5.6").invoke("Q").text == boxed(4)
    assert api.requests[-1]["reasoning_effort"] == "medium"


@pytest.mark.parametrize(
    ("build", "refused", "instead"),
    [
        (lambda: load_model("mistralai:mistral-large-latest"), '"reasoning_effort": "none"', '"high"'),
        (lambda: load_model("openrouter:openai/gpt-oss-120b"), '"effort": "none"', '"effort": "low"'),
        (lambda: AzureChatOpenAI(azure_deployment="prod", model="prod"), '"temperature"', "4096"),
    ],
    ids=["mistral", "openrouter", "azure"],
)
def test_a_reader_whose_settings_are_refused_still_reads(api, build, refused, instead):
    cities = cycle(["Canberra", "Melbourne"])

    def provider(body):
        if refused in json.dumps(body):
            return UNSUPPORTED
        if "Copy out" not in str(body):
            return Say(f"Many people guess Sydney, but the government went to {next(cities)}, and stayed.")
        assert instead in json.dumps(body)
        return Say("Canberra" if "Canberra" in str(body["messages"][-1]) else "Melbourne")

    api.play([provider])
    checked = with_think_twice(build(), escalate_to="openai:gpt-6.1-terra")
    assert record_of(checked.invoke("Where is Australia governed from?"))["stop_reason"] == "escalated"
    assert sum(refused in json.dumps(body) for body in api.requests) == 1


@pytest.mark.parametrize("spec", ["openai:gpt-5.6", "openai:gpt-6.1-terra"])
def test_the_responses_api_gets_no_setting_that_it_lacks(api, spec):
    model = with_sampling(load_model(spec, seed=7, presence_penalty=1), Sampling(frequency_penalty=1))
    checked = with_think_twice(model.bind_tools([stock]), second_opinion=True)
    assert record_of(checked.invoke("Q"))["agreement"] == "unanimous"
    assert api.paths == ["/responses"] * 2


@pytest.mark.parametrize("name", MODELS)
def test_a_penalty_reaches_the_providers_that_take_one(api, name):
    model = load_model(MODELS[name], reasoning_effort="none")
    with_sampling(model, Sampling(presence_penalty=0.25)).invoke("Q")
    [sent] = api.requests
    assert ("0.25" in json.dumps(sent)) == (name not in ("anthropic", "bedrock", "ollama"))


class Total(BaseModel):
    total: int


class TotalDict(TypedDict):
    total: int


def strict_about_objects(body):
    """DeepSeek takes no schema, and no forced tool while it thinks. Claude from 5.5 takes no forced tool."""
    choice = body.get("tool_choice") or body.get("toolConfig", {}).get("toolChoice")
    is_forced = choice not in (None, "auto", {"type": "auto"}, {"auto": {}})
    is_deepseek = "deepseek" in body.get("model", "")
    if is_forced and not (is_deepseek and body.get("thinking") == {"type": "disabled"}):
        return UNSUPPORTED
    if is_deepseek and body.get("response_format", {}).get("type") == "json_schema":
        return UNSUPPORTED
    assert "total" in json.dumps(body)
    return (
        Say(call=(body["tools"][0]["function"]["name"], {"total": 4})) if is_forced else Say('{"total": 4}')
    )


FUSSY = [
    "deepseek:deepseek-flash",
    "anthropic:claude-sonnet-5-6",
    "anthropic:claude-opus-9",
    "bedrock_converse:us.anthropic.claude-sonnet-5-6",
    "openrouter:anthropic/claude-sonnet-5.6",
]


@pytest.mark.filterwarnings("error:.*forced")
@pytest.mark.parametrize("spec", FUSSY)
def test_structured_output_works_by_default(api, spec):
    api.play([strict_about_objects])
    model = load_model(spec)
    assert model.with_structured_output(Total).invoke("Q") == Total(total=4)
    for each in (model, init_chat_model(spec)):
        assert with_think_twice(each).with_structured_output(Total).invoke("Q") == Total(total=4)
    assert with_think_twice(model).with_structured_output(TotalDict).invoke("Q") == {"total": 4}
    agent = create_agent(model, [stock], response_format=Total, middleware=[ThinkTwiceMiddleware()])
    assert agent.invoke({"messages": "Q"})["structured_response"] == Total(total=4)


def test_with_tools_deepseek_gets_a_reasoning_field_on_every_turn(api):
    api.play([Say(call=("stock", {})), Say()])
    agent = create_agent(load_model(MODELS["deepseek"]), [stock], middleware=[ThinkTwiceMiddleware()])
    agent.invoke({"messages": [("user", "Hi"), ("ai", "Hello."), ("user", "Q")]})
    turns = [each for each in api.requests[-1]["messages"] if each["role"] == "assistant"]
    assert [each["reasoning_content"] for each in turns] == ["", real.providers.THOUGHT, ""]


@pytest.fixture
def signing_claude(api, monkeypatch):
    """Signs its thinking over all that came before, and refuses it back after anything else."""

    def blocks(message):
        content = message["content"]
        return [{"type": "text", "text": content}] if isinstance(content, str) else content

    def signature(body, messages):
        prefix = [body.get("system"), body.get("tools"), list(map(blocks, messages))]
        return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()

    def claude(body):
        messages = body["messages"]
        for place, message in enumerate(messages):
            signatures = {each["signature"] for each in blocks(message) if each["type"] == "thinking"}
            if signatures - {signature(body, messages[:place])}:
                return Refuse(400, "The block is bound to a different conversation")
        monkeypatch.setattr(real.providers, "SIGNATURE", signature(body, messages))
        return Say(call=("stock", {})) if body.get("tools") and len(messages) == 1 else Say("Label: yes")

    api.play([claude])


@pytest.mark.usefixtures("signing_claude")
@pytest.mark.parametrize("build", [load_model, init_chat_model])
@pytest.mark.parametrize("rethought_after", ["tool", "human"])
def test_claude_answers_when_only_some_turns_ask_for_a_label(api, mode, build, rethought_after):
    middleware = ThinkTwiceMiddleware(
        labels=["yes", "no"], when=lambda request: request.messages[-1].type == rethought_after
    )
    agent = create_agent(build("anthropic:claude-sonnet-5-6"), [stock], middleware=[middleware])
    assert mode.invoke(agent, {"messages": "Any left?"})["messages"][-1].text == "Label: yes"


@pytest.mark.usefixtures("signing_claude")
@pytest.mark.parametrize("build", [load_model, init_chat_model])
def test_claude_answers_in_our_graph_after_an_agent(api, build):
    model = build("anthropic:claude-sonnet-5-6")
    steps = [
        ("agent", create_agent(model, [stock], system_prompt="Be brief.")),
        ("ask", lambda _: {"messages": "So is it in stock?"}),
        ("think", create_think_twice(model)),
    ]
    graph = StateGraph(MessagesState).add_sequence(steps).add_edge(START, "agent").compile()
    assert graph.invoke({"messages": "Any left?"})["messages"][-1].text == "Label: yes"
    assert "signature" in json.dumps(api.requests[1])  # Where Claude takes its thinking back, it gets it.


@pytest.mark.parametrize(
    "build",
    [
        lambda: load_model(MODELS["groq"], temperature=0),
        lambda: AzureChatOpenAI(azure_deployment="gpt-5.4-mini", model="prod", temperature=0),
        lambda: init_chat_model("openai:openai/gpt-5.4-mini", temperature=0),
        lambda: load_model("openai:gpt-5.4-mini", temperature=0),
    ],
    ids=["groq", "azure", "gateway", "gpt-5"],
)
def test_a_second_opinion_is_not_greedy(api, build):
    assert record_of(with_think_twice(build(), second_opinion=True).invoke("Q"))["agreement"] == "unanimous"
    assert sorted(round(body["temperature"], 2) for body in api.requests) == [0, 0.6]


@pytest.mark.parametrize("name", [name for name in MODELS if name != "bedrock"])
def test_no_two_samples_are_the_same_request(api, name):
    checked = with_think_twice(load_model(MODELS[name]).bind(stop=["halt"]), lead=3, max_chains=3)
    if name in ("responses", "openrouter"):  # The mock does not stream these, and a sync vote would.
        checked = with_think_twice(load_model(MODELS[name]), second_opinion=True)
    assert record_of(checked.invoke("Q"))["agreement"] == "unanimous"
    assert len(set(map(json.dumps, api.requests))) == len(api.requests) > 1


@pytest.mark.usefixtures("api")
@pytest.mark.parametrize(
    ("spec", "settings", "as_0_3_built_it"),
    [
        ("openai:gpt-5.4-mini", {"temperature": 0}, {"reasoning_effort": None}),
        ("openai:gpt-5.5", {"temperature": 0}, {"reasoning_effort": None}),
        ("openrouter:anthropic/claude-sonnet-5.6", {}, {"profile": None}),
    ],
)
def test_a_run_that_release_0_3_saved_is_still_known_by_its_model(spec, settings, as_0_3_built_it):
    today, *older = map(fingerprint, as_loaded_by_0_3([load_model(spec, **settings)]))
    saved = fingerprint([load_model(spec, **settings, **as_0_3_built_it)])
    assert saved != today
    assert saved in older
