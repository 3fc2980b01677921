"""Run folders as release 0.2 left them when it was killed. The files must never be made again."""

import json
from contextlib import nullcontext
from hashlib import sha256

import pytest

from eval_runs import accuracy, summary, without_report
from helpers import boxed, re_ask, read_rows, reply, thought, write_rows
from released import copy_folders


@pytest.fixture
def finish(command, wire, tmp_path, monkeypatch):
    """Runs a command on a copy of the folders."""
    copy_folders("half-done-format-2", tmp_path, wire)
    monkeypatch.chdir(tmp_path)

    def run(name, *flags, answer):
        wire.play(lambda _: thought(answer))
        with nullcontext() if name == "batch" else without_report():
            result = command(name, "sums.csv", *flags, "--concurrency", 1, *wire.flags)
        assert result.returncode == 0, result.stderr
        return [prompt.split()[0] for prompt in wire.prompts]

    return run


@pytest.mark.parametrize(
    ("out", "flags", "added"),
    [("plain.jsonl", [], re_ask(boxed(2))), ("vote.jsonl", ["--chains", 4, "--max-rounds", 1], "")],
    ids=["plain", "vote"],
)
def test_a_batch_makes_only_its_missing_calls(finish, wire, tmp_path, out, flags, added):
    """Q0 was done, Q1 lacked one call, and Q2 had not begun."""
    assert finish("batch", "--out", out, *flags, answer=2) == ["Q1", "Q2", "Q2"]
    assert wire.prompts[0] == "Q1 What is 2 minus 1?" + added
    assert [row["think_twice_answer"] for row in read_rows(tmp_path / out)] == [boxed(7), boxed(2), boxed(2)]
    assert finish("batch", "--out", out, *flags, answer=2) == []


def test_a_batch_keeps_the_model_that_answered(finish, command, wire):
    result = command("batch", "sums.csv", "--out", "plain.jsonl", *wire.flags, "--model", "another")
    assert "its model is" in result.stderr


def test_a_batch_that_was_given_only_a_lead_still_does_not_vote(finish, tmp_path):
    path = tmp_path / "plain.jsonl.run/run.json"
    plan = json.loads(path.read_text())
    path.write_text(json.dumps(plan | {"settings": plan["settings"] | {"lead": 3}}))
    assert finish("batch", "--out", "plain.jsonl", "--lead", 3, answer=2) == ["Q1", "Q2", "Q2"]


def test_a_batch_finds_a_round_that_was_shown_another_wording(finish, wire, tmp_path):
    """Release 0.2 carried the latest of equal answers forward, and today it is the earliest."""
    calls = tmp_path / "plain.jsonl.run/calls.jsonl"
    row, shown, lines = read_rows(calls)[-1]["job"], "", []
    for number, text in enumerate([f"So {boxed(1)}", f"Again {boxed(1)}", f"Still {boxed(1)}"], 1):
        request = [[row, 0, None, number], [f"Q1 What is 2 minus 1?{shown}"]]
        message = reply(text, tokens=5000).model_dump(exclude={"type"}, exclude_defaults=True)
        lines.append(
            {"job": row, "call": sha256(ascii(request).encode()).hexdigest()[:32], "message": message}
        )
        shown = re_ask(text)
    write_rows(calls, lines)
    assert finish("batch", "--out", "plain.jsonl", answer=2) == ["Q2", "Q2"]


def test_an_evaluation_makes_only_its_missing_calls(finish, wire, tmp_path):
    asked = finish("eval", "--out", "eval", "--rounds", 3, "--samples", 1, answer=1)
    assert (asked, wire.prompts[0].endswith(re_ask(boxed(4)))) == (["Q1", "Q2", "Q2", "Q2"], True)
    assert accuracy(tmp_path / "eval") == pytest.approx([1 / 3, 2 / 3, 1])


def test_an_evaluation_is_replayed_as_it_is_and_regraded_alike(finish, command, tmp_path):
    found = []
    for flags in ([], ["--regrade"]):
        assert command("report", "eval", *flags).returncode == 0
        assert command("recommend", "eval").returncode == 0
        found.append(summary(tmp_path / "eval"))
    assert [each["kept_accuracy"] for each in found[0]["average"]["rounds"]] == [0, 0.5, 1]
    assert found[0]["recommendation"] == found[1]["recommendation"]


def test_corrections_make_only_their_missing_calls(finish, tmp_path):
    assert finish("corrections", "--out", "fixes.jsonl", answer=1) == ["Q1", "Q2"]
    rows = [[each["content"] for each in row["messages"]] for row in read_rows(tmp_path / "fixes.jsonl")]
    for (prompt, answer), wrong in zip(rows, [2, 3], strict=True):
        assert (prompt.endswith(re_ask(boxed(wrong))), answer.endswith(boxed(1))) == (True, True)
