"""The keys that the loop compares: by sure rules, from a reader's reading, or from declared labels."""

import pytest

from helpers import ROOT, boxed, read_rows
from think_twice import answer_key, same_answer
from think_twice.text.answers import label_key, plain_text, reading_key, sure_key
from think_twice.text.inline import without_stray_tags

JUDGE = "The reference answer is 42. The pupil left out the unit."
SURE = {
    "18": ["18", "**18.**", "১৮", "So the answer is 18.", "9 + 9\n#### 18", f"k = {boxed(18)}", boxed("018")],
    "018": ["018", "Answer: 018"],
    "01220": ["01220", boxed("01220")],
    "5": ["5", f"She sold {boxed(5)} of the pies."],
    "5 km": ["5 km", f"It is {boxed(5)} kilometres."],
    "5 m": ["5 m", boxed(r"5\text{ m}")],
    "5 €": ["€5.00", "Answer: 5 euros"],
    "y=5": [boxed("y = 5")],
    r"\sqrt{5} m": ["It is " + boxed(r"\sqrt5") + " meters."],
    "3000000": ["3 million", f"It was {boxed(3)} Million."],
    "3 millones": ["La respuesta es 3 millones."],
    "B": ["(B)", "B) 15.8", "B. Paris", "The answer is (b).", "The second is clearer. [[B]]"],
    "A,C": ["A, C", "Answer: C, A", "Answer: A and C", "The answer is (C) and (A)."],
    "C,A,B": ["Answer: C, A, B"],
    "I": ["GRADE: I", "grade: i", "GRADE: \u200bI"],
    "4": ["It covers most points. [RESULT] 4", "Rating: 4\nRationale: it covers most of the points."],
    "A>>B": ["My final verdict is: [[A>>B]]."],
    "incorrect": [f"{JUDGE}\nVerdict: incorrect", f"{JUDGE} **Verdict:** Incorrect"],
    "billing": ["She paid twice.\n\n**Category:** Billing", "<answer>billing</answer>"],
    "2; 9": [f"(a) {boxed(2)}\n(b) {boxed(9)}"],
    '{"a":1}': ['{"a": 1.0}', 'Here:\n```json\n{"a": 1}\n```'],
    "def f(x):\n    return x": ["Here:\n```python\ndef f( x ):\n  return x  # the same\n```"],
}
REMARKS = ["Correct.", "Yes.", "OK", "billing", "The answer is correct.", "100% correct", "2 errors"]
REMARKS += ["Answer: same as before", "Status: confirmed", "I, however, agree", "B is correct"]
PATCHES = [
    "Same as before, but the answer to (b) is 7",
    "Same as before, but for (b) the answer is 7",
    f"Only part 2 changes, to {boxed(7)}",
    "```python\ndef f():\n    x = 1\n    # ... rest unchanged\n```",
    "```js\nfunction f() {\n  go();\n  ...rest unchanged\n}\n```",
    "```python\nimport os\nimport re\n```\n...rest unchanged",
    "```python\n    x = 1\n    y = 2\n```",
    "```python\ntotal += 1\nreturn total\n```",
    "```diff\n- x = 1\n+ x = 2\n```",
    "Change that line to:\n```js\nlet x = 2;\n```",
    "Add this:\n```sql\nORDER BY name\nLIMIT 5\n```",
]
DOUBTFUL = [
    "22 - 4 = 18.\nSo she has 18 eggs left.",
    "The correct answer is 42, so the pupil is wrong.",
    "The correct answer is 42. The pupil wrote 41.",
    "The answer is 42.\nVerdict: incorrect",
    "Verdict: incorrect\nThe answer is 42.",
    "Incorrect. The correct answer is 42.",
    "[[A]] at first, but on balance [[B]]",
    f"{boxed(12)}\nAnswer: 13",
    f"Is it {boxed(5)}?",
    f"It is {boxed(3)} M.",
    f"It lies {boxed(5)} km north.",
    "",
]


@pytest.mark.parametrize(("key", "replies"), SURE.items(), ids=range(len(SURE)))
def test_a_sure_key_is_also_the_key_of_the_reply_read_as_itself(key, replies):
    assert {each: (sure_key(each), reading_key(each, each)) for each in replies} == dict.fromkeys(
        replies, (key, key)
    )


@pytest.mark.parametrize("replies", [REMARKS, PATCHES, DOUBTFUL], ids=["remarks", "patches", "doubtful"])
def test_other_replies_are_left_to_the_reader(replies):
    assert [each for each in replies if sure_key(each) is not None] == []


def test_no_labelled_remark_or_patch_has_a_sure_key():
    cases = read_rows(ROOT / "tests/cases/later-replies.jsonl")
    talk = [case["later"] for case in cases if case["kind"] in ("remark", "patch")]
    assert talk
    assert [each for each in talk if sure_key(each)] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/cases/answer*")), ids=lambda path: path.stem)
def test_no_two_different_answers_share_a_sure_key(path):
    different = [case for case in read_rows(path) if not case["same"]]
    assert [case for case in different if sure_key(case["a"]) == sure_key(case["b"]) is not None] == []


def test_the_public_comparer_reads_a_verdict_too():
    assert answer_key(f"{JUDGE}\nVerdict: incorrect") == "incorrect"
    assert same_answer("GRADE: C", "grade: \u200bc")


@pytest.mark.parametrize(
    ("reading", "reply", "key"),
    [
        ("18", "She has 18 eggs left.", "18"),
        ("FINAL ANSWER: -20", "It falls to -20 overnight.", "-20"),
        ("(B)", "I would take B here.", "B"),
        ("**Billing.**", "This one is for billing.", "billing"),
        ("no_error", "The response contains no error.", "no_error"),
        ("yes", "He was born on the 18th, which is an even day.", "yes"),
        ("1200", "It costs $1,200 in all.", "1200"),
        ("0.66", "The ratio is 0.6638.", "0.66"),
        ("3000000", "About 3 million came.", "3000000"),
        ("北京", "首都是北京。", "北京"),
        # The reader dropped something that matters.
        ("3", "About 3 million came.", "3000000"),
        ("3", "Es kamen 3 Milliarden.", "3 milliarden"),
        ("5", "Take 5 mg daily.", "5 mg"),
        ("1220", "The postcode is 01220.", "01220"),
        # The reader made it up, or wrote too much.
        ("42", "It comes to 41.", None),
        ("1", "It comes to 18.", None),
        ("Paris", "It is Lyon.", None),
        ("correct", "That is incorrect.", None),
        ("C", "I would take B here.", None),
        ("yes", "That's right.", None),
        ("", "18", None),
        ("so it goes " * 10, "so it goes " * 10, None),
    ],
)
def test_readings(reading, reply, key):
    assert reading_key(reading, reply) == key


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("Not shipping.\n\n**BILLING.**\n", "billing"),
        ("Label: `billing`", "billing"),
        ("Why: it was paid twice, so not shipping. **Label:** billing", "billing"),
        ("I would not write Label: billing", None),
        ("It is unclear. Label: billing or shipping", None),
        ("```\nbilling\n```", "billing"),
        (boxed(r"\text{billing}"), "billing"),
        ("- needs_review", "Needs review"),
        ("c++", "C++"),
        ("C#", "C#"),
        ("bug: UI", "bug: ui"),
        ("1.5", "1.5"),
        ("15", None),
        ("not billing", None),
        ("billing, shipping", None),
        ("billing\nOr perhaps not.", None),
        ("Not: billing or shipping", None),
        ("", None),
    ],
)
def test_a_label_stands_alone_on_the_last_line(text, label):
    labels = ["billing", "shipping", "Needs review", "C", "C++", "C#", "bug: ui", "1.5"]
    assert label_key(text, labels) == label


def test_layout_is_no_part_of_a_text_but_indentation_is_part_of_code():
    assert plain_text("## Plan\n* go  **now**\n") == plain_text("Plan\n- go now")
    assert plain_text("```\nif a:\n  b\n  c\n```") != plain_text("```\nif a:\n  b\nc\n```")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("3 </answer>", "3"),
        ("<answer>\nDear Al,\nThank you.", "Dear Al,\nThank you."),
        ("1 + 2\n<answer>3</answer>", "1 + 2\n3"),
        ("Close it with `</answer>`", None),
        ("Put the <answer> tag first.", None),
        ("```xml\n<answer>1</answer>\n```", None),
        ("<answer>1</answer>\n<answer>2</answer>", None),
        ('["</answer>"]', None),
    ],
)
def test_only_a_stray_tag_is_removed(text, kept):
    assert without_stray_tags(text) == (kept or text)
