"""A setting that we added is given up if the server refuses it, and that is remembered."""

import pickle

import pytest
from langchain_core.exceptions import ModelInvalidRequestError
from langchain_openai import ChatOpenAI

from helpers import boxed
from think_twice import load_model, with_think_twice
from think_twice.models.sampling import Sampling, as_reader, with_sampling
from think_twice.testing import ScriptedModel
from wire import Status

OURS = {"temperature", "top_p", "max_tokens", "stream_options"}
NAMING_AND_NOT = ["Unsupported parameter: '{}'", "Provider returned error"]


def refusing(wire, *names, message="Unsupported parameter: '{}'", status=400):
    """Makes the server refuse these settings. Gives the list of those that it has refused."""
    refused = []

    def script(_):
        for name in names:
            if name in wire.current.request:
                refused.append(name)
                return Status(status, message.format(name))
        return boxed(4)

    wire.play(script)
    return refused


@pytest.mark.parametrize("message", NAMING_AND_NOT)
@pytest.mark.parametrize("name", ["top_p", "max_tokens", "stream_options"])
def test_a_refused_default_is_given_up_once_and_the_others_stay(wire, mode, name, message):
    model = load_model("m", base_url=wire.url)
    refused = refusing(wire, name, message=message)
    assert mode.invoke(model, "Q").text == boxed(4)
    refused.clear()
    assert mode.invoke(model, "Q").text == boxed(4)
    assert refused == []
    assert OURS - wire.requests[-1].keys() == ({"temperature", "top_p"} if name == "top_p" else {name})


@pytest.mark.parametrize("streams", [True, False])
def test_a_stream_gives_way_too(wire, mode, streams):
    model = load_model("m", base_url=wire.url)
    model.disable_streaming = not streams
    refused = refusing(wire, "temperature")
    assert "".join(chunk.text for chunk in mode.stream(model, "Q")) == boxed(4)
    assert refused == ["temperature"]


def test_the_users_own_setting_is_never_given_up(wire):
    refusing(wire, "temperature")
    with pytest.raises(ModelInvalidRequestError, match="temperature"):
        load_model("m", base_url=wire.url, temperature=0.6).invoke("Q")
    assert wire.requests[-1].keys() & OURS == {"temperature"}


def test_a_request_that_fails_whatever_we_leave_out_teaches_nothing(wire):
    model = load_model("m", base_url=wire.url)
    wire.play(lambda prompt: Status(400, "Bad picture") if prompt[-1].text == "bad" else "4")
    with pytest.raises(ModelInvalidRequestError, match="Bad picture"):
        model.invoke("bad")
    model.invoke("Q")
    assert wire.requests[-1].keys() >= OURS


def test_what_one_clients_request_cannot_have_is_kept_for_the_others(wire):
    model = load_model("m", base_url=wire.url)
    wire.play([Status(400), "4", "4"])
    with_sampling(model, Sampling(max_tokens=1)).invoke("Q")
    model.invoke("Q")
    assert ["temperature" in request for request in wire.requests] == [True, False, True]


@pytest.mark.parametrize("fault", [Status(400, "Blocked by the content filter"), Status(403, "temperature")])
def test_other_failures_are_not_sent_again(wire, fault):
    wire.play(lambda _: fault)
    with pytest.raises(Exception, match="Error code: 40"):
        load_model("m", base_url=wire.url).invoke("Q")
    assert len(wire.requests) == 1


@pytest.mark.parametrize("message", NAMING_AND_NOT)
def test_a_refused_seed_is_not_seen_by_the_users_fallback(wire, message):
    own = ChatOpenAI(model="m", base_url=wire.url, api_key="none", temperature=0)
    fallback = ScriptedModel([])
    refused = refusing(wire, "seed", message=message)
    for _ in range(2):
        checked = with_think_twice(own.with_fallbacks([fallback]), second_opinion=True)
        record = checked.invoke("Q").response_metadata["think_twice"]
        assert record["agreement"] == "unanimous"
        assert not any("fallback" in each for each in record["rounds"])
    assert (refused, fallback.prompts) == (["seed"], [])
    assert sorted(request["temperature"] for request in wire.requests[-2:]) == [0, 0.6]


@pytest.mark.parametrize("message", NAMING_AND_NOT)
def test_a_reader_falls_back_on_the_model_as_the_user_configured_it(wire, message):
    own = ChatOpenAI(model="m", base_url=wire.url, api_key="none")
    refusing(wire, "temperature", "max_completion_tokens", message=message)
    assert as_reader(own).invoke("Q").text == boxed(4)
    own.invoke("Q")
    assert wire.requests[-2] == wire.requests[-1]


def test_a_reader_that_must_think_thinks_little(wire):
    wire.play([Status(400, "reasoning_effort must be low, medium or high"), "4"])
    as_reader(load_model("m", base_url=wire.url, reasoning_effort="high")).invoke("Q")
    assert [request["reasoning_effort"] for request in wire.requests] == ["none", "low"]


def test_penalties_are_given_up_where_they_are_refused(wire):
    model = with_sampling(load_model("m", base_url=wire.url), Sampling(presence_penalty=1))
    refused = refusing(wire, "presence_penalty", status=422)
    assert [model.invoke("Q").text for _ in range(2)] == [boxed(4)] * 2
    assert refused == ["presence_penalty"]


def test_a_loaded_model_can_still_be_pickled(wire):
    model = pickle.loads(pickle.dumps(load_model("m", base_url=wire.url)))
    refusing(wire, "top_p")
    assert model.invoke("Q").text == boxed(4)
