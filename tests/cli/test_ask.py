import json
import signal

import pytest

from helpers import BIN, SECRET_THOUGHT, boxed, cli, cut, on_terminal, process, reply, thought
from wire import Broken


def test_stdout_holds_only_the_answer(wire):
    result = cli("ask", input="Q\n", env=wire.play([thought(1), thought(2), thought(2)]).env)
    assert (result.returncode, result.stdout, wire.prompts[0]) == (0, boxed(2) + "\n", "Q")
    assert [line.split(" (")[0] for line in result.stderr.splitlines()] == [
        "Round 1: 1",
        "Round 2: 2",
        "Round 3: 2",
        "Stopped: the answers agree. Key: 2. Agreement: settled. 6 output tokens.",
    ]


def test_a_terminal_shows_reasoning_dimmed_and_model_text_as_text(wire):
    hostile = "[bold]:smile: \x1b]0;title\x07\x9b2J"
    line = reply(hostile, additional_kwargs={"reasoning_content": SECRET_THOUGHT})
    stdout, shown = on_terminal("ask", "Q", *wire.play([line] * 2).flags)
    assert f"\x1b[2m{SECRET_THOUGHT}" in shown
    assert stdout == "[bold]:smile: \\x1b]0;title\\x07\\x9b2J\n"
    assert stdout.strip() in shown
    assert not any(code in shown for code in ("\x1b]", "\x07", "\x9b"))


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


def test_ctrl_c_closes_the_request_and_keeps_the_answer_so_far(wire, tmp_path):
    wire.play([thought(41), Broken("stalls")])
    with process([BIN / "think-twice", "ask", "Q", *wire.flags], tmp_path / "log") as asking:
        assert wire.stalling.wait(60)
        asking.send_signal(signal.SIGINT)
        assert asking.wait(30) == 130
    assert wire.hung_up.wait(30)
    assert boxed(41) in (tmp_path / "log").read_text()
    assert "Traceback" not in (tmp_path / "log").read_text()


def test_a_key_that_was_set_for_a_provider_does_not_follow_the_flags(command, wire, monkeypatch):
    monkeypatch.setenv("THINK_TWICE_MODEL", "openai:gpt-5-mini")
    monkeypatch.setenv("THINK_TWICE_API_KEY", "for-openai")
    assert command("ask", "Q", *wire.play(["1", "1"]).flags).returncode == 0
    assert "for-openai" not in repr(wire.headers)


def test_half_a_surrogate_pair_and_a_narrow_locale_cost_no_answer(wire):
    result = cli("ask", "Q", env=wire.play(["é\ud83d"] * 2).env | {"PYTHONIOENCODING": "ascii"})
    assert (result.stdout, len(wire.requests)) == ("\\xe9\\ufffd\n", 2)
