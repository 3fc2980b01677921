"""Comparing and grading, on public recordings of real models."""

import re
from itertools import combinations

import pytest

from eval_runs import grades
from helpers import boxed, data, reply
from think_twice import same_answer, strip_reasoning
from think_twice.text.values import value_by_rule

pytestmark = pytest.mark.real


def without_markers(text):
    """Cut off a closing `#### 18` or `Final answer:`, and leave a marker inside a sentence out."""
    text = re.sub(r"(?i)\n[^\n]{0,6}final answer\W*:[^\n]*\Z", "", text.rstrip())
    text = re.sub(r"(?<=[.\n])\s*(?:Answer: *)?####[^\n]*(?:\nThe answer is:[^\n]*)?\s*\Z", "", text)
    return re.sub("#### ?", "", text)


def key_by_rule(text):
    value = value_by_rule(text, "")
    return value and value.key


def fenced(text):
    return f"```sql\n{text}\n```"


@pytest.mark.parametrize(
    ("name", "label", "shown", "least"),
    [
        ("worked.jsonl.gz", "value", str, 0.85),
        ("worked.jsonl.gz", "value", without_markers, 0.70),
        ("choice.jsonl.gz", "value", str, 0.95),
        ("sql.jsonl", "result_id", fenced, 0.14),
        ("sql.jsonl", "result_id", str, 0.14),
        ("qa.jsonl.gz", "correct", str, 0),  # Only a right reply beside a wrong one is known to differ.
    ],
)
def test_replies_to_one_problem_match_as_labelled(name, label, shown, least):
    matches = {True: [], False: []}
    for row in data(f"answers_{name}"):
        for a, b in combinations(row["replies"], 2):
            matches[a[label] == b[label]].append(same_answer(shown(a["text"]), shown(b["text"])))
    true, false = matches[True], matches[False]
    print(f"{name}, {shown.__name__}: true {sum(true)} of {len(true)}, false {sum(false)} of {len(false)}")
    assert sum(true) >= least * len(true)
    assert sum(false) < 0.005 * len(false)


def test_no_false_match_on_real_answer_pairs():
    pairs = data("answer_pairs_math500.jsonl")
    matched = [pair for pair in pairs if same_answer(boxed(pair["gold"]), boxed(pair["answer"]))]
    print(f"{len(matched)} of {sum(pair['correct'] for pair in pairs)} true matches, in {len(pairs)} pairs")
    assert len(matched) >= 191
    assert [pair for pair in matched if not pair["correct"]] == []


def test_the_loops_rules_make_no_false_match_on_real_answer_pairs():
    pairs = data("answer_pairs_math500.jsonl")
    keys = [(pair, key_by_rule(boxed(pair["gold"])), key_by_rule(boxed(pair["answer"]))) for pair in pairs]
    matched = [pair for pair, a, b in keys if a and a == b]
    print(f"{len(matched)} true matches by rule")
    assert len(matched) >= 180
    assert [pair for pair in matched if not pair["correct"]] == []


@pytest.mark.parametrize(("names", "most"), [(["aime", "math500"], 0.05), (["choice"], 0.08)])
def test_maths_replies_seldom_need_the_reader(names, most):
    rows = [row for name in names for row in data(f"replies_{name}.jsonl.gz")]
    finished = [row["reply"] for row in rows if row["has_think_close"] or "s1.1" in row["model"]]
    keys = [key_by_rule(strip_reasoning(each).answer or "") for each in finished]
    print(f"{keys.count(None)} of {len(keys)} replies in {names} need the reader")
    assert keys.count(None) < most * len(keys)


@pytest.mark.parametrize(
    ("names", "kind", "least"), [(["aime", "math500"], "math", 0.98), (["choice"], "choice", 0.97)]
)
def test_real_replies_are_graded_as_labelled(command, wire, tmp_path, names, kind, least):
    rows = [row for name in names for row in data(f"replies_{name}.jsonl.gz")]
    was_cut = [not row["has_think_close"] and "s1.1" not in row["model"] for row in rows]
    replies = [
        reply(row["reply"], finish="length" if cut else "stop")
        for row, cut in zip(rows, was_cut, strict=True)
    ]
    asked = [{"question": row["question"], "answer": row["gold"]} for row in rows]
    found = list(zip(rows, grades(command, wire, tmp_path, asked, replies, "--kind", kind), strict=True))
    agreed = [row["correct"] == grade for row, grade in found]
    on_wrong = [not grade for row, grade in found if not row["correct"]]
    print(
        f"{kind}: {sum(agreed)} of {len(agreed)} agree; on wrong replies {sum(on_wrong)} of {len(on_wrong)}"
    )
    assert sum(agreed) >= least * len(agreed)
    assert sum(on_wrong) >= least * len(on_wrong)


@pytest.mark.parametrize("mutated", [False, True])
def test_programs_labelled_as_passing_pass_and_their_mutants_fail(command, wire, tmp_path, mutated):
    problems = {row["problem_id"]: row for row in data("lcb_problems.jsonl")}
    rows = [row for row in data("replies_code.jsonl.gz") if row["correct"]]
    replies = [row["reply"] for row in rows]
    if (
        mutated
    ):  # Every result gains something: a word before what is printed, or a list around what is returned.
        programs = [row["publisher_code"] for row in rows]
        programs = [
            re.sub(r"(?m)^(\s*return) (.*)$", r"\1 [0], \2", each)
            if "class Solution" in each
            else re.sub(r"\b(print|write)\(", r"\1('wrong', ", each)
            for each in programs
        ]
        replies = [f"```python\n{each}\n```" for each in programs]
    found = grades(command, wire, tmp_path, [problems[row["problem_id"]] for row in rows], replies)
    print(f"{'mutants' if mutated else 'programs'}: {sum(found)} of {len(found)} pass")
    assert not any(found) if mutated else sum(found) >= 0.98 * len(found)
