"""Half-done runs and pending reviews of releases 0.2 and 0.3. The files must never be made again."""

import pytest
from langgraph.types import Command

import released
from helpers import Crash, boxed, calls, chain_of, cut, re_ask, round_of, thought
from released import ACCEPT, ONE_CHAIN, by_id, rounds, texts


@pytest.fixture(params=["0.2", "0.3"])
def resume(request, mode, tmp_path):
    def load(name, script, /, **options):
        model = released.scripted(script)
        return released.reopened(request.param, name, model, mode, tmp_path, **options), model

    return load


@pytest.mark.parametrize("name", ONE_CHAIN)
def test_a_run_that_died_in_round_three_pays_only_for_round_three(resume, name):
    send, model = resume(name, [Crash(), thought(2)])
    with pytest.raises(Crash):
        send()
    assert (texts(send())[-1], rounds(model)) == (boxed(2), [3, 3])
    assert {prompt[-1].text for prompt in model.prompts} == {"Q" + re_ask(boxed(2))}


@pytest.mark.parametrize(
    ("name", "options"),
    [("runnable", {}), ("runnable-named", {"name": "solver"}), ("runnable-same-question", {})],
)
def test_each_of_two_runs_in_a_node_keeps_its_own_rounds(resume, name, options):
    send, model = resume(name, [thought(2)], **options)
    assert (texts(send())[2:], rounds(model)) == ([boxed(7), boxed(2)], [3])


def test_a_verifiers_verdicts_are_not_asked_for_again(resume):
    verifier = released.Verifier()
    send, model = resume("runnable-verified", [thought(3)], verify=verifier)
    assert (texts(send())[-1], rounds(model), verifier.seen) == (boxed(3), [3], [boxed(3)])
    assert "Too small." in model.prompts[0][-1].text


@pytest.mark.parametrize("script", [[calls("Total", value=2)], [cut(), cut()]])
def test_a_structured_answer_comes_back_as_its_object(resume, script):
    send, model = resume("structured", script)
    output = send()
    assert (output["structured_response"], rounds(model)) == (released.Total(value=2), [3, 4][: len(script)])
    assert output["messages"][-2].tool_calls[0]["id"] == output["messages"][-1].tool_call_id


@pytest.mark.parametrize(("edit", "value"), [({}, 2), ({"answer": '{"value": 9}'}, 9)])
def test_the_pending_review_of_a_structured_answer(resume, edit, value):
    send, model = resume("structured-review", [], review=True)
    output = send(Command(resume=ACCEPT | edit))
    assert (output["structured_response"], model.prompts) == (released.Total(value=value), [])


def test_a_later_middlewares_update_comes_with_the_answer(resume):
    send, model = resume("noting", [thought(2)])
    output = send()
    assert (texts(output)[-1], output["noted"], rounds(model)) == (boxed(2), thought(2), [3])


@pytest.mark.parametrize("name", ["graph", "middleware"])
def test_a_limit_that_the_run_lowered_still_holds(resume, name):
    send, model = resume(f"{name}-limits", [thought(3)], max_rounds=8)
    assert (texts(send())[-1], rounds(model)) == (boxed(3), [3])


def test_a_draft_stays_round_one(resume):
    send, model = resume("graph-draft", [thought(2)], draft=True)
    assert (texts(send())[-1], rounds(model)) == (boxed(2), [3])
    assert [each.text for each in model.prompts[0]] == ["Q" + re_ask(boxed(2))]


def test_a_reply_that_was_saved_but_not_judged_is_not_asked_for_again(resume):
    verifier = released.Verifier()
    send, model = resume("graph-unjudged", [], verify=verifier)
    assert (texts(send())[-1], model.prompts, verifier.seen) == (boxed(3), [], [boxed(3)])


def test_a_run_that_stopped_before_its_re_ask(resume):
    send, model = resume("graph-before-re-ask", [thought(1)])
    assert texts(send())[-1] == boxed(1)
    assert [prompt[-1].text for prompt in model.prompts] == ["Q" + re_ask(boxed(1))]


@pytest.mark.parametrize("answer", [Command(resume=ACCEPT), by_id(ACCEPT)], ids=["plain", "by id"])
@pytest.mark.parametrize("review", ["review", "second-review"])
@pytest.mark.parametrize("name", ONE_CHAIN)
def test_a_pending_review_is_accepted_with_no_model_call(resume, name, review, answer):
    send, model = resume(f"{name}-{review}", [], review=True)
    assert (texts(send(answer))[-1], model.prompts) == (boxed(2), [])


@pytest.mark.parametrize(("review", "next_round"), [("review", 2), ("second-review", 3)])
@pytest.mark.parametrize("name", ONE_CHAIN)
def test_a_pending_review_takes_an_edit_and_goes_on(resume, name, review, next_round):
    send, model = resume(f"{name}-{review}", [thought(9)], review=True)
    output = send(Command(resume={"action": "continue", "answer": boxed(9)}))
    assert (texts(output)[-1], rounds(model)) == (boxed(9), [next_round])
    assert model.prompts[0][-1].text == "Q" + re_ask(boxed(9))


@pytest.mark.parametrize(("name", "left"), [("ensemble-review", 2), ("ensemble-second-review", 1)])
def test_the_pending_reviews_of_an_ensemble(resume, name, left):
    send, model = resume(name, [], review=True, max_rounds=4)
    *_, output = [send(by_id(ACCEPT)) for _ in range(left)]
    assert (texts(output)[-1], output["think_twice"]["votes"][0]["chains"]) == (boxed(2), [1, 2])
    assert model.prompts == []


@pytest.mark.parametrize(("name", "options"), [("ensemble", {}), ("middleware-vote", {"max_chains": 8})])
def test_a_vote_finishes_its_open_chain_and_counts_the_others(resume, name, options):
    send, model = resume(name, [thought(2)], **options)
    assert texts(send())[-1] == boxed(2)
    assert [(chain_of(prompt), round_of(prompt)) for prompt in model.prompts] == [(4, 2)]


def test_a_vote_starts_further_chains_if_it_is_still_open(resume):
    send, model = resume("ensemble", lambda prompt: thought(1 if chain_of(prompt) == 4 else 2))
    assert sorted(send()["think_twice"]["votes"][0]["chains"]) == [2, 3, 5, 6]
    assert set(map(chain_of, model.prompts)) == {4, 5, 6}


def test_a_race_counts_the_chains_that_had_finished(resume):
    send, model = resume("ensemble-race", lambda _: thought(2), parallel=3, max_rounds=1)
    output = send()
    winners, losers = output["think_twice"]["votes"]
    assert (texts(output)[-1], 2 in winners["chains"], losers["chains"]) == (boxed(2), True, [1])
    assert min(map(chain_of, model.prompts)) > 2


def test_a_race_that_was_won_does_not_start_its_losers_again(resume):
    send, model = resume("runnable-race", lambda _: thought(2), parallel=3, max_rounds=1)
    assert texts(send())[2:] == [boxed(7), boxed(2)]
    assert {(prompt[-1].text, chain_of(prompt)) for prompt in model.prompts} == {("Q", 3)}
