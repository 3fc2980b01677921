"""Whether a blind sample finds more mistakes when it sees the labels in reverse order."""

import random
from collections import Counter

import pytest

from helpers import data
from think_twice import NoAnswerError, load_model, with_think_twice

pytestmark = pytest.mark.live
ROWS = 136  # About a quarter lack a label in some reply, which leaves about a hundred to compare.
LONGEST = 130  # Characters of a problem. Longer ones take this model too long.
SYSTEM = "Name the subject of the maths problem. Do not solve it. Reply with the label line alone."


def test_the_reversed_order_on_the_subjects_of_math_500(url):
    problems = data("benchmark_math500.jsonl")
    labels = sorted({each["subject"] for each in problems})
    rows = random.Random(0).sample([each for each in problems if len(each["problem"]) <= LONGEST], ROWS)
    model = load_model(
        "smollm3", base_url=url, max_tokens=24, chat_template_kwargs={"enable_thinking": False}
    )
    alone = with_think_twice(model, labels=labels, max_rounds=1, reader=False)
    with_opinion = with_think_twice(model, labels=labels, max_rounds=1, reader=False, second_opinion=True)

    counts = Counter()
    for row in rows:
        question = [("system", SYSTEM), ("user", row["problem"])]
        same, first, reverse = (
            each["key"] for runnable in (alone, with_opinion) for each in rounds_of(runnable, question)
        )
        if None in (same, first, reverse):
            counts["without a label"] += 1
            continue
        verdict = "right" if first == row["subject"] else "wrong"
        counts[verdict] += 1
        counts[f"{verdict}, disputed in the same order"] += same != first
        counts[f"{verdict}, disputed in reverse order"] += reverse != first
        counts[f"{verdict}, disputed in both"] += same != first and reverse != first
    print(*sorted(counts.items()), sep="\n")
    assert counts["wrong, disputed in reverse order"] > counts["wrong, disputed in the same order"]


def rounds_of(runnable, question):
    try:
        return runnable.invoke(question).response_metadata["think_twice"]["rounds"]
    except NoAnswerError as error:  # It began to solve the problem, and was cut off.
        return error.record["rounds"]
