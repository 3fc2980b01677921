"""The operator's second opinions, and what a client's sampling may do to them."""

import json
import runpy

import pytest

from helpers import ROOT
from think_twice.server import model
from think_twice.server.errors import ApiError
from think_twice.server.requests import read_request

ASK = {"messages": "Q"}


@pytest.fixture
def serve(wire, monkeypatch):
    """Loads graphs/served.py, which is as release 0.2 had it, under these variables."""

    def forget():
        model.served_model.cache_clear()
        model._other_models.cache_clear()

    def load(**variables):
        for name, value in (wire.env | {f"THINK_TWICE_{n}": v for n, v in variables.items()}).items():
            monkeypatch.setenv(name, value)
        return runpy.run_path(ROOT / "graphs/served.py")

    forget()
    yield load
    forget()


@pytest.mark.parametrize(
    ("others", "graph", "asked"),
    [
        ("b", "graph", {"scripted", "b"}),
        ("b", "ensemble", {"scripted", "b"}),
        ("b,c", "graph", {"scripted"}),
        ("b,c", "ensemble", {"scripted", "b", "c"}),
    ],
)
def test_one_model_reaches_every_graph_and_several_reach_the_vote(serve, wire, others, graph, asked):
    wire.play(lambda _: "1")
    serve(SECOND_OPINION=others)[graph].invoke(ASK)
    assert {each["model"] for each in wire.requests} == asked


@pytest.mark.parametrize("graph", ["graph", "ensemble"])
@pytest.mark.parametrize("zero", ["temperature", "top_p"])
def test_a_clients_sampling_neither_fakes_agreement_nor_reaches_the_reader(serve, wire, graph, zero):
    replies = iter(["I would say that Paris is the one.", "It must surely be Paris."])
    wire.play(lambda prompt: "Paris" if len(prompt) > 1 else next(replies))
    sampling = {zero: 0, "response_format": {"type": "json_object"}}
    output = serve(SECOND_OPINION="true")[graph].invoke(
        ASK, {"configurable": {"think_twice_sampling": sampling}}
    )
    assert output["think_twice"]["agreement"] == "unanimous"
    # One chain's reply may be read before the other chain has asked, so the order is open.
    rounds = [each for each in wire.requests if len(each["messages"]) == 1]
    readings = [each for each in wire.requests if len(each["messages"]) > 1]
    assert sorted(each[zero] > 0.5 for each in rounds) == [False, True]
    assert ["response_format" in each for each in rounds + readings] == [True, True, False, False]


@pytest.mark.parametrize("option", ["second_opinion", "escalate_to", "reader"])
def test_a_client_cannot_choose_a_model(option):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Q"}], option: "x"})
    with pytest.raises(ApiError, match=f"'{option}' is not supported"):
        read_request(body.encode())
