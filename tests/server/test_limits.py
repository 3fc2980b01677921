"""What a client may ask of one run: limits in its context or its config, and sampling."""

import pytest
from langchain.agents import create_agent
from langgraph.graph import START, MessagesState, StateGraph

from think_twice import ThinkTwiceContext, ThinkTwiceMiddleware, create_think_twice
from think_twice.testing import ScriptedModel

ASK = {"messages": "Q"}


def graph():
    return create_think_twice(ScriptedModel(lambda _: "1"))


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("max_round", "max_rounds"),
        ("maxRounds", "max_rounds"),
        ("max-chains", "max_chains"),
        ("token_bugdet", "token_budget"),
        ("paralel", "parallel"),
    ],
)
def test_a_misspelt_limit_is_refused_with_a_hint(key, meant):
    with pytest.raises(TypeError, match=f"{key}.*Did you mean '{meant}'"):
        graph().invoke(ASK, context={key: 1})


def test_other_keys_are_somebody_elses():
    theirs = [
        "user_id",
        "thread_id",
        "lead_id",
        "max_retries",
        "max_results",
        "timeout",
        "x-request-id",
        "budget",
    ]
    output = graph().invoke(ASK, context=dict.fromkeys(theirs, "x") | {"max_rounds": 1})
    assert len(output["think_twice"]["rounds"]) == 1


def test_a_parents_context_and_a_subclass_may_have_any_key():
    class Own(ThinkTwiceContext):
        leads: int = 0

    parent = StateGraph(MessagesState).add_node("solve", graph()).add_edge(START, "solve").compile()
    assert parent.invoke(ASK, context={"max_round": 9})["messages"][-1].text == "1"
    assert Own(leads=2).leads == 2


def test_limits_in_the_config_reach_an_agent_that_has_no_context(mode):
    agent = create_agent(ScriptedModel(lambda _: "1"), middleware=[ThinkTwiceMiddleware(max_rounds=2)])

    def calls(max_rounds):
        output = mode.invoke(agent, ASK, {"configurable": {"think_twice_limits": {"max_rounds": max_rounds}}})
        return output["messages"][-1].response_metadata["think_twice"]["calls"]

    assert calls(1) == 1
    with pytest.raises(ValueError, match="limit of 2"):
        calls(3)
