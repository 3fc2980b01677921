"""Make and read `eval` runs."""

import json
import re
from contextlib import contextmanager
from statistics import mean

import pytest

from helpers import chain_of, read_rows, round_of, write_rows
from released import reply_to_read
from think_twice.settings import Settings
from think_twice.testing import ScriptedModel


def questions(folder, count=2, name="quiz"):
    """Questions Q0, Q1 and so on, whose answer is always 1."""
    rows = [{"id": index, "question": f"Q{index}", "answer": "1"} for index in range(count)]
    return write_rows(folder / f"{name}.jsonl", rows)


def number_of(prompt):
    return int(re.search(r"\bQ(\d+)\b", prompt[0].text)[1])


def replayed(command, dataset, out, script, *flags, name="eval"):
    """Run the command on `script(question, sample, round)`. Over the wire, a prompt names neither."""
    model = ScriptedModel(lambda prompt: script(number_of(prompt), chain_of(prompt) - 1, round_of(prompt)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Settings, "load_model", lambda self, **_: model)
        result = command(name, dataset, "--out", out, "--model", "scripted", *flags)
    assert result.returncode == 0, result.stderr
    return result


@contextmanager
def without_report():
    """Replaying every setting for the report takes longer than a small run."""
    with pytest.MonkeyPatch.context() as patch:
        for module in ("cli.evaluate", "cli.report", "evaluation.api"):
            patch.setattr(f"think_twice.{module}.write_report", lambda folder: {})
        for module in ("cli.evaluate", "cli.report"):
            patch.setattr(f"think_twice.{module}.show", lambda summary, folder: None)
        yield


def accuracy(out):
    """The share of right answers in each round, without a report."""
    rounds = sorted({each["round"] for each in results(out)})
    return [mean(each["correct"] for each in results(out) if each["round"] == number) for number in rounds]


def results(out):
    return read_rows(out / "results.jsonl")


def summary(out):
    return json.loads((out / "summary.json").read_text())


def per_round(out, figure, name="quiz"):
    return [each.get(figure) for each in summary(out)["benchmarks"][name]["rounds"]]


def grades(command, wire, folder, rows, replies, *flags):
    """Whether each reply, served over the wire, is graded correct for its row."""
    numbered = []
    for index, row in enumerate(rows):
        column = "question_content" if "question_content" in row else "question"
        numbered.append({**row, "id": index, column: f"Q{index} {row.get(column, '')}"})
    wire.play(lambda prompt: reply_to_read(prompt) or replies[number_of(prompt)])
    dataset, out = write_rows(folder / "quiz.jsonl", numbered), folder / "run"
    with without_report():
        result = command("eval", dataset, "--out", out, "--rounds", 1, "--samples", 1, *wire.flags, *flags)
    assert result.returncode == 0, result.stderr
    return [each["correct"] for each in sorted(results(out), key=lambda each: int(each["id"]))]
