import pytest
from langchain_core.runnables import RunnableLambda
from pydantic import ValidationError

from think_twice import load_model
from think_twice.models.sampling import Sampling, with_sampling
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
}


def stock(item: str) -> int:
    """Count an item."""


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_the_settings_reach_the_request_and_leave_the_model_as_it_was(wire, mode, wrap):
    model = wrap(load_model("m", base_url=wire.play(["4"] * 3).url))
    for each in (model, with_sampling(model, Sampling(**SETTINGS)), model):
        mode.invoke(each, "Q")
    assert SETTINGS.items() <= wire.requests[1].items()
    assert wire.requests[0] == wire.requests[2]


def test_a_fallback_gets_them_too(wire):
    first, second = (load_model(name, base_url=wire.url) for name in "ab")
    wire.play([Status(400), "4"])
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
