import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import ROOT, boxed, read_rows
from think_twice import answer_key, same_answer, strip_reasoning
from think_twice.text.labels import label_copied, labels_stated
from think_twice.text.values import value_by_rule, value_copied

ESSAY = " It depends on the size of the team, on the budget, and on how long the system has to last."
PIECES = ["\\boxed{", "}", "{", "\\frac", "1", "0", "/", ",", ".", "x=", "y=", " ", "\n", "A", "(a)", "(b)"]
PIECES += ["The answer is ", "```python\n", "\n```", "[", "]", '"', "$", "**", "-", "e", "٣", "\x00", "\\"]
PIECES += ["Label: ", "#### ", " km", "%", " = ", "So ", "previous answer", " is correct", "SELECT a FROM "]
texts = st.one_of(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), st.text(max_size=30))


@pytest.mark.parametrize(
    "name", ["answers", "answers-beyond-maths", "answer-forms", "answers-2", "answers-3"]
)
def test_labelled_pairs(name):
    cases = read_rows(ROOT / f"tests/cases/{name}.jsonl")
    assert [case for case in cases if same_answer(case["a"], case["b"]) != case["same"]] == []


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (boxed("x = 3"), boxed("y = 3")),
        (boxed("1 1/2"), boxed("11/2")),
        (boxed("2^{1}0"), boxed("2^{10}")),
        (boxed("15\\frac{39}{40}"), boxed("\\frac{1539}{40}")),
        (boxed("50\\%"), boxed("50")),
        (boxed("\\Delta"), boxed("\\delta")),
        (f"{boxed(1)} and {boxed(5)}", f"{boxed(2)} and {boxed(5)}"),
        (f"Part 1: {boxed(1)}\nPart 2: {boxed(5)}", f"Part 1: {boxed(2)}\nPart 2: {boxed(5)}"),
        ("(a) The answer is 1.\n(b) The answer is 5.", "(a) The answer is 2.\n(b) The answer is 5."),
        ("The answer is A and C.", "The answer is A and D."),
        ("The answer is (A) or (B).", "The answer is (A)."),
        ("The answer is C. elegans", "The answer is C. difficile"),
        ("The answer is 5. Wait, it is 6.", "The answer is 5."),
        ("The answer is:\n1. Tea\n2. Milk", "The answer is:\n1. Tea\n2. Sugar"),
        ("The answer is complicated. Buy." + ESSAY, "The answer is complicated. Rent." + ESSAY),
        ("[0.10000000000000000001]", "[0.1]"),
        ("5 mW", "5 MW"),
        (f"Revenue was {boxed(3)} Million.", f"Revenue was {boxed(3)} Billion."),
        ("La respuesta es 3 millones.", "La respuesta es 3."),
        (f"Es sind {boxed(3)} Mio.", f"Es sind {boxed(3)} Mrd."),
        ("Ответ: 3 млн", "Ответ: 3"),
        ("01220", "1220"),
        ("The answer is 42.\nVerdict: correct", "The answer is 42.\nVerdict: incorrect"),
        ("Verdict: correct\nThe answer is 42.", "Verdict: incorrect\nThe answer is 42."),
        ("```python\nx = 1\n```\nGRADE: C", "```python\nx = 1\n```\nGRADE: I"),
        ("Summary\n\nSales rose." + ESSAY, "Summary\n\nSales fell." + ESSAY),
        ("Yes.\n\nWait, it is not." + ESSAY, "Yes."),
    ],
)
def test_different_answers(a, b):
    assert not same_answer(a, b)


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("So the answer is **B) 15.8**", "B"),
        (ESSAY + "\n\n**Final answer:** 1,200", "1200"),
        (ESSAY + "\n\n**Answer: 12**", "12"),
        (ESSAY + "\n<answer>12</answer>", "12"),
        (f"{boxed(3)}, so in the end {boxed('0.50')}", "1/2"),
        ('{"b": 1.0, "a": "\\\\boxed{2}"}', '{"a":"\\\\boxed{2}","b":1}'),
        (f"{boxed(3)} or rather \\boxed{{4" + ESSAY, None),
        ("**Label:** Billing", "billing"),
        ("The reference answer is 42. The pupil left out the unit.\nVerdict: incorrect", "incorrect"),
        ("grade: \u200bc", "C"),
        ("$1,200.00", "1200"),
        ("It is $19.99.", "19.99"),
        (f"About {boxed(3)} million people", "3000000"),
        ("120/80", "120/80"),
        (f"x = {boxed(2)} m and y = {boxed(5)} m", "x=2 m; y=5 m"),
        ("Sales fell by **12%**." + ESSAY, None),
        ("billing\n\nThe customer was charged twice." + ESSAY, "billing"),
        ("**No.**\n\nIt is not safe." + ESSAY, "no"),
        (ESSAY, None),
        ("", None),
    ],
)
def test_keys(text, key):
    assert answer_key(text) == key


def test_prose_equals_only_the_same_text():
    assert same_answer(ESSAY, ESSAY + "\n")
    assert not same_answer(ESSAY, ESSAY + " Or not.")


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("- tea\n  - green", "• tea\n  * green", True),
        ("Plan\nTake the night train.", "## Plan\nTake the **night train**.", True),
        ("- tea\n- milk", "* tea\n* sugar", False),
        ("- import os", "+ import os", False),
        ("- 5 degrees", "5 degrees", False),
        ("Use 2**3**4 here.", "Use 234 here.", False),
        ("Match **/src/** here.", "Match /src/ here.", False),
        ("```sh\n# rm x\n```", "```sh\nrm x\n```", False),
    ],
)
def test_markdown_layout_is_no_part_of_prose(a, b, same):
    a, b = (f"{ESSAY}\n\n{each}\n\n{ESSAY}" for each in (a, b))
    assert answer_key(a) is None
    assert same_answer(a, b) == same


@settings(max_examples=500, derandomize=True, deadline=None)
@given(texts, texts)
def test_any_text_can_be_read_and_equality_is_reflexive_and_symmetric(a, b):
    assert same_answer(a, a)
    assert same_answer(a, b) == same_answer(b, a)
    values = [value_by_rule(a, b), value_copied(a, b), value_copied(a, a)]
    assert all(value.key for value in values if value)
    assert labels_stated(a, [b]) in ([b], [])
    assert label_copied(a, a, [b]) in (b, None)


@pytest.mark.parametrize(
    "piece", ["<think>", "</think>", "\\boxed{", "{", "[", "(", "`", "```\n", "9", " ", "x"]
)
def test_degenerate_output_does_not_crash(piece):
    text = piece * (100_000 // len(piece))
    answer = strip_reasoning(text).answer or text
    assert same_answer(answer, answer)
    assert not same_answer(answer, "\\boxed{1}")


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("17. April 1985", "17. Mai 1990"),
        ("**3. März**.", "**3. Juni**."),
        ("1. FC Köln", "1. FC Union Berlin"),
        ("2. Weltkrieg", "2. Republik"),
        ("17 de abril de 1985", "17 de mayo de 1990"),
        ("17th of April", "17th of May"),
        ("1985年4月17日", "1985年5月17日"),
    ],
)
@pytest.mark.parametrize("form", ["{}", "Answer: {}", "Es ist lange her. Die Antwort ist {}"])
def test_a_date_or_a_name_is_more_than_its_first_number(form, a, b):
    a, b = form.format(a), form.format(b)
    assert not same_answer(a, b)
    assert value_by_rule(a, "Q") is None
    assert value_copied(a, a) != value_copied(b, b)
