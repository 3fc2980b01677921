"""The loop, the vote and their labels, on public recordings of real reasoning models."""

from statistics import fmean

import pytest

from helpers import boxed, data, recorded, reply
from real.recordings import Replay, by_label, percent
from think_twice import same_answer, strip_reasoning

pytestmark = pytest.mark.real


def score(name, script, rows, **options):
    """The accuracy, the mean tokens, and how right each label is."""
    records = list(map(Replay(script, **options), rows))
    grades = [
        same_answer(r["answer"] or "", boxed(row["gold"])) for r, row in zip(records, rows, strict=True)
    ]
    tokens, labels = fmean(each["usage"]["output_tokens"] for each in records), by_label(records, grades)
    print(f"{name}, {options}: {percent(grades)}% right, {tokens:,.0f} tokens, {labels}")
    return percent(grades), tokens, {label: each["right"] for label, each in labels.items()}


def test_the_default_stop_keeps_the_accuracy_of_four_rounds_for_fewer_tokens():
    def script(chain, round_, *_):
        return recorded(chain["rounds"][round_ - 1]["answer"], chain["rounds"][round_ - 1]["tokens"])

    chains = [row for row in data("trajectories_aime.jsonl") if row["method"] == "post_think"]
    settings = {"max_rounds": 1}, {"converge_after": 2}, {"max_rounds": 4, "converge_after": None}, {}
    *_, fixed, (accuracy, tokens, right) = (score("AIME", script, chains, **each) for each in settings)
    assert accuracy >= max(69.5, fixed[0] - 1)
    assert tokens <= 0.87 * fixed[1]
    assert right["repeated"] > right["split"]


@pytest.mark.parametrize("name", ["samples_aime.jsonl", "samples_gpqa_diamond.jsonl.gz"])
def test_the_vote_keeps_the_accuracy_of_a_vote_of_eight_for_half_the_tokens(name):
    def script(row, _round, chain, _role):
        return recorded(row["answers"][chain - 1], row["tokens"][chain - 1])

    rows, settings = data(name), [{"max_chains": 1}, {"max_chains": 8, "lead": 8}, {"max_chains": 8}]
    _, eight, (accuracy, tokens, right) = (score(name, script, rows, max_rounds=1, **s) for s in settings)
    assert accuracy >= eight[0] - 1
    assert tokens <= 0.55 * eight[1]
    assert right["unanimous"] > right["settled"] > right["split"]


def test_without_a_reader_a_full_vote_picks_a_better_sentence_than_the_shortest_or_any():
    def script(replies, _round, chain, _role):
        return replies[chain - 1]["text"]

    rows = [row["replies"] for row in data("answers_qa.jsonl.gz")]
    grades = [{each["text"].strip(): each["correct"] for each in replies} for replies in rows]
    scores = {
        "shortest": percent(each[min(filter(None, each), key=len)] for each in grades),
        "first": percent(replies[0]["correct"] for replies in rows),
        "any": percent(each["correct"] for replies in rows for each in replies),
    }
    for name, lead in ("all five", 5), ("the default", 2):
        vote = Replay(script, max_chains=5, lead=lead, max_rounds=1, reader=False)
        scores[name] = percent(grade[vote(row)["answer"]] for row, grade in zip(rows, grades, strict=True))
    print(f"{len(rows)} questions: {scores}")
    assert scores["all five"] > scores["any"] + 2 > scores["shortest"]
    assert scores["the default"] >= scores["first"]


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
