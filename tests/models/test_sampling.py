import threading
from contextvars import copy_context

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.rate_limiters import InMemoryRateLimiter
from langchain_core.runnables import ConfigurableField, Runnable, RunnableLambda
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from pydantic import ValidationError

from think_twice import load_model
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
    uncached,
    with_sampling,
    with_usage_in_stream,
)
from think_twice.testing import ScriptedModel
from wire import Status

SETTINGS = {
    "temperature": 0,
    "top_p": 0,
    "max_tokens": 50,
    "reasoning_effort": "low",
    "response_format": {"type": "json_object"},
}
WRAPPERS = {
    "bare": lambda model: model,
    "bound": lambda model: model.bind(temperature=1, max_tokens=70),
    "configured": lambda model: model.with_config(tags=["t"]).with_retry(),
    "piped": lambda model: RunnableLambda(str) | model,
    "with a fallback": lambda model: model.with_fallbacks([ScriptedModel([])]),
    "configurable": lambda model: model.configurable_fields(model_name=ConfigurableField("name")),
}
every_wrapper = pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)


def stock(item: str) -> int:
    """Count an item."""


@every_wrapper
def test_the_settings_reach_the_request_and_leave_the_model_as_it_was(wire, mode, wrap):
    model = wrap(load_model("m", base_url=wire.play(["4"] * 3).url))
    for each in (model, with_sampling(model, Sampling(**SETTINGS)), model):
        mode.invoke(each, "Q")
    assert SETTINGS.items() <= wire.requests[1].items()
    assert wire.requests[0] == wire.requests[2]


def test_a_fallback_gets_them_too(wire):
    first, second = (load_model(name, base_url=wire.url) for name in "ab")
    wire.play([Status(401), "4"])
    with_sampling(first.with_fallbacks([second]), Sampling(top_p=0)).invoke("Q")
    assert [(request["model"], request["top_p"]) for request in wire.requests] == [("a", 0), ("b", 0)]


@pytest.mark.parametrize(
    ("own", "bound", "limit"),
    [
        ({}, {}, 32768),
        ({"max_tokens": 9}, {}, 9),
        ({}, {"max_tokens": 9}, 9),
        ({"extra_body": {"max_tokens": 9}}, {}, 9),
    ],
)
def test_the_limit_is_never_raised(wire, own, bound, limit):
    model = load_model("m", base_url=wire.play(["4"]).url, **own).bind(**bound)
    with_sampling(model, Sampling(max_tokens=10**6)).invoke("Q")
    assert wire.requests[0]["max_tokens"] == limit


def test_an_unknown_model_gets_them_as_arguments_even_with_tools():
    model = ScriptedModel(["4"])
    with_sampling(model, Sampling(**SETTINGS)).bind_tools([stock]).invoke("Q")
    assert SETTINGS.items() <= model.settings[0].items()


@pytest.mark.parametrize("settings", [{"base_url": "x"}, {"top_p": 2}, {"reasoning_effort": "lots"}])
def test_nothing_else_can_be_set(settings):
    with pytest.raises(ValidationError):
        Sampling(**settings)


GREEDY = {"seed": 7, "temperature": 0, "top_k": 1}


@pytest.mark.parametrize(("own", "bound"), [(GREEDY, {}), ({"extra_body": GREEDY}, {}), ({}, GREEDY)])
def test_later_samples_are_free_to_differ(wire, own, bound):
    model = load_model("m", base_url=wire.play(["4"] * 4).url, **own).bind(**bound).with_retry()
    for number in (1, 2, 3):
        as_sample(model, number).invoke("Q")
    as_sample(model, 4, keeps_temperature=True).invoke("Q")
    assert len({request["seed"] for request in wire.requests}) == 4
    sent = [(request["temperature"], request.get("top_k")) for request in wire.requests]
    assert sent == [(0, 1), (0.6, None), (0.6, None), (0, 1)]


class Opaque(Runnable):
    def invoke(self, input, config=None, **kwargs):
        return AIMessage("4")


@pytest.mark.parametrize(
    "model",
    [
        Opaque(),
        RunnableLambda(Opaque().invoke),
        FakeListChatModel(responses=["4"]).with_retry(),
        ScriptedModel([]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_model_with_nothing_to_change_is_not_copied(model):
    for change in (as_reader, stoppable, uncached, with_usage_in_stream, lambda each: as_sample(each, 2)):
        assert change(model) is model
    assert (model_name(model), cache_unit(model), returns_objects(model)) == (None, "prefix", False)
    history = [AIMessage([{"type": "thinking"}], response_metadata={"model_provider": "other"})]
    assert portable_history(history, model) == history


@every_wrapper
def test_a_reader_is_short_plain_and_greedy(wire, wrap):
    model = load_model("m", base_url=wire.play(["4"]).url, stop=["x"], reasoning_effort="high")
    bound = model.bind_tools([stock], tool_choice="any", response_format={"type": "json_object"})
    assert model_name(wrap(model)) == "m"
    as_reader(wrap(model if wrap is WRAPPERS["configurable"] else bound)).invoke("Q")
    [sent] = wire.requests
    assert not sent.keys() & {"stop", "tools", "tool_choice", "response_format"}
    assert (sent["temperature"], sent["max_tokens"], sent["reasoning_effort"]) == (0, 4096, "none")
    assert sent["chat_template_kwargs"] == {"enable_thinking": False}


@pytest.mark.parametrize(
    "switch", [{"reasoning_effort": "none"}, {"chat_template_kwargs": {"enable_thinking": False}}]
)
def test_a_reader_that_surely_does_not_think_has_no_room_for_an_essay(wire, switch):
    as_reader(load_model("m", base_url=wire.play(["4"]).url, **switch)).invoke("Q")
    assert (switch | {"max_tokens": 32}).items() <= wire.requests[0].items()


def test_a_reader_leaves_the_users_prompt_out(wire):
    prompt = ChatPromptTemplate([("system", "Speak French."), ("user", "{question}")])
    as_reader(prompt | load_model("m", base_url=wire.play(["4"]).url)).invoke("Q")
    assert wire.requests[0]["messages"] == [{"role": "user", "content": "Q"}]


@pytest.mark.parametrize("refusal", [Status(400), Status(422), Status(400, "maximum context length is 2048")])
def test_a_strict_server_still_reads(wire, mode, refusal):
    model = load_model("m", base_url=wire.play([refusal, "4"]).url)
    assert mode.invoke(as_reader(model), "Q").text == "4"
    assert "chat_template_kwargs" not in wire.requests[1]


@every_wrapper
def test_the_llm_cache_can_be_passed_by(wire, wrap):
    model = load_model("m", base_url=wire.play(["1", "2"]).url)
    model.cache = InMemoryCache()
    assert [each.invoke("Q").text for each in (wrap(model), uncached(wrap(model)), wrap(model))] == list(
        "121"
    )


def test_only_a_parser_at_the_end_returns_objects():
    parsed = ScriptedModel([]) | StrOutputParser()
    assert returns_objects(parsed.with_retry())
    assert not returns_objects(parsed | RunnableLambda(lambda text: AIMessage(text)))


def call_off(model, is_over):
    context, tracer = copy_context(), RunCollectorCallbackHandler()
    context.run(called_off.set, is_over)
    wrapped = stoppable(model.with_retry().with_fallbacks([ScriptedModel(["4"])]))
    with pytest.raises(CalledOff):
        context.run(wrapped.invoke, "Q", {"callbacks": [tracer]})
    assert tracer.traced_runs[0].status == "cancelled"


def test_a_throttled_call_that_was_called_off_is_not_sent_again(wire):
    is_over = threading.Event()
    wire.play(lambda _: is_over.set() or Status(429, headers={"Retry-After": "0.001"}))
    call_off(load_model("m", base_url=wire.url), is_over)
    assert len(wire.requests) == 1


def test_waiting_for_a_rate_limiter_ends_once_called_off():
    is_over, model = threading.Event(), ScriptedModel(["4"])
    model.rate_limiter = InMemoryRateLimiter(requests_per_second=1e-6, check_every_n_seconds=0.001)
    threading.Timer(0.05, is_over.set).start()
    call_off(model, is_over)
    assert model.prompts == []
