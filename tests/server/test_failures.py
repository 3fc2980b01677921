"""What a model's failure looks like to a server, which passes on only its class's name and its text."""

import pickle
import traceback

import httpx
import pytest
from langchain.agents import create_agent
from langchain_core import exceptions
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import RetryPolicy

from helpers import boxed
from think_twice import ThinkTwiceMiddleware, create_think_twice, create_think_twice_ensemble
from think_twice.testing import ScriptedModel

SERVED = {"configurable": {"graph_id": "g"}}
KEY = "sk-" + "0123456789"


class VendorError(Exception):
    def __init__(self, *, status_code):
        self.status_code = status_code

    def __str__(self):
        return f"No use: {KEY}"


def agent(model):
    return create_agent(model, middleware=[ThinkTwiceMiddleware()])


@pytest.mark.parametrize("build", [create_think_twice, create_think_twice_ensemble, agent])
def test_the_class_names_the_kind_and_no_key_is_left(build, mode):
    graph = build(ScriptedModel([VendorError(status_code=401)] * 2))
    with pytest.raises(exceptions.ModelAuthenticationError, match="Check the API key") as raised:
        mode.invoke(graph, {"messages": "Q"}, SERVED)
    assert (type(raised.value).__name__, raised.value.status_code) == ("ModelAuthenticationError", 401)
    assert KEY not in "".join(traceback.format_exception(raised.value)) + repr(raised.value)


@pytest.mark.parametrize(
    ("error", "name"),
    [
        (Exception("odd"), "ModelError"),
        (TimeoutError("odd"), "ModelTimeoutError"),
        (exceptions.IncompleteStreamError("odd"), "IncompleteStreamError"),
        (exceptions.ContextOverflowError("odd"), "ContextOverflowError"),
        (exceptions.ModelAPIError("odd"), "ModelAPIError"),
        (exceptions.ModelInvalidRequestError("odd"), "ModelInvalidRequestError"),
        (exceptions.ModelNotFoundError("odd"), "ModelNotFoundError"),
        (exceptions.ModelPermissionDeniedError("odd"), "ModelPermissionDeniedError"),
        (httpx.ConnectError("odd", request=httpx.Request("POST", "/")), "ModelConnectionError"),
    ],
)
def test_any_class_of_error_can_be_passed_on(error, name):
    with pytest.raises(getattr(exceptions, name), match="odd") as raised:
        create_think_twice(ScriptedModel([error])).invoke({"messages": "Q"}, SERVED)
    assert type(raised.value).__name__ == name
    assert pickle.loads(pickle.dumps(type(raised.value))) is type(raised.value)


def test_a_vote_whose_chains_all_fail_is_named_for_their_failure():
    voter = create_think_twice_ensemble(ScriptedModel([VendorError(status_code=429)] * 2), max_chains=2)
    with pytest.raises(exceptions.ModelRateLimitError, match="Wait and try again") as raised:
        voter.invoke({"messages": "Q"}, SERVED)
    assert (type(raised.value).__name__, len(raised.value.record["chains"])) == ("ModelRateLimitError", 2)


def test_an_error_of_no_known_kind_keeps_its_text():
    config = {"configurable": SERVED["configurable"] | {"think_twice_sampling": {"top_p": 7}}}
    with pytest.raises(Exception, match="top_p"):
        create_think_twice(ScriptedModel([])).invoke({"messages": "Q"}, config)


def test_a_parent_still_retries():
    solver = create_think_twice(ScriptedModel([VendorError(status_code=429), boxed(1), boxed(1)]))
    policy = RetryPolicy(initial_interval=0, jitter=False)
    parent = StateGraph(MessagesState).add_node("solve", solver, retry_policy=policy).add_edge(START, "solve")
    assert parent.compile().invoke({"messages": "Q"}, SERVED)["messages"][-1].text == boxed(1)


def test_without_a_server_the_error_is_the_models_own():
    error = VendorError(status_code=401)
    with pytest.raises(VendorError) as raised:
        create_think_twice(ScriptedModel([error])).invoke({"messages": "Q"})
    assert raised.value is error
