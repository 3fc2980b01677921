import pytest

from eval_runs import per_round, questions, replayed, results
from helpers import ROOT, boxed, read_rows, write_rows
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
    ("85", "Each ticket is $17 and there are five. The total cost is $85.00.", True),
    ("64", "Therefore, Omar earns $64.00 each week.", True),
    ("64", "Therefore, Omar earns $46.00 each week.", False),
    ("3", "We count them.\nThe trip takes 3 months.\n\nI hope this helps!", True),
    ("3", "Revenue comes to 3 million.", False),
    ("3", "Der Umsatz ist 3 Millionen.", False),
    ("5", "I don't think that it is 5.", False),
    ("5", "It comes to minus 5 in the end.", False),
    ("5", "It lies between 4 and 5 in the end.", False),
    ("1", "Step 1: think about it", False),
    ("14", "The answer is 14 after removing the two broken ones.", True),
    ("14", "The answer is 14 once the 2 broken ones are gone.", True),
    ("2", "The answer is 14 once the 2 broken ones are gone.", False),
    ("14", "The answer is 14 apples in total.", True),
    ("14", "The answer is 14 or 15.", False),
    ("5", "The answer is 5 squared.", False),
    ("18", boxed("১৮"), True),
    ("18", "Answer: ๑๘", True),
    ("18", boxed("১৯"), False),
    (r"\sqrt{8}", "It is " + boxed(r"2\sqrt{2}") + " meters.", True),
    ("25", "Answer: 025", True),
    ("1914-1918", boxed("1914–1918"), True),
    ("1914-1918", boxed("1914 - 1918"), True),
    ("1914-1918", boxed("1939-1943"), False),
    ("3-1", boxed("2-0"), False),
    ("10.2.0.1", boxed("10.2.0.2"), False),
    ("1985-04-17", boxed("1985-05-16"), False),
    ("1985-04-17", boxed(r"\text{April } 17,\ 1985"), True),
]
CHOICE = [
    ("C", "The answer is _C_.", True),
    ("A", "The answer is _C_.", False),
    ("C", "__Answer: C__", True),
    ("D", "I think the answer is (d) here.", True),
    ("D", "I think the answer is (d) or none.", False),
    ("B", "Copper conducts best\n**B**", True),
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
    ("It is on the Seine.\n#### Paris", "Answer: Paris", True),
    (f"So it is {boxed('Paris')}.", "Answer: Paris", True),
    (f"Not Lyon, but {boxed('Paris')}.", "Answer: Lyon", False),
    ("04/17/1985", "April 17, 1985", True),
    ("04/17/1985", "The answer is Wednesday, the 17th of April, 1985.", True),
    ("04/17/1985", "Answer: 17.04.1985", True),
    ("17-Sep-1985", "Answer: **Sept. 17, 1985**", True),
    ("1985-08-01T00:00:00", "Answer: August 1st, 1985", True),
    ("04/04/1985", "Answer: 1985-04-04", True),
    ("04/17/1985", "April 18, 1985", False),
    ("04/17/1985", "April 17", False),
    ("04/17/1985", "Answer: 04/17/85", False),
    ("04/17/1985", "Answer: not April 17, 1985", False),
    ("04/17/1985", "Answer: April 17, 1985 or April 18, 1985", False),
    ("04/05/1985", "Answer: 05/04/1985", False),
    ("1985-04-05", "Answer: 04/05/1985", False),
    ("A*", "Answer: A", False),
    ("A", "Answer: A*", False),
    ("A*", "Answer: **A***\n\nIt is the best grade.", True),
    ("A", "*Answer: A*", True),
    ("Paris", "* Answer: **Paris**", True),
]


@pytest.fixture(scope="module")
def is_correct():
    grader = Grader(Sandbox())
    yield lambda kind, reference, reply: grader.is_correct(Question("quiz", "0", kind, "Q", reference), reply)
    grader.maths.close()


@pytest.mark.parametrize(("kind", "cases"), [("math", MATH), ("choice", CHOICE), ("text", TEXT)])
def test_grades(is_correct, kind, cases):
    assert [case for case in cases if bool(is_correct(kind, *case[:2])) != case[2]] == []


@pytest.mark.parametrize("case", read_rows(ROOT / "tests/cases/grades.jsonl"), ids=lambda case: case["why"])
def test_labelled_grades(is_correct, case):
    assert bool(is_correct(case["kind"], case["reference"], case["reply"])) == case["right"]


@pytest.mark.parametrize(
    ("kind", "reference", "wrong", "unread"),
    [
        ("math", "5", "It must be 6.", "It is hard to say, as it could be 4 or 6."),
        ("choice", "B", "Answer: A, C", "The metal in the wires."),
        ("text", "Paris", "Lyon", "It is a large city on a river.\nMany people visit it."),
        ("text", "04/05/1985", "April 6, 1985", "April 5, 1985"),
        ("code", "", "```python\nprint(0)\n```", "Sort the list."),
    ],
)
def test_a_wrong_answer_is_told_from_an_unread_one(is_correct, kind, reference, wrong, unread):
    assert is_correct(kind, reference, wrong) is not None
    assert is_correct(kind, reference, unread) is None


def test_the_report_counts_unread_replies_apart_from_wrong_ones(command, tmp_path):
    replies, out = [boxed(1), boxed(2), "I cannot tell.", boxed(1)], tmp_path / "run"
    flags = ("--rounds", 1, "--samples", 1)
    ran = replayed(command, questions(tmp_path, 4), out, lambda question, *_: replies[question], *flags)
    assert [per_round(out, name) for name in ("pass_at_1", "unread", "unread_rate")] == [[0.5], [1], [0.25]]
    for shown in (ran.stdout, (out / "report.html").read_text("utf-8")):
        assert "No answer could be read from 1 of the 4 replies" in " ".join(shown.split())

    older = [{name: value for name, value in each.items() if name != "unread"} for each in results(out)]
    write_rows(out / "results.jsonl", older)
    assert command("report", out).returncode == 0
    assert (per_round(out, "pass_at_1"), per_round(out, "unread")) == ([0.5], [None])
    assert command("report", out, "--regrade").returncode == 0
    assert per_round(out, "unread") == [1]
