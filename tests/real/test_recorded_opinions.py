"""What a second opinion and escalating are worth, on public recordings."""

import json
from functools import cache
from itertools import permutations
from statistics import fmean

import pytest

from helpers import boxed, data, recorded
from real.recordings import Replay, by_label, percent
from think_twice.testing import ScriptedModel

pytestmark = pytest.mark.real

CHEAP, STRONG = "gpt-oss-20b", "Qwen3-30B-A3B-Thinking-2507"
DRAWS = 20


def test_a_second_opinion_seldom_lets_a_wrong_answer_through_as_unanimous():
    def script(pair, round_, _chain, role):
        found = pair[role == "second_opinion"]["rounds"][round_ - 1]
        return recorded(found["answer"], found["tokens"])

    def figures(name, trusted, cases, **options):
        records = list(map(Replay(script, **options), cases))
        grades = [each["answer"] == boxed(case[0]["gold"]) for each, case in zip(records, cases, strict=True)]
        let_through = percent(
            each["agreement"] == trusted and not grade for each, grade in zip(records, grades, strict=True)
        )
        tokens = fmean(each["usage"]["output_tokens"] for each in records)
        print(f"{name}: {percent(grades)}% right, {tokens:,.0f} tokens, {let_through}% wrong but {trusted}")
        print(by_label(records, grades))
        return percent(grades), tokens, let_through

    chains = [row for row in data("trajectories_aime.jsonl") if row["method"] == "post_think"]
    pairs = []
    for chain in chains:  # Three opinions for each, so that all chains weigh the same.
        same = [each for each in chains if each["problem_id"] == chain["problem_id"]]
        pairs += [(chain, same[(same.index(chain) + step) % len(same)]) for step in (1, 2, 3)]
    assert not any(chain is other for chain, other in pairs)
    accuracy, tokens, _ = figures("The default", "repeated", pairs[::3])
    ours = figures("A second opinion", "unanimous", pairs, second_opinion=True)
    assert ours[0] >= accuracy - 1
    assert ours[1] <= 1.2 * tokens
    assert ours[2] <= 3.5


def escalating(name, draws):
    """Each draw is the right answer, two samples of the cheap model, and one of the strong."""
    roles = {None: 1, "second_opinion": 2, "escalation": 3}
    replay = Replay(
        lambda draw, _round, _chain, role: recorded(draw[roles[role]], 1), escalate_to=ScriptedModel
    )
    runs = [*zip(draws, map(cache(replay), draws), strict=True)]  # Most draws are alike.
    cheap, strong = (percent(draw[place] == draw[0] for draw in draws) for place in (1, 3))
    ours = percent(record["answer"] == boxed(draw[0]) for draw, record in runs)
    calls = percent(record["rounds"][-1].get("role") == "escalation" for _, record in runs)
    disputed = percent(record["agreement"] != "unanimous" for draw, record in runs if draw[1] != draw[0])
    print(
        f"{name}, {len(draws)} draws: cheap {cheap}, strong {strong}, escalating {ours}, with {calls}% of "
        f"the strong model's calls. The cheap model disputes {disputed}% of its wrong answers."
    )
    return cheap, strong, ours, calls


@pytest.mark.parametrize("name", ["samples_aime.jsonl", "samples_gpqa_diamond.jsonl.gz"])
def test_escalating_matches_the_strong_model_with_a_third_of_its_calls(name):
    rows = data(name)
    strong_answers = {row["problem_id"]: row["answers"] for row in rows if row["model"] == STRONG}
    draws = [
        (row["gold"], *row["answers"][2 * n : 2 * n + 2], strong_answers[row["problem_id"]][n])
        for row in rows
        if row["model"] == CHEAP
        for n in range(DRAWS)
    ]
    _, strong, ours, calls = escalating(name, draws)
    assert ours >= strong - 1.5
    assert calls <= 37


def test_escalating_falls_short_where_the_cheap_model_repeats_its_mistakes():
    draws = []
    for row in data("samples_dates.jsonl.gz"):
        cheap, strong = row["samples"]["gpt35_cot"], row["samples"]["gpt4_cot"]
        draws += [(row["gold"], *cheap[2 * n : 2 * n + 2], strong[n % 3]) for n in range(9)]
    cheap, strong, ours, _ = escalating("dates", draws)
    assert cheap + 10 < ours < strong - 5


@pytest.mark.parametrize("judge", ["o1-mini", "claude-3-haiku"])
def test_a_judge_disputes_only_some_of_its_own_wrong_verdicts(judge):
    def script(replies, _round, _chain, role):
        """The second opinion saw the two candidates in the other order."""
        verdict = replies[bool(role)]["value"]
        return "tie" if "=" in verdict else "first" if (verdict[0] == "A") != bool(role) else "second"

    replay = Replay(script, second_opinion=True, max_rounds=1, labels=["first", "second", "tie"])
    disputed = {True: [], False: []}
    for row in data("tasks/judge_brackets.jsonl.gz"):
        if row["replies"][0]["model"].startswith(judge):
            record = replay(sorted(row["replies"], key=lambda each: each["model"]))
            is_right = record["key"] == ("first" if row["gold"] == "A>B" else "second")
            disputed[is_right].append(record["agreement"] != "unanimous")
    wrong, right = percent(disputed[False]), percent(disputed[True])
    print(f"{judge} disputes {wrong}% of {len(disputed[False])} wrong verdicts, and {right}% of the right.")
    assert 0 < wrong < 80


@pytest.mark.parametrize(("other", "least"), [("gpt-4.1", 40), ("gemini-2.5-flash", 70)])
def test_a_second_opinion_flags_the_wrong_fields_of_an_object(other, least):
    main = "gpt-4.1"
    replay = Replay(
        lambda pair, _round, _chain, role: json.dumps(pair[bool(role)]["object"]),
        second_opinion=main == other or ScriptedModel,
        max_rounds=1,
    )
    fields = []
    for row in data("objects_cards.jsonl.gz"):
        paths = [f"{part}.{name}" for part, members in row["gold"].items() for name in members]
        for pair in permutations(row["replies"], 2):
            if [each["model"] for each in pair] == [main, other] and pair[1]["run"] == pair[0]["run"] % 3 + 1:
                disputed = set(replay(pair)["disputed"])
                fields += [(p not in pair[0]["wrong"], bool(disputed & {p, p.split(".")[0]})) for p in paths]
    wrong, right = (percent(flag for grade, flag in fields if grade == each) for each in (False, True))
    before, agreed = percent(grade for grade, _ in fields), percent(g for g, flag in fields if not flag)
    print(
        f"{main} with {other}: {before}% of {len(fields)} fields are right, and {agreed}% of the agreed. "
        f"Flagged: {wrong}% of the wrong, {right}% of the right."
    )
    assert wrong >= least
    assert agreed > before
