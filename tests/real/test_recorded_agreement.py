"""What `agreement`, the vote's choice of sentence and `confirm_tools` are worth, on public recordings."""

from collections import Counter, defaultdict
from statistics import fmean

import pytest
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool

from helpers import boxed, chain_of, data, recorded, reply, round_of
from think_twice import NoAnswerError, ThinkTwiceMiddleware, create_think_twice, create_think_twice_ensemble
from think_twice.testing import ScriptedModel

pytestmark = pytest.mark.real


def record_of(graph, index):
    try:
        return graph.invoke({"messages": f"{index}"})["think_twice"]
    except NoAnswerError as error:
        return error.record


def row_of(rows, prompt):
    return rows[int(prompt[0].text.split()[0])]


def accuracy_by_agreement(name, graph, rows):
    grades = defaultdict(list)
    for index, row in enumerate(rows):
        record = record_of(graph, index)
        grades[record["agreement"]].append(record["answer"] == boxed(row["gold"]))
    for label, each in grades.items():
        print(f"{name}, {label}: {100 * fmean(each):.1f}% right, {len(each)} of {len(rows)}")
    return {label: fmean(each) for label, each in grades.items()}


def test_agreement_ranks_the_answers_of_a_vote():
    def script(prompt):
        row, sample = row_of(rows, prompt), chain_of(prompt) - 1
        return recorded(row["answers"][sample], row["tokens"][sample])

    rows = data("samples_aime.jsonl")
    right = accuracy_by_agreement(
        "vote", create_think_twice_ensemble(ScriptedModel(script), max_rounds=1), rows
    )
    assert right["unanimous"] > 0.9 > right["settled"] > 0.5 > right["split"]


def test_agreement_ranks_the_answers_of_one_chain():
    def script(prompt):
        round_ = row_of(rows, prompt)["rounds"][round_of(prompt) - 1]
        return recorded(round_["answer"], round_["tokens"])

    rows = [row for row in data("trajectories_aime.jsonl") if row["method"] == "post_think"]
    right = accuracy_by_agreement("one chain", create_think_twice(ScriptedModel(script)), rows)
    assert right["unanimous"] > right["settled"] > right["split"]


def test_the_vote_picks_a_better_sentence_than_the_shortest_or_any():
    def script(prompt):
        return row_of(rows, prompt)["replies"][chain_of(prompt) - 1]["text"]

    rows, scores = data("answers_qa.jsonl.gz"), defaultdict(list)
    votes = {
        "all five": create_think_twice_ensemble(ScriptedModel(script), max_chains=5, lead=5, max_rounds=1),
        "the default": create_think_twice_ensemble(ScriptedModel(script), max_chains=5, max_rounds=1),
    }
    for index, row in enumerate(rows):
        grades = {each["text"].strip(): each["correct"] for each in row["replies"]}
        for name, graph in votes.items():
            record = record_of(graph, index)
            scores[name].append(grades[record["answer"]])
        scores["any of those that the default asked"].append(
            fmean(each["correct"] for each in row["replies"][: len(record["chains"])])
        )
        scores["shortest"].append(grades[min(filter(None, grades), key=len)])
        scores["any"].append(fmean(each["correct"] for each in row["replies"]))
    means = {name: round(100 * fmean(each), 1) for name, each in scores.items()}
    print(f"{len(rows)} questions: {means}")
    assert means["all five"] > means["any"] + 2 > means["shortest"]
    assert means["the default"] >= means["any of those that the default asked"]


def outcome_of_calls(row, first, second):
    """Whether the agent runs the first reply's calls, when its second look gives the second reply."""

    def script(prompt):
        calls = (first, second)[round_of(prompt) - 1]["calls"] if prompt[-1].type != "tool" else []
        if any(each.type == "tool" for each in prompt) or not calls:
            return "I cannot."
        return reply("", tool_calls=[{**call, "id": str(n)} for n, call in enumerate(calls)])

    ran = []
    tools = [
        StructuredTool(name=each["name"], args_schema=each["parameters"], func=lambda **_: ran.append(1))
        for each in row["tools"]
    ]
    ours = ThinkTwiceMiddleware(
        confirm_tools=[each.name for each in tools], max_rounds=2, when=lambda _: False
    )
    create_agent(ScriptedModel(script), tools, middleware=[ours]).invoke({"messages": "Q"})
    return bool(ran)


def test_a_second_look_disputes_most_wrong_calls():
    counts = Counter()
    for index, row in enumerate(data("answers_calls.jsonl.gz")):
        replies, names = row["replies"], {each["name"] for each in row["tools"]}
        for place in (
            index,
            index + 3,
        ):  # Each model takes its turn to be first, with every other one second.
            first, second = replies[place % 7], replies[(place + 1 + index // 7 % 6) % 7]
            if first["calls"] and {call["name"] for call in first["calls"]} <= names:
                counts[first["correct"], outcome_of_calls(row, first, second)] += 1
    right = counts[True, True] + counts[True, False]
    right_if_run = counts[True, True] / (counts[True, True] + counts[False, True])
    disputed = {ok: counts[ok, False] / (counts[ok, False] + counts[ok, True]) for ok in (True, False)}
    print(
        f"{counts.total()} proposals, {100 * right / counts.total():.1f}% right. "
        f"Confirmed: {100 * right_if_run:.1f}% right. Disputed: {100 * disputed[False]:.1f}% of the wrong, "
        f"{100 * disputed[True]:.1f}% of the right. {dict(counts)}"
    )
    assert right_if_run > 0.95
    assert disputed[False] > 0.75
