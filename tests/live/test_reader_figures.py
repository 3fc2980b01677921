"""How well a weak model reads: pairs of recorded replies to one question.

Each list names a pair as a row of its file and two of that row's replies. They were drawn at random from
the rows at odd places, among replies of up to 500 characters of which at least one needs the reader.
The lists are fixed so that the figures of one reader can be compared with another's.

Some rules were written after seeing the readings of reader_pairs.json. If the unseen list shows a fault,
work out the fix on the rows at even places.
"""

import json
import re
from collections import Counter
from pathlib import Path
from statistics import mean

import pytest

from helpers import data
from think_twice import with_think_twice
from think_twice.testing import ScriptedModel

pytestmark = pytest.mark.live


def question_of(row):
    options = zip("ABCDEFGHIJ", row.get("options") or (), strict=False)
    return row["question"] + "".join(f"\n{letter}. {text}" for letter, text in options)


def text_of(reply):
    """Without the benchmark's own marker, which would give the answer away."""
    return re.sub(r"\n#### .*\Z", "", reply["text"], flags=re.S)


@pytest.mark.parametrize(("draw", "least_agreeing"), [("reader_pairs", 50), ("reader_pairs_unseen", 46)])
def test_the_readers_figures(draw, least_agreeing, quick):
    """Each limit stands two pairs under today's figure, to leave room for noise."""
    pairs = json.loads(Path(__file__).with_name(f"{draw}.json").read_text())
    counts = {"equal": Counter(), "different": Counter()}
    calls = []
    for name, places in pairs.items():
        rows = data(f"{name}.jsonl.gz")
        for row, *chosen in places:
            first, second = (rows[row]["replies"][place] for place in chosen)
            model = ScriptedModel([text_of(first), text_of(second)])
            message = with_think_twice(model, reader=quick, max_rounds=2).invoke(question_of(rows[row]))
            record = message.response_metadata["think_twice"]
            truth = "equal" if first["value"] == second["value"] else "different"
            counts[truth][record["agreement"]] += 1
            calls += [each["reader"] for each in record["rounds"] if "reader" in each]
            print(name, row, truth, record["agreement"], [each["key"] for each in record["rounds"]])

    for truth, labels in counts.items():
        print(f"{labels.total()} {truth} pairs: {dict(labels)}")
    tokens_in = mean(each["input_tokens"] for each in calls)
    tokens_out = mean(each["output_tokens"] for each in calls)
    print(f"{len(calls)} calls, with a mean of {tokens_in:.0f} tokens in and {tokens_out:.0f} out")
    assert counts["equal"]["repeated"] >= least_agreeing
    assert counts["different"]["repeated"] == 0
