"""What only release 0.2 stored. The files must never be made again."""

import pytest
from langgraph.types import Command

import released
from helpers import boxed, re_ask, thought
from released import ACCEPT, WORKED, rounds, texts

LETTER = (
    "Your parcel left our warehouse on Monday, and it should reach you by Friday. "
    "If it does not, we will send another."
)
PROSE = "Your parcel left our warehouse on Monday, and it should reach you by the end of the week."


@pytest.fixture
def resume(mode, tmp_path):
    def load(name, script, /, **options):
        model = released.scripted(script)
        return released.reopened("0.2", name, model, mode, tmp_path, **options), model

    return load


def test_a_later_middlewares_update_was_saved_with_its_reply(resume):
    send, model = resume("noting-review", [], review=True)
    output = send(Command(resume=ACCEPT))
    assert (texts(output)[-1], output["noted"], model.prompts) == (boxed(2), thought(2), [])


@pytest.mark.parametrize(
    ("name", "answer", "options"),
    [
        ("remark", WORKED, {}),
        ("patch", LETTER, {"max_rounds": 3}),
        ("endorsed", WORKED, {"converge_after": 3}),
    ],
    ids=["remark", "patch", "endorsed"],
)
def test_talk_about_the_answer_does_not_take_its_place(resume, name, answer, options):
    send, model = resume(f"graph-{name}", [answer], **options)
    assert (texts(send())[-1], rounds(model)) == (answer, [3])
    assert re_ask(answer) in model.prompts[0][-1].text


def test_an_answer_in_prose_needs_no_more_rounds(resume):
    send, model = resume("middleware-prose", [])
    assert (texts(send())[-1], rounds(model)) == (PROSE, [])
