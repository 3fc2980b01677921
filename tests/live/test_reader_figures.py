"""How well a weak model reads: pairs of recorded replies, of which no rule reads one or both."""

import os
import random
import re
from collections import Counter
from itertools import combinations

import pytest

from helpers import data
from think_twice import with_think_twice
from think_twice.testing import ScriptedModel
from think_twice.text.layout import plain_text
from think_twice.text.values import value_by_rule

pytestmark = pytest.mark.live
FILES = [f"tasks/{name}" for name in ("classify_error", "yes_no_facts", "judge_score", "react_choice")]
FILES += ["answers_worked", "answers_choice"]
PAIRS_OF_A_KIND = 12
LONGEST = 500  # Characters of a reply. Longer ones take this model too long.
# The prompt was tuned on the questions at even places.
HALF = int(os.environ.get("READER_HALF", 1))


def pairs(name, are_equal):
    """At most one for each question."""
    found = []
    for row in data(f"{name}.jsonl.gz")[HALF::2]:
        options = (
            f"\n{letter}. {text}"
            for letter, text in zip("ABCDEFGHIJ", row.get("options") or (), strict=False)
        )
        question = row["question"] + "".join(options)
        # The benchmark's own marker would give the answer away.
        replies = [
            (re.sub(r"\n#### .*\Z", "", each["text"], flags=re.S), each["value"]) for each in row["replies"]
        ]
        usable = [
            (question, a, b)
            for (a, first), (b, second) in combinations(replies, 2)
            if (first == second) == are_equal
            and max(len(a), len(b)) <= LONGEST
            and plain_text(a) != plain_text(b)
            and None in (value_by_rule(a, question), value_by_rule(b, question))
        ]
        found += usable[:1]
    return random.Random(0).sample(found, min(PAIRS_OF_A_KIND, len(found)))


def test_the_readers_figures(quick):
    counts, calls = Counter(), []
    for name in FILES:
        for are_equal in (True, False):
            for question, *replies in pairs(name, are_equal):
                message = with_think_twice(ScriptedModel(replies), reader=quick, max_rounds=2).invoke(
                    question
                )
                record = message.response_metadata["think_twice"]
                counts[name, are_equal, record["agreement"]] += 1
                calls += [each["reader"] for each in record["rounds"] if "reader" in each]
            print(
                name,
                "equal" if are_equal else "different",
                {k[2]: n for k, n in counts.items() if k[:2] == (name, are_equal)},
            )

    def total(are_equal, *labels):
        return sum(
            n
            for (_, equal, label), n in counts.items()
            if equal == are_equal and label in (labels or [label])
        )

    print(f"Equal pairs: {total(True, 'repeated')} of {total(True)} agree; split: {total(True, 'split')}")
    print(
        f"Different pairs: {total(False, 'repeated')} of {total(False)} agree; split: {total(False, 'split')}"
    )
    tokens = [
        round(sum(each[kind] for each in calls) / len(calls)) for kind in ("input_tokens", "output_tokens")
    ]
    print(f"{len(calls)} calls, with a mean of {tokens[0]} tokens in and {tokens[1]} out")
    assert total(True) + total(False) >= 120
    assert total(False, "repeated") < total(True, "repeated") / 4
