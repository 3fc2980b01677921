"""Run folders that release 0.1 wrote open, resume with the same command, and regrade."""

import json
import shutil

import pytest

from eval_runs import accuracy, per_round, results, without_report
from helpers import ROOT, boxed, re_ask, read_rows, thought
from think_twice import answer_key
from think_twice.evaluation.folder import RunFolder

EVAL = ["eval", "sums.tsv", "picks.jsonl", "--out", "eval", "--rounds", 3, "--samples", 1, "--concurrency", 1]


@pytest.fixture
def stored(tmp_path, wire, monkeypatch):
    """A copy of the half-done runs, as if their server had been at this test's address."""
    shutil.copytree(ROOT / "tests/stored/half-done-format-1", tmp_path, dirs_exist_ok=True)
    for path in tmp_path.glob("*/run.json"):
        plan = json.loads(path.read_text())
        plan["settings"]["base_url"] = wire.url
        path.write_text(json.dumps(plan))
    monkeypatch.chdir(tmp_path)
    with without_report():
        yield tmp_path


def test_a_finished_run_opens(command, tmp_path):
    out = shutil.copytree(ROOT / "tests/stored/run-format-1", tmp_path / "run")
    assert command("report", out).returncode == 0
    assert per_round(out, "pass_at_1") == [0, 0.5]
    with without_report():
        assert command("report", out, "--regrade").returncode == 0
    assert accuracy(out) == [0, 0.5]


def test_an_evaluation_resumes_with_the_prompts_that_it_began_with(command, wire, stored):
    """Today's reading of sums.tsv would add its `context`, and refuse its `teacher` and its 1,234."""
    questions = (stored / "eval/questions.jsonl").read_bytes()
    wire.play(lambda _: thought(1234))
    assert command(*EVAL, *wire.flags).returncode == 0
    assert (len(wire.prompts), len(results(stored / "eval"))) == (7, 15)
    assert wire.prompts[0].startswith(json.loads(questions.splitlines()[0])["prompt"] + re_ask(boxed(2.5)))
    assert command(*EVAL, *wire.flags, "--rounds", 4).returncode == 0
    assert (len(wire.prompts), (stored / "eval/questions.jsonl").read_bytes()) == (12, questions)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("sums.tsv", "3 times 3", "3 times"),
        ("sums.tsv", "\t9\t", "\t19\t"),
        ("sums.tsv", "\tQ2 What is 3 times 3?\t9\t\n", ""),
        ("picks.jsonl", '"answer": "Blood"', '"answer": "Sky"'),
    ],
)
def test_a_changed_file_is_still_noticed(command, wire, stored, name, old, new):
    (stored / name).write_text((stored / name).read_text().replace(old, new))
    assert "have changed" in command(*EVAL, *wire.flags).stderr


def test_regrading_compares_as_today(command, stored):
    stale = [
        each | {"key": "old", "agrees": False, "compared_as": ["old"]} for each in results(stored / "eval")
    ]
    (stored / "eval/results.jsonl").write_text("".join(json.dumps(each) + "\n" for each in stale))
    assert command("report", "eval", "--regrade").returncode == 0
    first, endorsement, *_ = results(stored / "eval")
    assert (first["key"], endorsement["status"]) == (answer_key(boxed(2.5)), "remark")


def test_its_set_up_gives_its_prompts(stored):
    folder = RunFolder(stored / "eval")
    prompts, (math, *_, choice) = folder.plan["prompts"], folder.questions()
    assert prompts["sums"].format(question="Q0 What is half?") == math.prompt
    assert prompts["picks"].format(question="Q4 Which is blue?", choices="A) Sky\nB) Blood") == choice.prompt


def test_corrections_resume(command, wire, stored):
    wire.play(["Answer: Lima", "Answer: Havana"])
    flags = ["--kind", "text", "--out", "fixes.jsonl", "--concurrency", 1, *wire.flags]
    assert "2 corrected, 1 right at once, 0 never" in command("corrections", "towns.csv", *flags).stdout
    replies = [row["messages"][-1]["content"] for row in read_rows(stored / "fixes.jsonl")]
    assert replies == ["<think>\nNot Lyon.\n</think>\n\nAnswer: Paris", "Answer: Lima"]
