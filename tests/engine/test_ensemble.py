import json
import threading
import time

import pytest
from langchain_core.caches import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver

from helpers import SECRET_THOUGHT, Crash, boxed, chain_of, cut, reply, round_of, thought, thread
from think_twice import NoAnswerError, ThinkTwiceContext, create_think_twice_ensemble
from think_twice.testing import ScriptedModel

ASK = {"messages": "Q"}


def per_chain(*lines):
    return ScriptedModel(lambda prompt: lines[chain_of(prompt) - 1])


def vote(mode, *lines, **options):
    graph = create_think_twice_ensemble(per_chain(*lines), **{"max_rounds": 1, **options})
    return mode.invoke(graph, ASK)["think_twice"]


@pytest.mark.parametrize(
    ("answers", "options", "winner", "chains", "reason"),
    [
        ("11", {}, "1", 2, "converged"),
        ("1222", {}, "2", 4, "converged"),
        ("12322", {}, "2", 5, "converged"),
        ("111", {"lead": 3}, "1", 3, "converged"),
        ("122", {"max_chains": 3}, "2", 3, "max_chains"),
        ("1112", {"verify": lambda answer, _: answer == "2"}, "2", 4, "verified"),
        ("13", {"agree": lambda a, b: int(a) % 2 == int(b) % 2}, "1", 2, "converged"),
        ("1234", {"token_budget": 2}, "1", 2, "budget"),
    ],
)
def test_it_starts_only_the_chains_that_could_settle_the_vote(mode, answers, options, winner, chains, reason):
    record = vote(mode, *answers, **options)
    assert (record["answer"], len(record["chains"]), record["stop_reason"]) == (winner, chains, reason)


def test_the_record_and_the_one_message(mode):
    graph = create_think_twice_ensemble(per_chain(*map(thought, "1222")))
    output = mode.invoke(graph, ASK)
    record = output["think_twice"]
    assert record["votes"] == [
        {"key": "2", "count": 3, "chains": [2, 3, 4]},
        {"key": "1", "count": 1, "chains": [1]},
    ]
    assert [len(chain["rounds"]) for chain in record["chains"]] == [2] * 4
    assert record["usage"]["output_tokens"] == 16
    assert SECRET_THOUGHT not in json.dumps(record)
    assert [each.content for each in output["messages"]] == ["Q", boxed(2)]
    assert [each.content for each in mode.messages(graph, ASK, subgraphs=True)] == [boxed(2)]


def test_a_tie_goes_to_the_fewest_tokens_and_that_answers_earliest_reply_is_returned(mode):
    lines = [reply("1", 50), reply("2", 90), reply("1", 60), reply("So " + boxed(2), 20)]
    assert vote(mode, *lines, max_chains=4)["answer"] == "2"


def test_a_wave_runs_at_once_and_its_finishing_order_does_not_matter(mode):
    together = threading.Barrier(2, timeout=30)

    def script(prompt):
        together.wait()
        time.sleep(0.05 * (chain_of(prompt) == 1))
        return str(chain_of(prompt))

    graph = create_think_twice_ensemble(ScriptedModel(script), max_chains=2, max_rounds=1)
    assert [chain["answer"] for chain in mode.invoke(graph, ASK)["think_twice"]["chains"]] == ["1", "2"]


def test_chains_without_an_answer_abstain(mode):
    record = vote(mode, OSError("down"), cut(), "1", "1")
    assert [chain["answer"] for chain in record["chains"]] == [None, None, "1", "1"]
    with pytest.raises(NoAnswerError, match="down") as raised:
        vote(mode, *[OSError("down")] * 2, max_chains=2)
    assert len(raised.value.record["chains"]) == 2


def test_a_refusal_is_not_asked_eight_times(mode):
    record = vote(mode, *[reply("I cannot help.", finish="refusal")] * 2)
    assert (record["answer"], record["stop_reason"]) == (None, "refused")


def test_prose_cannot_be_voted_on(mode):
    record = vote(mode, "A long essay. " * 20, "A shorter essay. " * 12)
    assert (record["stop_reason"], record["answer"][:6]) == ("incomparable", "A long")
    record = vote(mode, "I do not know.", *(f"Essay {n} goes on. " * 12 for n in range(7)))
    assert (record["stop_reason"], len(record["chains"])) == ("incomparable", 2)


def test_the_chains_share_the_budget(mode):
    model = ScriptedModel(lambda prompt: reply(f"{chain_of(prompt)}{round_of(prompt)}", 100))
    record = mode.invoke(create_think_twice_ensemble(model, token_budget=400), ASK)["think_twice"]
    assert (record["usage"]["output_tokens"], record["stop_reason"]) == (400, "budget")


def test_a_cache_does_not_fake_agreement(mode):
    model = ScriptedModel(["1", "2", "3", "4"], cache=InMemoryCache())
    graph = create_think_twice_ensemble(model, max_chains=4, max_rounds=1)
    assert len(mode.invoke(graph, ASK)["think_twice"]["votes"]) == 4


def test_a_resumed_run_repeats_no_finished_round_and_the_next_turn_starts_afresh(mode):
    crashes = [Crash()]

    def script(prompt):
        if (chain_of(prompt), round_of(prompt)) == (2, 2) and crashes:
            time.sleep(0.3)
            return crashes.pop()
        return str(len(prompt))

    model = ScriptedModel(script)
    graph = create_think_twice_ensemble(model, max_rounds=4, checkpointer=InMemorySaver())
    with pytest.raises(Crash):
        mode.invoke(graph, ASK, thread())
    assert mode.invoke(graph, None, thread())["think_twice"]["answer"] == "1"
    asked = sorted((chain_of(prompt), round_of(prompt)) for prompt in model.prompts)
    assert asked == [(1, 1), (1, 2), (2, 1), (2, 2), (2, 2)]
    record = mode.invoke(graph, ASK, thread(), context=ThinkTwiceContext(max_rounds=1))["think_twice"]
    assert [(chain["answer"], len(chain["rounds"])) for chain in record["chains"]] == [("3", 1)] * 2


def test_any_number_of_chains_and_rounds_fits_the_recursion_limit_of_a_batch():
    graph = create_think_twice_ensemble(ScriptedModel(lambda prompt: cut()), lead=1, max_rounds=12)
    with pytest.raises(NoAnswerError, match="96 rounds"):
        graph.batch([ASK])


@pytest.mark.parametrize("options", [{"max_chains": 0}, {"lead": True}, {"draft": True}])
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        create_think_twice_ensemble(ScriptedModel([]), **options)


def test_ask_with_chains(command, wire):
    result = command("ask", "Q", "--chains", 5, "--max-rounds", 1, *wire.play(list("1222")).flags)
    assert result.stdout == "2\n"
    assert "Chain 4, round 1: 2" in result.stderr
    assert "Votes: 2 (3), 1 (1)" in result.stderr
