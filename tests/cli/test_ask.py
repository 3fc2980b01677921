import json
from io import StringIO
from itertools import count

import pytest

from helpers import boxed, cut, thought
from wire import Broken, Status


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
    assert (wire.requests[1]["seed"], json.loads(result.stdout)["why"]) == (7, "a")
    assert "Key: billing. Agreement: repeated." in result.stderr.splitlines()[-1]


def test_a_race_says_how_many_calls_it_cancelled(command, wire):
    wire.play([Broken("stalls"), "7", "7"])
    result = command("ask", "Q", "--chains", 3, "--parallel", 3, "--max-rounds", 1, *wire.flags)
    assert (result.stdout, result.stderr.endswith("Cancelled calls: 1.\n")) == ("7\n", True)
    assert wire.hung_up.wait(10)


def lines(result):
    return [line.split(" (")[0] for line in result.stderr.splitlines()]


def test_an_opinion_that_differs_brings_in_the_strong_model(command, by_model):
    flags = by_model(main='{"n": 1, "m": 5}', other='{"n": 2, "m": 5}', strong='{"n": 2, "m": 5}')
    result = command("ask", "Q", "--second-opinion", "other", "--escalate-to", "strong", *flags)
    assert json.loads(result.stdout)["n"] == 2
    names = [line.split(":")[0] for line in lines(result)]
    assert names == ["Round 1", "Second opinion", "Escalation", "Disputed fields", "Stopped"]
    assert all(
        each in result.stderr for each in ("(other, ", "(strong, ", "fields: n\n", "Agreement: settled")
    )


def test_several_opinions_are_a_vote_with_a_chain_each(command, by_model):
    flags = ["--second-opinion", "b", "--second-opinion", "c", *by_model(main="1", b="2", c="2")]
    record = json.loads(command("ask", "Q", "--json", "--max-rounds", 1, *flags).stdout)
    assert [chain["rounds"][0]["model"] for chain in record["chains"]] == ["main", "b", "c"]
    assert record["answer"] == "2"


@pytest.mark.parametrize(("reader", "agreement"), [("small", "unanimous"), ("none", "unknown")])
def test_the_reader_can_be_chosen_or_turned_off(command, by_model, wire, reader, agreement):
    flags = by_model(
        main="I would say that Paris is the one.", other="It must surely be Paris.", small="Paris"
    )
    result = command("ask", "Q", "--second-opinion", "other", "--reader", reader, *flags)
    assert f"Agreement: {agreement}" in result.stderr
    readings = [(each["model"], each["temperature"]) for each in wire.requests[2:]]
    assert readings == ([] if reader == "none" else [("small", 0)] * 2)


def test_a_reader_that_fails_is_named(command, by_model):
    flags = by_model(
        main="I would say that Paris is the one.", other="It must surely be Paris.", small=Status(404)
    )
    result = command("ask", "Q", "--second-opinion", "other", "--reader", "small", *flags)
    assert (result.returncode, "The reader failed: small" in result.stderr) == (0, True)


def test_labels(command, wire):
    result = command(
        "ask", "Q", "--label", "Billing", "--label", "Bug", *wire.play(["So:\nbilling"] * 2).flags
    )
    assert wire.prompts[0].endswith("Billing, Bug")
    assert "Key: Billing. Agreement: repeated." in result.stderr


def test_a_bare_second_opinion_does_not_swallow_the_question(command, wire, monkeypatch, capsys):
    with pytest.raises(SystemExit):
        command("ask", "--second-opinion", "What is it?", *wire.flags)
    assert "Put the question before this flag" in capsys.readouterr().err
    monkeypatch.setattr("sys.stdin", StringIO())
    result = command("ask", "--second-opinion", "2+2?", *wire.flags)
    assert (result.returncode, "'2+2?' is the model of --second-opinion" in result.stderr) == (1, True)
    assert "unanimous" in command("ask", "2+2?", "--second-opinion", *wire.play(["4"] * 2).flags).stderr


@pytest.mark.parametrize("flag", ["--lead", "--parallel"])
def test_a_vote_flag_alone_means_the_same_in_ask_and_batch(command, wire, tmp_path, flag):
    (tmp_path / "in.csv").write_text("question\nQ\n")
    numbers = count()
    for arguments in (["ask", "Q"], ["batch", tmp_path / "in.csv", "--out", tmp_path / "out.csv"]):
        command(*arguments, flag, 2, "--max-rounds", 1, *wire.play(lambda _: boxed(next(numbers))).flags)
        assert len(wire.requests) == 8
