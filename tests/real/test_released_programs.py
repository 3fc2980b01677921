"""Programs that follow a released manual keep working. They are read from the repository's history."""

import json
import os
import runpy
import subprocess
import sys
import tarfile
from io import BytesIO
from itertools import chain, repeat

import pytest

from helpers import ROOT, boxed, calls, thought
from real.providers import MODELS, Providers, Say
from released import reply_to_read

pytestmark = pytest.mark.real

ANSWER = thought(102)
CODE = "```python\ndef is_prime(n): ...\n```"
INVOICES = [json.dumps({"supplier": "Mill Lane Pottery", "number": "0417", "total": n}) for n in (41, 36)]
# Each example's replies, and what it prints. The last reply repeats, as a later release may call more often.
EXAMPLES_0_1 = {
    "pipeline": ([ANSWER], "Stopped: converged"),
    "agent": ([calls("ticket_price", city="Lyon"), ANSWER], f"{boxed(102)}\nStopped: converged"),
    "tool": ([calls("think_twice", question="17*6?"), ANSWER, ANSWER, "102"], "102\nStopped: converged"),
    "pipe_and_batch": ([ANSWER], f"{boxed(102)}\n{boxed(102)}"),
    "verify_code": ([CODE.replace(":", ""), CODE], "Round 1: Line 1 does not parse"),
    "human_review": ([thought(1), ANSWER], f"{boxed(102)}\nStopped: accepted"),
    "crash_and_resume": ([ANSWER], f"round_end 4\n{boxed(102)}"),
    "deep_agent": (
        [calls("task", subagent_type="solver", description="17*6?"), ANSWER, ANSWER, "It is 102."],
        "It is 102.",
    ),
}
EXAMPLES_0_2 = EXAMPLES_0_1 | {
    "refund": ([*[calls("refund", order=7, amount=24)] * 2, "Done."], "Paying back 24.00"),
    "refund disputed": (
        [*(calls("refund", order=7, amount=amount) for amount in (24, 36, 41, 24)), "Sorry."],
        "Type y or n: Sorry.",
    ),
    "split_to_a_person": (["Shipping", "**shipping**"], "Team: shipping"),
    "split_to_a_person disputed": (["billing", "shipping"] * 2, "'billing': 2"),
}
EXAMPLES_0_3 = EXAMPLES_0_2 | {
    "split_to_a_person disputed": (["billing", "shipping"], "Which team?"),
    "escalate": ([ANSWER], f"{boxed(102)}\nStopped: converged"),
    "escalate disputed": ([thought(1), thought(2), ANSWER], f"{boxed(102)}\nStopped: escalated"),
    "invoice": (INVOICES[:1], "total=41.0"),
    "invoice disputed": (INVOICES, "Check total"),
    "dropped_reasoning": ([ANSWER], f"It writes:\n{ANSWER}\nRound 1: dropped"),
}
PAGES_0_1 = ["README", "docs/entry-points", "docs/options", "docs/models", "docs/evaluation"]
PAGES_0_2 = [*PAGES_0_1, "docs/agents", "docs/batch", "docs/comparing", "docs/report", "docs/voting"]
PAGES_0_3 = [*(page for page in PAGES_0_2 if page != "docs/voting"), "docs/trust"]
EXAMPLES = {"289ab64": EXAMPLES_0_1, "6cc7c56": EXAMPLES_0_2, "8549ff6": EXAMPLES_0_3}
PAGES = {"289ab64": PAGES_0_1, "6cc7c56": PAGES_0_2, "8549ff6": PAGES_0_3}


def each_of(releases):
    return [(commit, name) for commit, names in releases.items() for name in names]


def check_out(commit, paths, folder):
    archive = subprocess.run(["git", "archive", commit, *paths], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs commit {commit} in the history")
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")


@pytest.fixture
def release(commit, reader, tmp_path):
    """A folder with that commit's manual and examples. The reader's `examples` are those too."""
    check_out(commit, ["README.md", "docs", "examples"], tmp_path / commit)
    (tmp_path / "examples").unlink()
    (tmp_path / "examples").symlink_to(tmp_path / commit / "examples")
    return tmp_path / commit


@pytest.mark.parametrize(("commit", "name"), each_of(EXAMPLES))
def test_a_released_example(commit, name, release, wire, capsys):
    script, printed = EXAMPLES[commit][name]
    replies = chain(script, repeat(script[-1]))

    def model(prompt):
        return reply_to_read(prompt) or next(replies)

    wire.play(model)
    runpy.run_path(release / f"examples/{name.split()[0]}.py")
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize(("commit", "page"), each_of(PAGES))
def test_a_released_page(page, release, reader):
    reader.follow(release / f"{page}.md")


REVIEWS = """
import sys
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from think_twice import with_think_twice

database, action, *lineups = sys.argv[1:]
with SqliteSaver.from_conn_string(database) as saver:
    for lineup in lineups:
        thinker = with_think_twice(lineup.split(), review=True)
        builder = StateGraph(MessagesState).add_edge(START, "ask")
        builder.add_node("ask", lambda state: {"messages": [thinker.invoke(state["messages"])]})
        sent = {"messages": ["Q"]} if action == "ask" else Command(resume={"action": action})
        output = builder.compile(saver).invoke(sent, {"configurable": {"thread_id": lineup}})
        print(lineup, "waits" if "__interrupt__" in output else output["messages"][-1].text, sep=": ")
"""
LINEUPS = [
    *MODELS.values(),
    "openai:gpt-6.1-terra",
    "openai:gpt-5.4 openai:gpt-6.1-terra",
    "azure_openai:gpt-5.4-nano",
    "anthropic:claude-mythos-5-1",
    "bedrock_converse:us.openai.gpt-6-luna",
    "bedrock_converse:us.moonshotai.kimi-k3",
]


@pytest.mark.parametrize("commit", ["6cc7c56", "8549ff6"])
def test_a_review_of_a_hosted_models_answer_that_a_release_left_pending(commit, tmp_path):
    """A runnable's run is found by its models' fields, which hold the address. So the release runs here."""
    check_out(commit, ["src"], tmp_path)

    def run(action, **env):
        command = [sys.executable, "-c", REVIEWS, tmp_path / "saved.db", action, *LINEUPS]
        return subprocess.check_output(command, env=os.environ | api.env | env, text=True).splitlines()

    with Providers() as api:
        api.play([Say(boxed(1))])
        assert run("ask", PYTHONPATH=str(tmp_path / "src")) == [f"{each}: waits" for each in LINEUPS]
        api.play([Say(boxed(2))])
        assert run("accept") == [f"{each}: {boxed(1)}" for each in LINEUPS]
        assert api.requests == []
