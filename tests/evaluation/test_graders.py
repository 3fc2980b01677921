import pytest

from helpers import ROOT, boxed, read_rows
from think_twice.evaluation.datasets.questions import Question
from think_twice.evaluation.graders import Grader
from think_twice.evaluation.graders.sandbox import Sandbox

MATH = [
    ("025", boxed(25), True),
    (r"\frac{1}{2}", "The answer is 0.5.", True),
    (r"2\sqrt{2}", boxed(r"\sqrt{8}"), True),
    ("x^2-1", boxed("(x-1)(x+1)"), True),
    ("1, 2", boxed("2, 1"), True),
    (r"30^\circ", boxed(30), True),
    (r"5\text{ cm}", boxed(5), True),
    (r"\text{east}", boxed(r"\text{East}"), True),
    ("5", f"{boxed(3)} wait, no. {boxed(5)}", True),
    ("3", f"{boxed(3)} wait, no. {boxed(5)}", False),
    ("5 km", boxed(5), True),
    ("5 km", f"It is {boxed(5)} kilometres.", True),
    ("5 km", f"It is {boxed(5)} m.", False),
    ("3000000", f"{boxed(3)} million", True),
    ("1200", "Answer: $1,200", True),
    ("1/2", boxed("2/4"), True),
    ("1 1/2", boxed(r"\frac{\sqrt{9}}{2}"), True),
    ("1 234", boxed("1000 + 234"), True),
    ("3+4i", boxed(7), False),
    ("3+4i", boxed(r"4\mathrm{i} + 3"), True),
    ("18", "22 - 4 = 18.\nSo she has 18 eggs left.", True),
    ("5", f"It is {boxed(7)}, not {boxed(5)}.", False),
    ("5", f"{boxed(4)} or {boxed(5)}", False),
    ("2", "No, never take 2", False),
    (r"\sqrt{49}", boxed("7"), True),
    ("1e-05", boxed("0.00001"), True),
    ("1.5E+3", boxed(1500), True),
    ("1.5e-07", boxed(r"1.5 \times 10^{-7}"), True),
    ("1.5e-07", boxed(r"1.5 \times 10^{-8}"), False),
    ("2*pi + sqrt(2)", boxed(r"\sqrt{2} + 2\pi"), True),
    ("2**10", boxed(r"1\,024"), True),
    ("listen", boxed("silent"), False),
    (r"5\text{ m}", boxed(r"5\text{ km}"), False),
    ("5", boxed(r"5 \text{ million}"), False),
    ("10^{-20}", boxed("10^{-21}"), False),
    ("0.0000001", boxed("0.0000004"), False),
    ("101_2", boxed("101_3"), False),
    ("3:30", boxed("1:10"), False),
    ("2", "It is never safe to take 2 of these, and I would not advise anyone to try it at home.", False),
]
CHOICE = [
    ("B", "A is tempting.\nAnswer: B", True),
    ("B", "**Answer:** $B$", True),
    ("B", boxed(r"\text{(B) } 12"), True),
    ("B", f"That gives {boxed(12)}, so the correct option is **B**.", True),
    ("B", "Answer: A\nNo, that is wrong.\nAnswer: B", True),
    ("B", "Answer: B\n\nNote that answer A, while tempting, is wrong.", True),
    ("B", "Answer: B is correct", True),
    ("B", "The correct answer is B since none of the other options fits what we know about it.", True),
    ("B", "**Answer: b**", True),
    ("B", f"So {boxed('v = 3')}.\nAnswer: B", True),
    ("A", "Answer: A or B", False),
    ("A", boxed("A, B"), False),
    ("A", "The answer is A bit hard to find, because none of the options fits what I worked out.", False),
]
TEXT = [
    ("Paris", "It is the capital.\n**Answer:** paris.", True),
    ("Paris", "It is the capital.\n\n**Final Answer: Paris.**", True),
    ("Paris", 'It is the capital.\n**Answer:** \n"Paris."', True),
    ("Paris", "It is the capital.\n'Answer: Paris'", True),
    ("New York", boxed(r"\text{New York}"), True),
    ("billing", "They were charged twice.\n\nCategory: Billing", True),
    ("St. Louis", "Answer: St. Louis", True),
    ("Acme Inc. Japan", "It is a branch.\nAnswer: Acme Inc. Japan", True),
    ("Because I Said So", "Answer: Because I Said So", True),
    ("Murder, as planned", "Answer: Murder, as planned", True),
    ("025", "Answer: 025", True),
    ("025", "Answer: 25", False),
    ("Paris", "Answer: not Paris", False),
]


@pytest.fixture(scope="module")
def is_correct():
    grader = Grader(Sandbox())
    yield lambda kind, reference, reply: grader.is_correct(Question("quiz", "0", kind, "Q", reference), reply)
    grader.maths.close()


@pytest.mark.parametrize(("kind", "cases"), [("math", MATH), ("choice", CHOICE), ("text", TEXT)])
def test_grades(is_correct, kind, cases):
    assert [case for case in cases if is_correct(kind, *case[:2]) != case[2]] == []


@pytest.mark.parametrize("case", read_rows(ROOT / "tests/cases/grades.jsonl"), ids=lambda case: case["why"])
def test_labelled_grades(is_correct, case):
    assert is_correct(case["kind"], case["reference"], case["reply"]) == case["right"]
