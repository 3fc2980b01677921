"""The loop and its text rules, on public recordings of real reasoning models."""

import pytest

from helpers import boxed, chain_of, data, recorded, reply
from think_twice import (
    NoAnswerError,
    create_think_twice,
    create_think_twice_ensemble,
    same_answer,
    strip_reasoning,
)
from think_twice.testing import ScriptedModel

pytestmark = pytest.mark.real


def replay(chains, **options):
    right = tokens = 0
    for chain in chains:
        model = ScriptedModel([recorded(each["answer"], each["tokens"]) for each in chain["rounds"]])
        try:
            record = create_think_twice(model, **options).invoke({"messages": "Q"})["think_twice"]
        except NoAnswerError as error:
            record = error.record
        right += record["answer"] == boxed(chain["gold"])
        tokens += record["usage"]["output_tokens"]
    return 100 * right / len(chains), tokens / len(chains)


def test_the_default_stop_keeps_the_accuracy_of_four_rounds_for_fewer_tokens():
    chains = [row for row in data("trajectories_aime.jsonl") if row["method"] == "post_think"]
    fixed, default = replay(chains, max_rounds=4, converge_after=None), replay(chains)
    print(f"one round {replay(chains, max_rounds=1)}, two equal {replay(chains, converge_after=2)}")
    print(f"four rounds {fixed}, default {default}, token share {default[1] / fixed[1]:.3f}")
    assert default[0] >= fixed[0] - 1
    assert default[1] <= 0.87 * fixed[1]


def vote(rows, **options):
    """Each question's first eight samples, as the replies of chains 1 to 8."""
    right = tokens = 0

    def script(prompt):
        row, sample = rows[int(prompt[0].text)], chain_of(prompt) - 1
        return recorded(row["answers"][sample], row["tokens"][sample])

    graph = create_think_twice_ensemble(ScriptedModel(script), max_rounds=1, **options)
    for index, row in enumerate(rows):
        try:
            record = graph.invoke({"messages": str(index)})["think_twice"]
        except NoAnswerError as error:
            record = error.record
        right += same_answer(record["answer"] or "", boxed(row["gold"]))
        tokens += record["usage"]["output_tokens"]
    return 100 * right / len(rows), tokens / len(rows)


@pytest.mark.parametrize("name", ["samples_aime.jsonl", "samples_gpqa_diamond.jsonl.gz"])
def test_the_ensemble_keeps_the_accuracy_of_a_vote_of_eight_for_half_the_tokens(name):
    rows = data(name)
    eight, default = vote(rows, lead=8), vote(rows)
    print(f"{name}: one sample {vote(rows, max_chains=1)}, vote of eight {eight}, default {default}")
    assert default[0] >= eight[0] - 1
    assert default[1] <= 0.55 * eight[1]


@pytest.mark.parametrize("name", ["aime", "math500", "choice", "code"])
def test_no_real_answer_holds_reasoning_and_none_is_lost(name):
    rows = [row for row in data(f"replies_{name}.jsonl.gz") if "s1.1" not in row["model"]]
    for row in rows:
        was_cut = name != "code" and not row["has_think_close"]
        answer = strip_reasoning(reply(row["reply"], finish="length" if was_cut else "stop")).answer
        *earlier, last = row["reply"].split("</think>")
        if was_cut:
            assert answer is None
        elif len(earlier) < 2:
            assert answer == (last.strip() or None)
        else:  # Text between two blocks of reasoning is answer too.
            between = [part.partition("<think>")[0].strip() for part in earlier[1:] if "<think>" in part]
            assert answer == "\n\n".join([*between, last.strip()])
    print(f"{name}: {len(rows)} replies")
