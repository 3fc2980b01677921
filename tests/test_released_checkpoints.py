"""Half-done runs and pending reviews that release 0.1 stored. The files must never be made again."""

import pytest
from langgraph.types import Command

import released
from helpers import Crash, boxed, calls, chain_of, cut, re_ask, round_of, thought
from released import by_id
from think_twice.testing import ScriptedModel

ACCEPT = {"action": "accept"}


@pytest.fixture
def resume(mode, tmp_path):
    def load(name, script, **options):
        model = ScriptedModel(script)
        return released.reopened("0.1", name, model, mode, tmp_path, **options), model

    return load


@pytest.mark.parametrize("name", ["graph", "middleware", "runnable", "tool"])
def test_a_run_that_died_in_round_three_pays_only_for_round_three(resume, name):
    send, model = resume(name, [Crash(), thought(2)])
    with pytest.raises(Crash):
        send()
    assert send()["messages"][-1].text == boxed(2)
    assert all(prompt[-1].text.endswith(re_ask(boxed(2))) for prompt in model.prompts)
    assert list(map(round_of, model.prompts)) == [3, 3]


def test_a_node_keeps_the_answer_of_its_finished_run(resume):
    send, _ = resume("runnable", [thought(2)])
    assert [each.text for each in send()["messages"]] == ["P", "Q", boxed(7), boxed(2)]


@pytest.mark.parametrize("script", [[calls("Total", value=2)], [cut(), cut()]])
def test_a_structured_answer_comes_back_as_its_object(resume, script):
    send, model = resume("structured", script)
    output = send()
    assert (output["structured_response"], len(model.prompts)) == (released.Total(value=2), len(script))
    assert output["messages"][-2].tool_calls[0]["id"] == output["messages"][-1].tool_call_id


def test_an_ensemble_finishes_its_open_chain_and_counts_the_others(resume):
    send, model = resume("ensemble", [thought(2)])
    record = send()["think_twice"]
    assert [(vote["key"], vote["chains"]) for vote in record["votes"]] == [("2", [2, 3, 4]), ("1", [1])]
    assert [(chain_of(prompt), round_of(prompt)) for prompt in model.prompts] == [(4, 2)]


def test_an_ensemble_starts_further_chains_if_its_vote_is_still_open(resume):
    send, model = resume("ensemble", lambda prompt: thought(1 if chain_of(prompt) == 4 else 2))
    assert send()["think_twice"]["votes"][0]["chains"] == [2, 3, 5, 6]
    assert {chain_of(prompt) for prompt in model.prompts} == {4, 5, 6}


@pytest.mark.parametrize("answer", [Command(resume=ACCEPT), by_id(ACCEPT)], ids=["plain", "by id"])
@pytest.mark.parametrize("name", ["graph", "middleware", "runnable", "tool"])
def test_a_pending_review_is_accepted_with_no_model_call(resume, name, answer):
    send, _ = resume(f"{name}-review", [], review=True)
    output = send(answer)
    assert (output["messages"][-1].text, "__interrupt__" in output) == (boxed(2), False)


@pytest.mark.parametrize("name", ["graph", "middleware", "runnable", "tool"])
def test_a_pending_review_takes_an_edit_and_goes_on(resume, name):
    send, model = resume(f"{name}-review", ["5"], review=True)
    assert send(Command(resume={"action": "continue", "answer": "5"}))["messages"][-1].text == "5"
    assert model.prompts[0][-1].text == "Q" + re_ask("5")


def test_the_pending_reviews_of_an_ensemble(resume):
    send, _ = resume("ensemble-review", [], review=True)
    assert send(by_id(ACCEPT))["think_twice"]["votes"] == [{"key": "2", "count": 2, "chains": [1, 2]}]


def test_a_reply_that_was_saved_but_not_judged_is_not_asked_for_again(resume):
    send, _ = resume("graph-unjudged", [], verify=lambda answer, _: answer == boxed(2))
    assert send()["think_twice"]["stop_reason"] == "verified"


def test_a_long_draft_still_needs_three_equal_answers(resume):
    send, model = resume("graph-draft", [cut(), thought(2)], draft=True)
    assert (send()["think_twice"]["stop_reason"], len(model.prompts)) == ("converged", 2)
