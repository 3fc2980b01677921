"""Every example runs as its own process, against a scripted server."""

import os
import subprocess
import sys

import pytest

from helpers import ROOT, boxed, calls, process, re_ask, thought
from wire import Broken

ANSWER = [thought(102)] * 2
CODE = "```python\ndef is_prime(n): ...\n```"
EXAMPLES = {
    "pipeline": (ANSWER, "Stopped: converged"),
    "agent": ([calls("ticket_price", city="Lyon"), *ANSWER], f"{boxed(102)}\nStopped: converged"),
    "tool": ([calls("think_twice", question="17*6?"), *ANSWER, "102"], "102\nStopped: converged"),
    "pipe_and_batch": (ANSWER * 2, f"{boxed(102)}\n{boxed(102)}"),
    "verify_code": ([CODE.replace(":", ""), CODE], "Round 1: Line 1 does not parse"),
    "human_review": ([thought(1), thought(102)], f"{boxed(102)}\nStopped: accepted"),
    "crash_and_resume": (ANSWER * 2, f"round_end 4\n{boxed(102)}"),
    "deep_agent": (
        [calls("task", subagent_type="solver", description="17*6?"), *ANSWER, "It is 102."],
        "102",
    ),
}


def run_example(name, wire, folder):
    return subprocess.run(
        [sys.executable, ROOT / "examples" / f"{name}.py"],
        env=os.environ | wire.env,
        cwd=folder,
        input="\ny\n",
        capture_output=True,
        text=True,
    )


def test_every_example_has_a_test():
    needs_torch = {"fine_tune"}
    assert {path.stem for path in (ROOT / "examples").glob("*.py")} - needs_torch == EXAMPLES.keys()


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, wire, tmp_path):
    script, printed = EXAMPLES[name]
    result = run_example(name, wire.play(script), tmp_path)
    assert result.returncode == 0, result.stderr
    assert printed in result.stdout
    assert len(wire.requests) == len(script)


def test_sigkill_in_round_three_repeats_only_that_round(wire, tmp_path):
    wire.play([thought(1), thought(2), Broken("stalls"), thought(3), thought(4)])
    command = [sys.executable, ROOT / "examples/crash_and_resume.py"]
    with process(command, tmp_path / "log", env=wire.env, cwd=tmp_path) as first:
        assert wire.stalling.wait(60)
        first.kill()
    result = run_example("crash_and_resume", wire, tmp_path)
    assert result.stdout.splitlines()[::2] == ["round_start 3", "round_start 4", boxed(4)]
    assert wire.prompts[2] == wire.prompts[3] == wire.prompts[0] + re_ask(boxed(2))
