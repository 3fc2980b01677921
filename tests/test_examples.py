"""Every example runs against a scripted server."""

import json
from io import StringIO

import pytest

from helpers import ROOT, boxed, calls, thought

ANSWER = [thought(102)] * 2
CODE = "```python\ndef is_prime(n): ...\n```"
INVOICES = [json.dumps({"supplier": "Mill Lane Pottery", "number": "0417", "total": n}) for n in (41, 36)]
EXAMPLES = {
    "pipeline": (ANSWER, "Stopped: converged"),
    "agent": ([calls("ticket_price", city="Lyon"), *ANSWER], f"{boxed(102)}\nStopped: converged"),
    "tool": ([calls("think_twice", question="17*6?"), *ANSWER, "102"], "102\nStopped: converged"),
    "pipe_and_batch": (ANSWER * 2, f"{boxed(102)}\n{boxed(102)}"),
    "verify_code": ([CODE.replace(":", ""), CODE], "Round 1: Line 1 does not parse"),
    "human_review": ([thought(1), thought(102)], f"{boxed(102)}\nStopped: accepted"),
    "crash_and_resume": (ANSWER * 2, f"round_end 4\n{boxed(102)}"),
    "refund": (
        [*(calls("refund", order=7, amount=n) for n in (24, 36, 41, 24)), "Sorry."],
        "Asked 4 times",
    ),
    "split_to_a_person": (["billing", "shipping"], "Which team?"),
    "escalate": ([thought(1), thought(2), thought(102)], f"{boxed(102)}\nStopped: escalated"),
    "invoice": (INVOICES, "Check total"),
    "dropped_reasoning": (ANSWER, f"It writes:\n{thought(102)}\nRound 1: dropped"),
    "deep_agent": (
        [calls("task", subagent_type="solver", description="17*6?"), *ANSWER, "It is 102."],
        "102",
    ),
}


def test_every_example_has_a_test():
    needs_torch = {"fine_tune"}
    assert {path.stem for path in (ROOT / "examples").glob("*.py")} - needs_torch == EXAMPLES.keys()


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, reader, capsys):
    script, printed = EXAMPLES[name]
    reader.run_example(ROOT / f"examples/{name}.py", script)
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "script", "printed"),
    [
        ("refund", [*[calls("refund", order=7, amount=24)] * 2, "Done."], "Paying back 24.00"),
        ("split_to_a_person", ["Shipping", "**shipping**"], "Team: shipping"),
        ("escalate", ANSWER, "Stopped: converged"),
        ("invoice", INVOICES[:1] * 2, "total=41.0"),
    ],
)
def test_where_the_model_agrees_nobody_is_asked(name, script, printed, reader, capsys, monkeypatch):
    monkeypatch.delattr("builtins.input")
    reader.run_example(ROOT / f"examples/{name}.py", script)
    assert printed in capsys.readouterr().out


def test_a_person_is_asked_only_for_the_disputed_field_of_an_invoice(reader, capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", StringIO("40.5\n"))
    reader.run_example(ROOT / "examples/invoice.py", INVOICES)
    printed = capsys.readouterr().out
    assert printed.count("Check") == 1
    assert "supplier='Mill Lane Pottery' number='0417' total=40.5" in printed
