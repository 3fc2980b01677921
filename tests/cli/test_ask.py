import json

import pytest

from helpers import boxed, cut, thought
from wire import Broken


def test_flags_win_over_variables(command, wire, monkeypatch):
    for name, value in {"MODEL": "other", "MAX_ROUNDS": "3", "MAX_TOKENS": "77", "API_KEY": "key"}.items():
        monkeypatch.setenv(f"THINK_TWICE_{name}", value)
    result = command("ask", "Q", "--json", "--max-rounds", 1, *wire.play([thought(1)]).flags)
    assert json.loads(result.stdout)["answer"] == boxed(1)
    assert (wire.requests[0]["model"], wire.requests[0]["max_tokens"]) == ("scripted", 77)
    assert wire.headers[0]["Authorization"] == "Bearer key"


@pytest.mark.parametrize(
    ("args", "variables", "message"),
    [
        (["Q"], {}, "local:Qwen/Qwen3-1.7B"),
        ([" ", "--model", "m"], {}, "question is empty"),
        (["Q", "--model", "m", "--max-rounds", 99], {}, "max_rounds must be 1 to 32"),
        (["Q"], {"THINK_TWICE_MAX_TOKENS": "lots"}, "THINK_TWICE_MAX_TOKENS must be"),
    ],
)
def test_a_mistake_gets_one_message(command, monkeypatch, args, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    result = command("ask", *args)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


def test_no_answer_fails_and_json_still_gives_the_record(command, wire):
    result = command("ask", "Q", "--json", *wire.play([cut(), cut()]).flags)
    assert (result.returncode, len(json.loads(result.stdout)["rounds"])) == (1, 2)
    assert "max_tokens" in result.stderr


def test_a_key_that_was_set_for_a_provider_does_not_follow_the_flags(command, wire, monkeypatch):
    monkeypatch.setenv("THINK_TWICE_MODEL", "openai:gpt-5-mini")
    monkeypatch.setenv("THINK_TWICE_API_KEY", "for-openai")
    assert command("ask", "Q", *wire.play(["1", "1"]).flags).returncode == 0
    assert "for-openai" not in repr(wire.headers)


def test_the_users_own_set_up_and_the_closing_line(command, wire):
    wire.play(['{"team": "billing", "why": "a"}', '{"team": "billing", "why": "b"}'])
    set_up = ["--system", "Triage.", "--template", " Sure of {key}?", "--key", "team"]
    result = command("ask", "Q", *set_up, "--model-option", "seed=7", *wire.flags)
    assert [each["content"] for each in wire.requests[1]["messages"]] == ["Triage.", "Q Sure of billing?"]
    assert (wire.requests[1]["seed"], json.loads(result.stdout)["why"]) == (7, "b")
    assert "Key: billing. Agreement: unanimous." in result.stderr.splitlines()[-1]


def test_a_race_says_how_many_calls_it_cancelled(command, wire):
    wire.play([Broken("stalls"), "7", "7"])
    result = command("ask", "Q", "--chains", 3, "--parallel", 3, "--max-rounds", 1, *wire.flags)
    assert (result.stdout, result.stderr.endswith("Cancelled calls: 1.\n")) == ("7\n", True)
    assert wire.hung_up.wait(10)
