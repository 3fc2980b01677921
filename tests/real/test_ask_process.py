"""`ask` as a process of its own: its streams, its terminal and Ctrl-C."""

import signal

import pytest

from helpers import BIN, SECRET_THOUGHT, boxed, cli, on_terminal, process, reply, thought
from wire import Broken

pytestmark = pytest.mark.real


def test_stdout_holds_only_the_answer(wire):
    result = cli("ask", input="Q\n", env=wire.play([thought(1), thought(2), thought(2)]).env)
    assert (result.returncode, result.stdout, wire.prompts[0]) == (0, boxed(2) + "\n", "Q")
    assert [line.split(" (")[0] for line in result.stderr.splitlines()] == [
        "Round 1: 1",
        "Round 2: 2",
        "Round 3: 2",
        "The model repeated the answer that it was shown. Only --second-opinion checks it blind.",
        "Stopped: the answers agree. Key: 2. Agreement: repeated. 6 output tokens.",
    ]


def test_a_terminal_shows_reasoning_dimmed_and_model_text_as_text(wire):
    hostile = "[bold]:smile: \x1b]0;title\x07\x9b2J"
    line = reply(hostile, additional_kwargs={"reasoning_content": SECRET_THOUGHT})
    stdout, shown = on_terminal("ask", "Q", *wire.play([line] * 2).flags)
    assert f"\x1b[2m{SECRET_THOUGHT}" in shown
    assert stdout == "[bold]:smile: \\x1b]0;title\\x07\\x9b2J\n"
    assert stdout.strip() in shown
    assert not any(code in shown for code in ("\x1b]", "\x07", "\x9b"))


def test_a_terminal_shows_one_draft_at_a_time(wire):
    wire.play(lambda _: f"<think>{wire.current.request['model']} muses</think>7")
    _, shown = on_terminal("ask", "Q", "--second-opinion", "other", *wire.flags)
    assert ("scripted muses" in shown, "other muses" in shown, "Second opinion: 7" in shown) == (
        True,
        False,
        True,
    )


@pytest.mark.parametrize("flags", [[], ["--second-opinion", "other"], ["--chains", 2, "--parallel", 1]])
def test_ctrl_c_closes_the_request_and_shows_the_standing_answer(wire, tmp_path, flags):
    """Neither a remark nor an opinion that differs replaces the first answer."""
    own = iter([f"It comes to {boxed(41)}", "Looks fine to me.", Broken("stalls")])
    wire.play(lambda _: thought(5) if wire.current.request["model"] == "other" else next(own))
    command = [BIN / "think-twice", "ask", "Q", "--reader", "none", "--max-rounds", 4, *flags, *wire.flags]
    with process(command, tmp_path / "log") as asking:
        assert wire.stalling.wait(60)
        asking.send_signal(signal.SIGINT)
        assert asking.wait(30) == 130
    assert wire.hung_up.wait(30)
    assert f"The answer so far:\nIt comes to {boxed(41)}" in (tmp_path / "log").read_text()
    assert "Traceback" not in (tmp_path / "log").read_text()


def test_half_a_surrogate_pair_and_a_narrow_locale_cost_no_answer(wire):
    result = cli("ask", "Q", env=wire.play(["é\ud83d"] * 2).env | {"PYTHONIOENCODING": "ascii"})
    assert (result.stdout, len(wire.requests)) == ("\\xe9\\ufffd\n", 2)
