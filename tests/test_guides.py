"""Each guide prints what it shows, when a scripted server gives the replies that the real models gave."""

import csv
import re

import pytest

from guide_replies import recorded_models
from guides import GUIDES, InThisProcess, assert_as_shown


@pytest.fixture
def follower(wire, command, monkeypatch, capsys, tmp_path):
    wire.play(recorded_models(wire))
    return InThisProcess(tmp_path, wire.url, command, monkeypatch, capsys)


def rows_of(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_every_guide_is_followed_here():
    assert {page.stem for page in GUIDES.iterdir()} == {"workflow", "tools", "labelling"}


def test_the_workflow_prints_what_the_guide_shows(follower, wire):
    assert_as_shown(follower.follow("workflow"), outputs=1)  # tests/real/test_guides.py also serves it.
    assert "previous answer is: <answer> 17 chairs" in wire.prompts[1]


def test_the_workflow_gives_no_total_if_the_answer_keeps_changing(follower, wire):
    wire.play([f"Answer: {total}" for total in (441, 442, 443, 444)])
    [tried] = follower.follow("workflow")
    assert tried.printed.endswith("Agreement: split\nTotal: None\n")


def test_the_agent_prints_what_the_guide_shows(follower):
    assert_as_shown(follower.follow("tools"), outputs=4)


def test_a_refund_that_the_person_rejects_is_not_paid(follower, wire):
    follower.answer = "n"
    asked = follower.follow("tools")[-1]
    assert "[y/n] n" in asked.printed
    assert "PAID" not in asked.printed
    assert "A person refused this refund" in wire.prompts[-1]


def test_labelling_prints_what_the_guide_shows(follower, tmp_path):
    assert_as_shown(follower.follow("labelling"), outputs=4)

    page = (GUIDES / "labelling.md").read_text()
    shown = [[cell.strip() for cell in row.split("|")] for row in re.findall(r"^\| (\d+ .*)\|$", page, re.M)]
    columns = ["id", "text", "key", "check", "rival", "decision"]
    marked = [row for row in rows_of(tmp_path / "labelled.csv") if row["check"]]
    assert shown == [[row[name] for name in columns] for row in marked]

    corrected = [row for row in rows_of(tmp_path / "final.csv") if row["final"] != row["key"]]
    assert [(row["id"], row["final"]) for row in corrected] == [("12", "shipping")]
