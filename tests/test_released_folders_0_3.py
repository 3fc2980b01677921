"""Run folders as release 0.3 left them. The files must never be made again."""

import csv
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

import released
from eval_runs import accuracy, number_of, summary, without_report
from helpers import re_ask
from released import parcels_left

LABELS = ["--label", "billing", "--label", "shipping"]
SHIPPING = "Label: shipping"
TWO_LEFT = parcels_left(2, wording=2)
"""No stored reply has these words."""


@pytest.fixture(autouse=True)
def folders(wire, tmp_path, monkeypatch):
    released.copy_folders("half-done-0.3", tmp_path, wire)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def finish(command, wire):
    """Runs a command whose model always gives one reply, and then sees that a second run is free."""

    def run(name, *flags, reply):
        paid = SimpleNamespace(questions=[], prompts=[])
        reading = released.Readings()

        def script(prompt):
            if text := released.reply_to_read(prompt):
                return reading(text)
            paid.questions.append(number_of(prompt))
            paid.prompts.append(prompt[-1].text)
            return reply

        for _ in range(2):
            wire.play(script)
            with nullcontext() if name == "batch" else without_report():
                result = command(name, *flags, "--concurrency", 1, *wire.flags)
            assert result.returncode == 0, result.stderr
        assert wire.requests == []
        paid.read = set(reading.seen)
        return paid

    return run


def cells(path, *columns):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [tuple(row[name] for name in columns) for row in csv.DictReader(file)]


def test_a_batch_with_labels_makes_only_its_missing_calls(finish, tmp_path):
    """Q0 was done. Q1 had two labels that differed, Q2 had one of its two, and Q3 had not begun."""
    paid = finish("batch", "tickets.csv", "--out", "labelled.csv", *LABELS, reply=SHIPPING)
    assert paid.questions == [1, 2, 3, 3]
    assert re_ask("Label: billing") in paid.prompts[0]
    assert cells(tmp_path / "labelled.csv", "key", "agreement") == [
        ("billing", "unanimous"),
        ("shipping", "settled"),
        ("shipping", "unanimous"),
        ("shipping", "unanimous"),
    ]


def test_a_batch_that_votes_counts_its_finished_chains(finish, tmp_path):
    """Q0 was done, and Q1 had one chain for billing and two for shipping."""
    vote = ["--chains", 4, "--max-rounds", 1]
    paid = finish("batch", "tickets.csv", "--out", "voted.csv", *LABELS, *vote, reply=SHIPPING)
    assert paid.questions == [1, 2, 2, 3, 3]
    assert cells(tmp_path / "voted.csv", "key", "agreement") == [
        ("billing", "unanimous"),
        ("shipping", "settled"),
        ("shipping", "unanimous"),
        ("shipping", "unanimous"),
    ]


def test_a_batch_that_wrote_its_output_retries_only_the_call_that_failed(finish, tmp_path):
    paid = finish("batch", "tickets.csv", "--out", "failed.csv", *LABELS, reply=SHIPPING)
    assert paid.questions == [1]
    rows = cells(tmp_path / "failed.csv", "team", "key", "agreement", "error")
    assert rows == [(team, team, "unanimous", "") for team in ["billing", *["shipping"] * 3]]


def test_a_batch_keeps_its_readings(finish, tmp_path):
    """Q0 was done. Q1 had two rounds, both read, and Q2 had one that nobody had read.

    Round 2 of Q3 had repeated round 1 in other words, and round 3 had been shown round 1's.
    """
    paid = finish("batch", "parcels.csv", "--out", "read.csv", "--max-rounds", 4, reply=TWO_LEFT)
    assert (paid.questions, paid.read) == ([1, 2, 2, 3], {parcels_left(4), TWO_LEFT})
    assert cells(tmp_path / "read.csv", "think_twice_answer", "think_twice_key") == [
        (parcels_left(7), "7"),
        (parcels_left(2), "2"),
        (TWO_LEFT, "2"),
        (parcels_left(2), "2"),
    ]


def test_an_evaluation_keeps_its_readings(finish, tmp_path):
    """Of each question's first sample, Q0 had two rounds and Q1 had one. All were read."""
    plan = ["--limit", 2, "--rounds", 2, "--samples", 2]
    paid = finish("eval", "parcels.csv", "--out", "eval-read", *plan, reply=TWO_LEFT)
    assert (sorted(paid.questions), paid.read) == ([0, 0, 1, 1, 1], {TWO_LEFT})
    assert accuracy(tmp_path / "eval-read") == [0.5, 1]


def test_an_evaluation_reads_only_what_nobody_had_read(finish, tmp_path):
    """Q0 had three rounds, of which the second repeated the first in other words. Q1 had one, unread."""
    plan = ["--limit", 2, "--rounds", 4, "--samples", 1]
    paid = finish("eval", "parcels.csv", "--out", "eval-unread", *plan, reply=TWO_LEFT)
    assert (sorted(paid.questions), paid.read) == ([0, 1, 1, 1], {parcels_left(4), TWO_LEFT})
    assert accuracy(tmp_path / "eval-unread") == [0, 0.5, 1, 1]


def test_an_evaluation_with_labels_makes_only_its_missing_calls(finish, tmp_path):
    plan = ["--answer-column", "team", *LABELS, "--limit", 2, "--rounds", 2, "--samples", 2]
    paid = finish("eval", "tickets.csv", "--out", "eval-labels", *plan, reply=SHIPPING)
    assert (paid.questions, paid.read) == ([1], set())
    assert re_ask("Label: billing") in paid.prompts[0]
    assert accuracy(tmp_path / "eval-labels") == [0.5, 1]


@pytest.mark.parametrize(("name", "by_round"), [("eval-read", [0, 1]), ("eval-labels", [0.5, 1])])
def test_an_evaluation_is_replayed_as_it_is_and_regraded_alike(command, wire, tmp_path, name, by_round):
    found = []
    for flags in ([], ["--regrade"]):
        assert command("report", name, *flags).returncode == 0
        assert command("recommend", name).returncode == 0
        found.append(summary(tmp_path / name))
    assert [each["kept_accuracy"] for each in found[0]["average"]["rounds"]] == by_round
    assert found[0]["recommendation"] == found[1]["recommendation"]
    assert wire.requests == []
