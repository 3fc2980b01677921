"""Programs that follow a released manual keep working. They are read from the repository's history."""

import runpy
import subprocess
import tarfile
from io import BytesIO
from itertools import chain, repeat

import pytest

from helpers import ROOT, boxed, calls, thought

pytestmark = pytest.mark.real

ANSWER = thought(102)
CODE = "```python\ndef is_prime(n): ...\n```"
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
PAGES_0_1 = ["README", "docs/entry-points", "docs/options", "docs/models", "docs/evaluation"]
PAGES_0_2 = [*PAGES_0_1, "docs/agents", "docs/batch", "docs/comparing", "docs/report", "docs/voting"]
EXAMPLES = {"289ab64": EXAMPLES_0_1, "6cc7c56": EXAMPLES_0_2}
PAGES = {"289ab64": PAGES_0_1, "6cc7c56": PAGES_0_2}


def each_of(releases):
    return [(commit, name) for commit, names in releases.items() for name in names]


@pytest.fixture
def release(commit, reader, tmp_path):
    """A folder with that commit's manual and examples. The reader's `examples` are those too."""
    archive = subprocess.run(
        ["git", "archive", commit, "README.md", "docs", "examples"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        pytest.skip(f"needs commit {commit} in the history")
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / commit, filter="data")
    (tmp_path / "examples").unlink()
    (tmp_path / "examples").symlink_to(tmp_path / commit / "examples")
    return tmp_path / commit


@pytest.mark.parametrize(("commit", "name"), each_of(EXAMPLES))
def test_a_released_example(commit, name, release, wire, capsys):
    script, printed = EXAMPLES[commit][name]
    replies = chain(script, repeat(script[-1]))
    wire.play(lambda _: next(replies))
    runpy.run_path(release / f"examples/{name.split()[0]}.py")
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize(("commit", "page"), each_of(PAGES))
def test_a_released_page(page, release, reader):
    reader.follow(release / f"{page}.md")
