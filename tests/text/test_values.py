"""A reply's value: by rule, as bare words, or from what the reader copied out."""

from textwrap import indent

import pytest

from helpers import ROOT, boxed, read_rows
from think_twice.text.values import drops_unit, is_long, value_by_rule, value_copied, value_of_bare_words

ESSAY = "It depends on the size of the team, on the budget, and on how long the system has to last. " * 9
PROGRAM = "def f(x):\n    return x"


def fenced(code, language="python"):
    return f"```{language}\n{code}\n```"


BY_RULE = {
    ("number", "18"): [
        "18",
        "**18.**",
        "১৮",
        "So the answer is 18.",
        "Nine and nine. Therefore, the final answer is **$18**.",
        "9 + 9\n#### 18",
        "**Answer: 18**",
        "## Final answer\n\n\\[\n18\n\\]",
        "Final answer: the answer is 18",
        "9 + 9\n<answer>\n18\n</answer>",
        "答案是18。",
        f"k = {boxed(18)}",
        f"**Answer:** the sum is\n\\[\n{boxed('x = 18')}\n\\]",
        f"It is {boxed(18)}.\n\nAnswer: 18",
        f"She sold {boxed(18)} of the pies.",
        boxed("018"),
    ],
    ("number", "18 egg"): [f"She has ${boxed(18)}$ eggs left."],
    ("number", "49 year"): [f"Rosa is \\({boxed(49)}\\) years old."],
    ("number", "018"): ["018", "Answer: 018"],
    ("number", "01220"): ["01220", boxed("01220")],
    ("number", "-5"): ["−5", f"It is -{boxed(5)}."],
    ("number", "1200"): ["1,200", "$1200.00"],
    ("number", "1/2"): ["0.5", boxed(r"\dfrac12")],
    ("number", "50%"): ["50 %", f"It is ${boxed(50)}\\%$."],
    ("number", "5 km"): ["5 km", f"It is {boxed(5)} kilometres.", boxed(r"5\text{ km}")],
    ("number", "5 €"): ["€5.00", "Answer: 5 euros", f"It costs €{boxed(5)}."],
    ("number", "3000000"): ["3 million", f"It was {boxed(3)} Million."],
    ("formula", "y=5"): [boxed("y = 5")],
    ("formula", r"\sqrt{5} m"): ["It is " + boxed(r"\sqrt5") + " meters."],
    ("option", "B"): ["(B)", "b", "B) 15.8", "The correct answer is (b).", boxed(r"\textbf{(B) }15.8")],
    ("option", "A,C"): ["A, C", "Answer: A and C", "The answer is (A) and (C)."],
    ("option", "F,C,A"): ["Answer: F, C, A"],
    ("json", '{"a":1}'): ['{"a": 1.0}', 'Answer: {\n"a": 1}'],
    ("json", '{"t":"x\\ny"}'): ['{"t": "x\ny"}'],
}
REMARKS = ["Correct.", "Yes.", "OK", "billing", "The answer is correct.", "100% correct", "2 errors"]
REMARKS += ["Answer: same as before", "Status: confirmed", "I, however, agree", "B is correct"]
PIECES = [
    "Same as before, but the answer to (b) is 7",
    "Same as before, but for (b) the answer is 7",
    f"Only part 2 changes, to {boxed(7)}",
    fenced("def f():\n    x = 1\n    # ... rest unchanged"),
    fenced("function f() {\n  go();\n  ...rest unchanged\n}", "js"),
    fenced("import os\nimport re") + "\n...rest unchanged",
    fenced("    x = 1\n    y = 2"),
    fenced("total += 1\nreturn total"),
    fenced("- x = 1\n+ x = 2", "diff"),
    fenced("@@ -1 +1 @@\n-x = 1;\n+x = 2;", ""),
    "Raise the limit. You can confirm with:\n" + fenced("kubectl describe pod api", "bash"),
    "Add this:\n" + fenced("ORDER BY name\nLIMIT 5", "sql"),
    fenced(PROGRAM) + "\nAnd the test:\n```python\ndef test",
]
SEVERAL = [
    f"(a) {boxed(2)}\n(b) {boxed(9)}",
    f"(a) It is even.\n(b) It has two factors.\n\nSo we get\n{boxed(9)}",
    f"{boxed(2)} and {boxed(9)}",
    f"{boxed(12)}\nAnswer: 13",
    f"Answer: 13\n{boxed(12)}",
    f"1. Paris\n2. {boxed(5)}",
    "1. Paris\n2. Answer: 5",
    "Who?\nAnswer: Ada\nWhen?\nAnswer: 1843",
    fenced(PROGRAM) + "\n" + fenced("def g(y):\n    return y"),
]
WORDS = [
    "22 - 4 = 18.\nSo she has 18 eggs left.",
    "The correct answer is 42, so the pupil is wrong.",
    "Incorrect. The correct answer is 42.",
    "The answer is 42.\nVerdict: incorrect",
    "I doubt that the answer is 42.",
    "Your answer: 42",
    "Answer:\n- 5",
    "The dose is 5 mg [[1]].",
    "It is a clear case.\nRating: 4",
    "Answer: A. Lincoln",
    "Answer: A (positive)",
    "C:\\Windows",
    "SELECT name FROM users",
    f"Is it {boxed(5)}?",
    f"It is not {boxed(5)}.",
    f"It is not\n\\[\n{boxed(5)}\n\\]",
    f"It is 4 or ${boxed(5)}$.",
    f"So x > {boxed(5)}",
    f"So it is 2^{boxed(5)}",
    f"It is {boxed(3)} M.",
    f"It is {boxed(3)} squared.",
    f"{boxed(3)} is wrong.",
    f"It takes {boxed(3)} days or more.",
    f"It takes {boxed(3)} days. The next takes longer.",
    f"It lies {boxed(5)} km north.",
    "It is \\boxed{5",
    fenced("Dear Al,\nThank you.", "text"),
    fenced("Dear Al,\nThank you.", ""),
    fenced(PROGRAM) + "\nAnswer: Paris",
    "",
]


@pytest.mark.parametrize(("value", "replies"), BY_RULE.items(), ids=[key for _, key in BY_RULE])
def test_a_rule_and_a_copy_of_the_whole_reply_give_one_value(value, replies):
    expected = dict.fromkeys(replies, value)
    assert {each: value_by_rule(each, "Q") for each in replies} == expected
    assert {each: value_copied(each, each) for each in replies} == expected
    assert [each for each in replies if is_long(each)] == []


@pytest.mark.parametrize(
    "replies", [REMARKS, PIECES, SEVERAL, WORDS], ids=["remarks", "pieces", "several answers", "words"]
)
def test_other_replies_are_left_to_the_reader(replies):
    assert [each for each in replies if value_by_rule(each, "Q")] == []


@pytest.mark.parametrize(
    ("block", "value"),
    [
        (fenced("def f( x ):\n  return x  # the same"), ("code", PROGRAM)),
        (indent(fenced(PROGRAM), "   "), ("code", PROGRAM)),
        (fenced("print( 42 )"), ("code", "print(42)")),
        (fenced(PROGRAM, ""), ("code", PROGRAM)),
        (fenced(PROGRAM) + "\nIt prints:\n" + fenced("3", "text"), ("code", PROGRAM)),
        (fenced("SELECT  a FROM t;", "sql"), ("code", "select a from t")),
        (fenced('{"a": 1}', "json"), ("json", '{"a":1}')),
    ],
)
def test_one_block_is_the_value_however_long_the_text_beside_it(block, value):
    assert value_by_rule(f"{ESSAY}\n{block}\n{ESSAY}", "Q") == value


def test_a_block_from_the_question_is_no_answer():
    question = f'Check these.\n{PROGRAM}\n{{"a": 1}}'
    fixed = "def f(x):\n    return -x"
    assert value_by_rule(f"This has a bug:\n{fenced(PROGRAM)}", question) is None
    assert value_by_rule("It is valid:\n" + fenced('{\n  "a": 1\n}', "json"), question) is None
    assert value_by_rule(f"{fenced(PROGRAM)}\nshould be\n{fenced(fixed)}", question) == ("code", fixed)


def test_an_answer_line_outranks_the_code_that_worked_it_out():
    assert value_by_rule(f"{fenced(PROGRAM)}\nThe answer is 5.", "Q") == ("number", "5")


def test_no_labelled_remark_or_patch_has_a_value_by_rule():
    cases = read_rows(ROOT / "tests/cases/later-replies.jsonl")
    talk = [case["later"] for case in cases if case["kind"] in ("remark", "patch")]
    assert talk
    assert [each for each in talk if value_by_rule(each, "Q")] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/cases/answer*")), ids=lambda path: path.stem)
def test_no_two_different_answers_share_a_value_by_rule(path):
    different = [(case["a"], case["b"]) for case in read_rows(path) if not case["same"]]
    # The text beside a program does not count, even where it reports another output.
    different = [(a, b) for a, b in different if not a.startswith("```") or a.split("```")[1] not in b]
    assert [(a, b) for a, b in different if value_by_rule(a, "Q") == value_by_rule(b, "Q") is not None] == []


@pytest.mark.parametrize(
    ("key", "replies"),
    [
        ("paris", ["Paris", "**Paris.**", "PARIS", "Answer: Paris", "«Paris»", boxed(r"\text{Paris}")]),
        ("yes", ["**Yes.**", "yes", "Yes!"]),
        ("new york", ["New York"]),
        ("北京", ["北京。", "「北京」"]),
        ("x^2+1", ["x^2+1", "$x^{2}+1$", boxed("x^2+1")]),
    ],
)
def test_bare_words_have_the_key_of_their_copy(key, replies):
    assert {value_of_bare_words(each).key for each in replies} == {key}
    assert {value_copied(each, f"Well, then.\n{each}").key for each in replies} == {key}


@pytest.mark.parametrize(
    "reply", ["It is Paris.", "Which one?", "Rating: 4", "Paris\nLyon", "", "首都是北京，不是上海。"]
)
def test_more_than_two_words_are_not_bare(reply):
    assert value_of_bare_words(reply) is None


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("A. Lincoln", "A. Johnson"),
        ("A (positive)", "A (negative)"),
        ("(C) Acme", "(C) Apex"),
        ("C:\\Windows", "C:\\Users"),
        ("A, C", "C, A"),
        ("salt, pepper", "pepper, salt"),
        ("5 mg [[1]]", "50 mg [[1]]"),
        ("Cause: flu", "Cure: flu"),
        ("5 apples", "5 pears"),
        ("x = 3", "y = 3"),
        ("Co", "CO"),
        ("0.333", "1/3"),
        ("50%", "50"),
    ],
)
def test_spelling_drops_no_word_and_keeps_their_order(a, b):
    assert value_copied(a, a).key != value_copied(b, b).key


@pytest.mark.parametrize(
    ("copy", "reply", "value"),
    [
        ("18", "She has 18 eggs left.", ("number", "18")),
        ("18 eggs", "She has 18 eggs left.", ("number", "18 egg")),
        ("FINAL ANSWER: -20", "It falls to -20 overnight.", ("number", "-20")),
        ("(B)", "I would take B here.", ("option", "B")),
        ("**Billing.**", "This one is for billing.", ("words", "billing")),
        ("no_error", "The response contains no error.", ("words", "no_error")),
        ("yes", "He was born on the 18th, which is an even day.", ("words", "yes")),
        ("yes", "It has no divisors but one and itself, so it is prime.", ("words", "yes")),
        ("yes", "No, wait. It opens at nine, so yes, it is open by ten.", ("words", "yes")),
        ("[[A>B]]", "My verdict is [[A>B]].", ("words", "A>B")),
        ("3 May 2021", "It opened on 3 May 2021.", ("formula", "3 may 2021")),
        ("1200", "It costs $1,200 in all.", ("number", "1200")),
        ("0.66", "The ratio is 0.6638.", ("number", "0.66")),
        ("0.5", "The ratio is 0.5.", ("number", "1/2")),
        ("3000000", "About 3 million came.", ("number", "3000000")),
        ("北京", "首都是北京。", ("words", "北京")),
        # The reader dropped something that matters.
        ("3", "About 3 million came.", ("number", "3000000")),
        ("3", "Es kamen 3 Milliarden.", ("number", "3 milliarden")),
        ("5", "Take 5 mg daily.", ("number", "5 mg")),
        ("1220", "The postcode is 01220.", ("number", "01220")),
        # The reader made it up.
        ("42", "It comes to 41.", None),
        ("1", "It comes to 18.", None),
        ("0.5", "Steps 1 and 2 fail.", None),
        ("Paris", "It is Lyon.", None),
        ("correct", "That is incorrect.", None),
        ("C", "I would take B here.", None),
        ("yes", "That's right.", None),
        ("yes", "No, the shop opens at nine, so it is open by ten.", None),
        ("yes", "The shop opens at nine, and so my answer is **no**", None),
        ("no", "Yes it is, as the shop does not open until eleven.", None),
        ("", "18", None),
    ],
)
def test_a_copy_counts_only_if_it_is_drawn_from_the_reply(copy, reply, value):
    assert value_copied(copy, reply) == value


def test_a_sentence_is_long_but_a_name_a_date_or_a_short_list_is_not():
    sentences = [
        ESSAY,
        "Hello! How can I help you today?",
        "Which city do you mean?",
        "I don't know.",
        "The capital is Canberra.",
        "Establish a consistent sleep schedule",
        "Dear Al,\nThank you for the flowers.",
        "for x in xs:\n    t += x",
        "澳大利亚的首都是堪培拉。",
        "ลูกค้าแจ้งว่าพัสดุยังมาไม่ถึงและไม่มีการติดต่อจากบริษัทขนส่งเลย",
        "भारत की राजधानी दिल्ली है।",
    ]
    values = [
        "One Hundred Years of Solitude.",
        "the fall of the Berlin Wall",
        "Martin Luther King Jr.",
        "St. Louis, Missouri",
        "Tuesday, 4 March 2025",
        "red, green, blue and yellow.",
        "contains no error",
        "carbon dioxide.",
        "中华人民共和国",
        r"\frac{a + b}{2} + \sqrt{x - y} + \sin x \cos y",
        "It lies on the Seine.\nAnswer: Paris",
    ]
    assert [each for each in sentences + values if is_long(each)] == sentences


def test_the_first_of_several_tips_is_no_value():
    tips = "Try these.\n1. **Take breaks**: rest often.\n2. **Sleep well**: eight hours."
    assert is_long("Take breaks", tips)
    assert not is_long("Take breaks", f"{tips}\nThe best is to take breaks.")


@pytest.mark.parametrize(
    ("earlier", "later", "drops"),
    [
        ("5 km", "5", True),
        ("18 egg", "18", True),
        ("5", "5 km", False),
        ("5", "5", False),
        ("55 km", "5", False),
        ("5 or more", "5", False),
        ("new york", "new", False),
    ],
)
def test_only_a_number_drops_a_unit(earlier, later, drops):
    assert drops_unit(earlier, later) == drops


def test_any_one_item_of_a_list_is_no_answer_but_the_result_of_a_last_step_is():
    tips = "Try these:\n1. **Keep a routine**: it helps.\n2. **Dim the lights**: so does this.\n3. Read."
    assert is_long("Dim the lights", tips)
    assert not is_long("42 apples", "1. Take 8 from 50.\n2. 42 apples are left.")
