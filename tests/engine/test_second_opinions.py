"""Only independent answers earn trust."""

import json
import threading

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.caches import InMemoryCache
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

import callers
from callers import ensemble, graph, middleware, runnable, tool
from helpers import Crash, Mode, boxed, calls, chain_of, cut, re_ask, reply, role_of, round_of, thread
from think_twice import (
    NoAnswerError,
    ThinkTwiceMiddleware,
    create_think_twice,
    create_think_twice_ensemble,
    with_think_twice,
)
from think_twice.testing import ScriptedModel

SYNC = Mode(is_async=False)
ASK = {"messages": "Q"}
ONE_CHAIN = [graph, middleware, runnable, tool]
ESSAY = (
    "Cats sleep a lot, because hunting in short bursts takes a great deal of energy, as %s have found. " * 2
)
REFUSAL = reply("", additional_kwargs={"refusal": "I cannot."})


def model_of(rounds, opinion):
    return ScriptedModel(
        lambda prompt: opinion if role_of(prompt) != "main" else rounds[round_of(prompt) - 1]
    )


def search(query: str) -> str:
    """Search."""
    return "found"


@pytest.mark.parametrize("entry_point", ONE_CHAIN)
@pytest.mark.parametrize(
    ("rounds", "opinion", "answer", "agreement", "reason"),
    [
        ([boxed(1)], "1", boxed(1), "unanimous", "converged"),
        (["1", boxed(2)], "2", boxed(2), "settled", "converged"),
        (["1", "1"], "2", "1", "split", "converged"),
        (["1", "3", "4", "5"], "2", "5", "split", "max_rounds"),
        (
            [ESSAY % ("vets", "we")],
            ESSAY % ("owners", "we"),
            ESSAY % ("vets", "we"),
            "unknown",
            "incomparable",
        ),
        (["1", "1"], OSError("down"), "1", "repeated", "converged"),
        (["1", "1"], cut(), "1", "repeated", "converged"),
        (["1", "1"], calls("search"), "1", "split", "converged"),
        ([cut()], "2", "2", "unknown", "incomparable"),
        ([OSError("down")], "2", "2", "unknown", "error"),
    ],
)
def test_what_a_second_opinion_leads_to(entry_point, rounds, opinion, answer, agreement, reason):
    model = model_of(rounds, opinion)
    text, record = entry_point(SYNC, model, second_opinion=True)
    assert (text, record["agreement"], record["stop_reason"]) == (answer.strip(), agreement, reason)
    assert len(model.prompts) == len(rounds) + 1


@pytest.mark.parametrize("entry_point", ONE_CHAIN)
def test_the_opinion_is_blind_and_asked_at_once_and_never_shown(entry_point, mode):
    def script(prompt):
        if round_of(prompt) == 1:
            together.wait()
        return "2" if role_of(prompt) != "main" else "1"

    together, model = threading.Barrier(2, timeout=10), ScriptedModel(script)
    _, record = entry_point(mode, model, second_opinion=True)
    assert [prompt[-1].text for prompt in model.prompts] == ["Q", "Q", "Q" + re_ask("1")]
    assert [each.get("role") for each in record["rounds"]] == [None, "second_opinion", None]


def test_the_graph_draws_its_extra_nodes():
    model = ScriptedModel([])
    edges = {edge[:2] for edge in create_think_twice(model, escalate_to=model).get_graph().edges}
    assert edges >= {("start", "think"), ("start", "second-opinion"), ("strip-reasoning", "escalate")}
    assert "second-opinion" not in create_think_twice(model).get_graph().nodes


@pytest.mark.parametrize("entry_point", [graph, middleware, runnable])
def test_when_both_fail_the_models_own_error_is_raised(entry_point):
    with pytest.raises(OSError, match="down"):
        entry_point(SYNC, ScriptedModel(lambda _: OSError("down")), second_opinion=True)


def test_a_refusal_stays_a_refusal():
    _, record = graph(SYNC, model_of([REFUSAL], "2"), second_opinion=True)
    assert (record["answer"], record["stop_reason"]) == (None, "refused")


def test_a_draft_gets_an_opinion(mode):
    for entry_point in (graph, runnable):
        model = ScriptedModel([boxed(1)])
        text, record = entry_point(mode, model, [("user", "Q"), ("ai", "1")], draft=True, second_opinion=True)
        assert (text, record["agreement"], model.prompts[0][-1].text) == ("1", "unanimous", "Q")


def test_an_opinion_does_not_outrank_the_verifier():
    text, record = graph(SYNC, model_of("12", "1"), second_opinion=True, verify=lambda a, _: a == "2")
    assert (text, record["agreement"], record["stop_reason"]) == ("2", "settled", "verified")


def test_an_agent_with_tools_asks_once_it_has_an_answer_and_through_later_middleware():
    @wrap_model_call
    def later(request, handler):
        seen.append(request.model)
        return handler(request)

    seen, main, other = [], ScriptedModel([calls("search", query="x"), "1"]), ScriptedModel(["1"])
    agent = create_agent(main, [search], middleware=[ThinkTwiceMiddleware(second_opinion=other), later])
    record = agent.invoke(ASK)["messages"][-1].response_metadata["think_twice"]
    assert (record["agreement"], [each is other for each in seen]) == ("unanimous", [False, False, True])
    assert [each.text for each in other.prompts[0]] == [each.text for each in main.prompts[1]]


def test_a_cache_gives_no_second_opinion():
    model = ScriptedModel(lambda prompt: "1" if role_of(prompt) == "main" else "2", cache=InMemoryCache())
    assert graph(SYNC, model, second_opinion=True)[1]["agreement"] == "split"


@pytest.mark.parametrize("entry_point", ONE_CHAIN)
@pytest.mark.parametrize(
    ("first", "opinion", "strong", "answer", "agreement", "reason"),
    [
        ("1", "1", None, "1", "unanimous", "converged"),
        ("1", "2", boxed(2), boxed(2), "settled", "escalated"),
        ("1", "2", boxed(1), boxed(1), "settled", "escalated"),
        ("1", "2", "3", "3", "split", "escalated"),
        ("1", "2", OSError("down"), "1", "split", "error"),
        ("1", "2", cut(), "1", "split", "max_rounds"),
        (cut(), "2", "2", "2", "unanimous", "escalated"),
        (cut(), cut(), "3", "3", "unknown", "escalated"),
    ],
)
def test_the_strong_model_answers_only_in_doubt(
    entry_point, first, opinion, strong, answer, agreement, reason
):
    cheap, strong = model_of([first], opinion), ScriptedModel([strong] if strong else [])
    text, record = entry_point(SYNC, cheap, escalate_to=strong)
    assert (text, record["agreement"], record["stop_reason"]) == (answer, agreement, reason)
    assert (len(cheap.prompts), [prompt[-1].text for prompt in strong.prompts]) == (
        2,
        ["Q"] * len(strong.script),
    )


@pytest.mark.parametrize(("edit", "agreement"), [("2", "repeated"), ("3", "split")])
def test_an_opinion_does_not_dispute_an_edit_that_gives_its_answer(edit, agreement):
    model = model_of(["1", edit], "2")
    program = create_think_twice(model, second_opinion=True, review=True, checkpointer=InMemorySaver())
    program.invoke(ASK, thread())
    output = program.invoke(Command(resume={"action": "continue", "answer": edit}), thread())
    assert (output["messages"][-1].text, output["think_twice"]["agreement"]) == (edit, agreement)


@pytest.mark.parametrize(
    "what_counts",
    [{"key": "verdict"}, {"agree": lambda a, b: json.loads(a)["verdict"] == json.loads(b)["verdict"]}],
)
def test_fields_that_the_user_leaves_out_do_not_decide_a_close_vote(what_counts):
    objects = [{"verdict": "no", "line": 0}] * 3 + [{"verdict": "yes", "line": line} for line in (1, 2, 3, 4)]
    model = ScriptedModel(lambda prompt: json.dumps(objects[chain_of(prompt) - 1]))
    text, record = runnable(SYNC, model, max_chains=7, lead=4, max_rounds=1, **what_counts)
    assert (json.loads(text)["verdict"], record["agreement"]) == ("yes", "split")


def test_a_review_comes_before_the_escalation():
    program = create_think_twice(
        model_of("1", "2"), escalate_to=ScriptedModel(["3"]), review=True, checkpointer=InMemorySaver()
    )
    assert program.invoke(ASK, thread())["__interrupt__"][0].value["answer"] == "1"
    assert program.invoke(Command(resume={"action": "continue"}), thread())["messages"][-1].text == "3"


@pytest.mark.parametrize("entry_point", callers.VOTERS)
@pytest.mark.parametrize(
    ("answers", "answer", "reason"), [("11", "1", "converged"), ("12", boxed(2), "escalated")]
)
def test_a_vote_that_ends_split_escalates(entry_point, answers, answer, reason):
    model, strong = ScriptedModel(lambda prompt: answers[chain_of(prompt) - 1]), ScriptedModel([boxed(2)])
    text, record = entry_point(SYNC, model, max_chains=2, max_rounds=1, escalate_to=strong)
    assert (text, record["stop_reason"], record["agreement"] == "split") == (answer, reason, False)
    assert record["usage"]["output_tokens"] == 2 + len(strong.prompts)


@pytest.mark.parametrize("entry_point", callers.VOTERS)
def test_a_list_of_models_votes_with_a_chain_for_each(entry_point, mode):
    main, *others = (ScriptedModel([answer]) for answer in "122")
    text, record = entry_point(mode, main, second_opinion=others, max_rounds=1, max_chains=None)
    assert (text, [each["chains"] for each in record["votes"]]) == ("2", [[2, 3], [1]])


def test_chains_take_the_models_in_turn():
    main, other = ScriptedModel(lambda _: "1"), ScriptedModel(lambda _: "2")
    ensemble(SYNC, main, second_opinion=other, max_chains=4, max_rounds=1)
    assert [sorted(map(chain_of, each.prompts)) for each in (main, other)] == [[1, 3], [2, 4]]


@pytest.mark.parametrize(
    "build",
    [
        lambda m: create_think_twice_ensemble([m, m], max_rounds=1),
        lambda m: create_think_twice([m] * 5),
        lambda m: with_think_twice([m, m], escalate_to=m),
        lambda m: with_think_twice(m, second_opinion=[m, m], max_chains=2),
    ],
)
def test_a_model_that_could_never_be_asked_is_refused(build):
    with pytest.raises(ValueError, match="never be"):
        build(ScriptedModel([]))


@pytest.mark.parametrize("entry_point", callers.VOTERS)
def test_a_vote_ends_on_first_answers_that_agree_and_otherwise_asks_again(entry_point, mode):
    model = ScriptedModel(lambda _: "1")
    assert (entry_point(mode, model, max_chains=8)[1]["agreement"], len(model.prompts)) == ("unanimous", 2)
    model = ScriptedModel(lambda prompt: "2" if (chain_of(prompt), round_of(prompt)) == (1, 1) else "1")
    _, record = entry_point(mode, model, max_chains=8)
    assert [len(each["rounds"]) for each in record["chains"]] == [3, 2]


@pytest.mark.parametrize("options", [{"second_opinion": True}, {"max_chains": 3, "lead": 3}])
def test_samples_get_their_own_seed_and_are_not_greedy(wire, options):
    model = ChatOpenAI(
        model="m", base_url=wire.play(lambda _: "1").url, api_key="none", seed=7, temperature=0
    )
    _, record = runnable(SYNC, model, **options)
    sent = sorted((each["temperature"], each["seed"]) for each in wire.requests)
    assert (sent[0], {each[0] for each in sent[1:]}, len({each[1] for each in sent})) == (
        (0, 7),
        {0.6},
        len(sent),
    )
    assert {each["model"] for chain in record.get("chains", [record]) for each in chain["rounds"]} == {"m"}


def in_a_node(model, saver, **options):
    node = with_think_twice(model, **options) | (lambda message: {"messages": message})
    return (
        StateGraph(MessagesState)
        .add_node("n", (lambda state: state["messages"]) | node)
        .add_edge(START, "n")
        .compile(saver)
    )


@pytest.mark.parametrize("dying", ["main", "second_opinion", "escalation", "afterwards"])
@pytest.mark.parametrize(
    "build",
    [
        lambda model, saver, **options: create_think_twice(model, checkpointer=saver, **options),
        lambda model, saver, **options: create_agent(
            model, middleware=[ThinkTwiceMiddleware(**options)], checkpointer=saver
        ),
        in_a_node,
    ],
    ids=["graph", "middleware", "runnable"],
)
def test_after_a_crash_no_finished_call_is_paid_for_again(mode, build, dying):
    def script(prompt):
        if role_of(prompt) == dying and crashes:
            threading.Event().wait(0.05)  # The other call ends first.
            return crashes.pop()
        return {"main": "1", "second_opinion": "2", "escalation": "3"}[role_of(prompt)]

    def verify(answer, _):
        if answer == "3" and crashes:
            raise crashes.pop()
        return answer == "3"

    crashes, model = [Crash()], ScriptedModel(script)
    program = build(model, InMemorySaver(), escalate_to=model, verify=verify)
    with pytest.raises(Crash):
        mode.invoke(program, ASK, thread())
    assert mode.invoke(program, None, thread())["messages"][-1].text == "3"
    repeated = [] if dying == "afterwards" else [dying]
    assert sorted(map(role_of, model.prompts)) == sorted(["main", "second_opinion", "escalation", *repeated])


@pytest.mark.parametrize(("first", "opinion"), [("billing", "Hm."), ("Hm.", "billing"), ("Hm.", "No idea.")])
def test_a_missing_answer_is_escalated(first, opinion):
    models = {"second_opinion": ScriptedModel([opinion]), "escalate_to": ScriptedModel(["shipping"])}
    text, record = graph(SYNC, ScriptedModel([first]), labels=["billing", "shipping"], **models)
    assert (text, record["stop_reason"]) == ("shipping", "escalated")


@pytest.mark.parametrize("options", [{}, {"second_opinion": True, "max_rounds": 1}])
def test_a_graph_that_got_no_answer_asks_afresh_when_it_is_resumed(mode, options):
    model = ScriptedModel([cut(), cut(), "4", "4"])
    resumable = create_think_twice(model, checkpointer=InMemorySaver(), **options)
    with pytest.raises(NoAnswerError):
        mode.invoke(resumable, {"messages": "Q"}, thread())
    assert (mode.invoke(resumable, None, thread())["messages"][-1].text, len(model.prompts)) == ("4", 4)
