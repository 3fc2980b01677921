"""One recorded reply and then another, on tasks beyond maths, with a reader that is always right."""

from collections import Counter

import pytest

from helpers import ROOT, data, read_rows
from real.recordings import Replay, percent, publishers_value
from think_twice.text.json_text import object_in

pytestmark = pytest.mark.real

TASKS = "classify_error finance_maths json_reasoning judge_brackets judge_score react_choice yes_no_facts"


def then_another(pair, round_, *_):
    return pair[round_ > 1]["text"]


def pairs_in(rows):
    """Each reply, followed by the next reply to its question."""
    for replies in (row["replies"] for row in rows):
        yield from zip(replies, [*replies[1:], replies[0]], strict=True)


def outcome(pair, record):
    first, later = pair
    if first["value"] == later["value"]:
        agrees = record["agreement"] == "repeated" and record["answer"] == first["text"].strip()
        return "agreed" if agrees else "missed"
    if record["answer"] == later["text"].strip() or is_unfenced(
        record["answer"], later["text"], first["text"]
    ):
        return "taken"
    return "lost as split" if record["agreement"] == "split" else "lost unseen"


def is_unfenced(answer, later, first):
    """A correction of bare JSON is returned bare."""
    return answer != first.strip() and object_in(answer) is not None and object_in(answer) == object_in(later)


def flaw_of(task, pair):
    """Why no reading could let the later reply replace the first."""
    first, later = (each["text"] for each in pair)
    if task == "finance_maths" and not all("answer is" in text for text in (first, later)):
        return "cut off"  # The publisher's extractor worked out a value that the reply never reached.
    return "no longer JSON" if object_in(first) is not None and object_in(later) is None else None


def shares(name, counts):
    equal = counts["agreed"] + counts["missed"]
    changed, unseen = counts.total() - equal, counts["lost unseen"]
    agreed, lost = counts["agreed"] / equal, (counts["lost as split"] + unseen) / changed
    print(
        f"{name}: {agreed:.1%} of {equal} equal answers agree. "
        f"Of {changed} changed answers, {lost:.1%} are lost, and {unseen / changed:.2%} without `split`."
    )
    return agreed, lost, unseen / changed


@pytest.mark.parametrize("half", [0, 1], ids=["tuned on", "held back"])
def test_equal_answers_agree_and_changed_ones_are_taken(half):
    replay = Replay(then_another, publishers_value)
    every, sound, flawed = Counter(), Counter(), Counter()
    for task in TASKS.split():
        needed_the_reader = []
        for pair in pairs_in(data(f"tasks/{task}.jsonl.gz")[half::2]):
            record = replay(pair)
            found, flaw = outcome(pair, record), flaw_of(task, pair)
            every[found] += 1
            sound[found] += not flaw
            flawed[flaw, found] += bool(flaw)
            needed_the_reader.append("reader" in record["rounds"][0])
        print(f"{task}: {percent(needed_the_reader)}% of {len(needed_the_reader)} replies need the reader")
    agreed, lost, unseen = shares("All pairs", every)
    shares("Without flawed replies", sound)
    print(f"All: {dict(every)}. Flawed: {dict(+flawed)}")
    assert agreed >= 0.85
    assert unseen <= 0.005
    assert lost <= 0.13  # Nearly all of these are under half as long as the first reply, as a remark is.


def test_with_a_right_key_a_changed_answer_is_lost_only_if_it_is_no_longer_json():
    replay = Replay(then_another, key=lambda text: publishers_value(replay.case, text))
    counts = Counter()
    for task in [*TASKS.split(), "rag_finance"]:
        for pair in pairs_in(data(f"tasks/{task}.jsonl.gz")):
            first, later = pair
            # A grade can differ between two copies of one text.
            if first["value"] != later["value"] and first["text"] != later["text"]:
                found = outcome(pair, replay(pair))
                counts[found if found == "taken" else (found, flaw_of(task, pair))] += 1
    print(f"With a right key: {dict(counts)}")
    assert counts.keys() - {("lost as split", "no longer JSON")} == {"taken"}


def test_a_short_remark_is_not_returned_even_if_the_reader_finds_an_answer_in_it():
    replay = Replay(then_another, lambda _, text: max(text.split(), key=len)[:20])
    cases = [case for path in (ROOT / "tests/cases").glob("later-replies*") for case in read_rows(path)]
    short = [c for c in cases if c["kind"] in ("remark", "patch") and 2 * len(c["later"]) < len(c["first"])]
    answers = [replay([{"text": case["first"]}, {"text": case["later"]}])["answer"] for case in short]
    print(f"{len(short)} short remarks and patches")
    assert short
    assert answers == [case["first"] for case in short]
