"""A real process, really killed."""

import os
import subprocess
import sys
import textwrap
from collections import Counter

import pytest

from helpers import ROOT, boxed, calls, process, re_ask, thought, wait_until
from wire import Broken

pytestmark = pytest.mark.real

OPENING = """
import os, sys
from langchain.agents import create_agent
from langgraph.checkpoint.sqlite import SqliteSaver
from think_twice import ThinkTwiceMiddleware, create_think_twice_ensemble, with_think_twice
from think_twice.settings import Settings
model, thread = Settings.read().load_model(), {"configurable": {"thread_id": "1"}}
"""


def program(folder, body):
    (folder / "program.py").write_text(OPENING + textwrap.dedent(body))
    return [sys.executable, folder / "program.py"]


def run(command, wire, folder):
    return subprocess.run(
        command, env=os.environ | wire.env, cwd=folder, capture_output=True, text=True, timeout=60
    )


def test_sigkill_in_round_three_repeats_only_that_round(wire, tmp_path):
    wire.play([thought(1), thought(2), Broken("stalls"), thought(3), thought(4)])
    command = [sys.executable, ROOT / "examples/crash_and_resume.py"]
    with process(command, tmp_path / "log", env=wire.env, cwd=tmp_path) as first:
        assert wire.stalling.wait(60)
        first.kill()
    result = run(command, wire, tmp_path)
    assert result.stdout.splitlines()[::2] == ["round_start 3", "round_start 4", boxed(4)]
    assert wire.prompts[2] == wire.prompts[3] == wire.prompts[0] + re_ask(boxed(2))


def test_a_killed_race_asks_again_only_for_the_chains_in_flight(wire, tmp_path):
    command = program(
        tmp_path,
        """
        with SqliteSaver.from_conn_string("saved.sqlite") as saver:
            race = {"max_chains": 4, "parallel": 4, "max_rounds": 1}
            graph = create_think_twice_ensemble(model, checkpointer=saver, **race)
            question = None if graph.get_state(thread).next else {"messages": "Q"}
            for _, event in graph.stream(question, thread, stream_mode="custom", subgraphs=True):
                print(event["event"], flush=True)
            print(*(chain["answer"] for chain in graph.get_state(thread).values["think_twice"]["chains"]))
        """,
    )
    wire.play(["1", "2", Broken("stalls"), Broken("stalls"), "2", "2"])
    with process(command, tmp_path / "log", env=wire.env, cwd=tmp_path) as first:
        wait_until(lambda: len(wire.requests) == 4 and (tmp_path / "log").read_text().count("round_end") == 2)
        first.kill()
    assert Counter(run(command, wire, tmp_path).stdout.splitlines()[-1].split()) == {"1": 1, "2": 3}
    assert len(wire.requests) == 6


def test_the_interpreter_does_not_wait_for_a_silent_loser(wire, tmp_path):
    command = program(tmp_path, 'print(with_think_twice(model, parallel=3, max_rounds=1).invoke("Q").text)')
    assert run(command, wire.play([Broken("stalls"), "7", "7"]), tmp_path).stdout == "7\n"
    assert wire.hung_up.wait(10)


def test_a_kill_inside_a_confirmed_tool_does_not_run_it_twice(wire, tmp_path):
    command = program(
        tmp_path,
        """
        def refund(amount: int) -> str:
            "Pay back."
            print("paid", flush=True)
            os.kill(os.getpid(), 9)

        with SqliteSaver.from_conn_string("saved.sqlite") as saver:
            ours = ThinkTwiceMiddleware(confirm_tools=["refund"])
            agent = create_agent(model, [refund], middleware=[ours], checkpointer=saver)
            question = None if agent.get_state(thread).values else {"messages": "Q"}
            print(agent.invoke(question, thread)["messages"][-2].text)
        """,
    )
    wire.play([*[calls("refund", amount=5)] * 2, "Please check.", "Please check."])
    first, second = run(command, wire, tmp_path), run(command, wire, tmp_path)
    assert (first.stdout, first.returncode, second.returncode) == ("paid\n", -9, 0)
    assert "may or may not" in second.stdout
    assert len(wire.requests) == 4
