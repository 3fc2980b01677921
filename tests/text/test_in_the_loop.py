"""What the text rules leave open, and the loop settles with the question or the earlier reply."""

import pytest

from think_twice import with_think_twice
from think_twice.testing import ScriptedModel

OPTIONS = "Where is the winter colder?\nA. The winter in Oslo is colder.\nB. The winter in Rome is colder."


def record_of(replies, question="Q", reading=str):
    model = ScriptedModel(replies, reading=reading)
    return with_think_twice(model).invoke(question).response_metadata["think_twice"]


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        (OPTIONS, "The correct answer is: A. The winter in Oslo is colder."),
        (OPTIONS, "**A.** The winter in Oslo is colder. It lies further north."),
        ("Which is colder? (A) Oslo (B) Rome", "(A) Oslo"),
    ],
)
def test_an_option_with_the_text_that_the_question_gives_it_is_that_option(question, reply):
    record = record_of([reply, "Answer: A"], question)
    assert (record["key"], record["agreement"]) == ("A", "repeated")


@pytest.mark.parametrize("question", ["Who was it?", "Was it A. Johnson?", "Who?\nA. Lincoln\nB. Grant"])
def test_an_initial_is_no_option(question):
    assert record_of(["Answer: A. Johnson"] * 2, question)["key"] == "A. johnson"


def test_one_line_of_code_does_not_replace_a_program():
    program = "```js\nlet x = 1;\nconsole.log(x);\n```"
    record = record_of([program, *["Change that line to:\n```js\nlet x = 2;\n```"] * 3])
    assert (record["answer"], record["agreement"]) == (program, "split")


def test_a_reply_that_is_misread_and_never_mentions_the_answer_is_a_split():
    unfinished = "Then we divide 90 by 4, which gives"
    record = record_of(["The answer is 18.", *[unfinished] * 3], reading=lambda reply: "22.5")
    assert (record["key"], record["agreement"]) == ("18", "split")
