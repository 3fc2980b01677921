"""Calls of `confirm_tools` that releases 0.2 and 0.3 stored. The files must never be made again."""

from types import SimpleNamespace
from uuid import uuid4

import pytest
from langgraph.types import Command, interrupt

import released
from helpers import boxed, calls
from think_twice.testing import ScriptedModel

APPROVE, REJECT = {"type": "approve"}, {"type": "reject", "message": "Too much."}
RESPOND = {"type": "respond", "message": "Paid by hand."}
EDIT = {"type": "edit", "edited_action": {"name": "refund", "args": {"order": 7, "amount": 5}}}


@pytest.fixture(params=["0.2", "0.3"])
def resume(request, mode, tmp_path):
    """The model proposes a refund of 10 until the history has `results` tool results."""

    def load(name, results=1, before_paying=lambda: None):
        def script(prompt):
            if sum(each.type == "tool" for each in prompt) >= results:
                return boxed(1)
            run.looks += 1
            return calls("refund", str(uuid4()), order=7, amount=10)

        def pay(refund):
            before_paying()
            run.paid.append(refund)

        run = SimpleNamespace(paid=[], looks=0)
        model = ScriptedModel(script)
        run.send = released.reopened(request.param, f"confirm-{name}", model, mode, tmp_path, pay=pay)
        return run

    return load


def decide(decision):
    return Command(resume={"decisions": [decision]})


def last_result(output):
    assert (output["messages"][-1].text, "__interrupt__" in output) == (boxed(1), False)
    return next(each for each in reversed(output["messages"]) if each.type == "tool")


@pytest.mark.parametrize("name", ["pending", "asked-again"])
@pytest.mark.parametrize(
    ("decision", "paid", "told"),
    [
        (APPROVE, [(7, 40)], "Refunded."),
        (EDIT, [(7, 5)], "Refunded."),
        (REJECT, [], "Too much."),
        (RESPOND, [], "Paid by hand."),
    ],
    ids=["approve", "edit", "reject", "respond"],
)
def test_a_decision_applies_to_the_call_that_the_person_was_shown(resume, name, decision, paid, told):
    """The model had proposed four different amounts, and the person was shown 40."""
    run = resume(name)
    assert told in last_result(run.send(decide(decision))).text
    assert (run.paid, run.looks) == (paid, 0)


def test_a_decision_may_name_its_interrupt(resume):
    run = resume("pending")
    last_result(run.send(released.by_id({"decisions": [APPROVE]})))
    assert (run.paid, run.looks) == ([(7, 40)], 0)


def test_a_run_that_died_between_looks_keeps_the_first(resume):
    run = resume("between-looks")
    last_result(run.send())
    assert (run.paid, run.looks) == ([(7, 10)], 1)


@pytest.mark.parametrize(("name", "paid"), [("cleared", [(7, 10)]), ("edited", [(7, 5)]), ("rejected", [])])
def test_a_run_that_died_before_the_tool_started_does_what_was_decided(resume, name, paid):
    run = resume(name)
    assert last_result(run.send()).status == ("success" if paid else "error")
    assert (run.paid, run.looks) == (paid, 0)


@pytest.mark.parametrize("resume", ["0.3"], indirect=True)
def test_an_approval_outlives_a_run_that_died_before_the_tool_started(resume):
    run = resume("approved")
    assert (last_result(run.send()).status, run.paid, run.looks) == ("success", [(7, 40)], 0)


def test_a_run_that_died_inside_the_tool_does_not_start_it_again(resume):
    run = resume("inside-tool")
    assert (last_result(run.send()).status, run.paid, run.looks) == ("error", [], 0)


def test_a_tool_that_paused_goes_on(resume):
    run = resume("tool-paused", before_paying=lambda: interrupt("Sure?"))
    last_result(run.send(Command(resume="yes")))
    assert (run.paid, run.looks) == ([(7, 10)], 0)


def test_a_tool_that_was_rejected_still_needs_a_person(resume):
    run = resume("blocked", results=2)
    assert ("__interrupt__" in run.send(), run.paid) == (True, [])
    last_result(run.send(decide(APPROVE)))
    assert run.paid == [(7, 10)]


def test_the_users_next_message_frees_a_tool_that_was_rejected(resume):
    run = resume("blocked", results=2)
    last_result(run.send({"messages": "Make it 10."}))
    assert run.paid == [(7, 10)]
